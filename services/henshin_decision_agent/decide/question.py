"""What a decider is asked."""

from dataclasses import dataclass

from henshin_contracts import Mail, Outcome, Signal


@dataclass(frozen=True)
class Revision:
    earlier: Outcome
    note: str


@dataclass(frozen=True)
class Question:
    trigger: Mail | Signal
    unanswered: tuple[str, ...] = ()
    revision: Revision | None = None

    @property
    def continues_thread(self) -> bool:
        return isinstance(self.trigger, Mail) and bool(self.trigger.in_reply_to or self.trigger.references)

    @property
    def text(self) -> str:
        """All that still needs an answer, oldest first."""
        if isinstance(self.trigger, Signal):
            return "\n".join(map(str, self.trigger.fields.values()))
        return "\n".join((*self.unanswered, self.trigger.text))

    @property
    def everything(self) -> str:
        """All that the sender wrote and a decider can see."""
        if isinstance(self.trigger, Signal):
            return self.text
        names = (attachment.name for attachment in self.trigger.attachments)
        return "\n".join((self.trigger.subject, self.text, *names))
