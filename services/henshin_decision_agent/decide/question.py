"""What a decider is asked."""

from collections.abc import Sequence
from dataclasses import dataclass

from henshin_contracts import Attachment, Mail, Outcome, Received, Signal
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_runtime.bus.superseded import unanswered_texts


@dataclass(frozen=True)
class Revision:
    earlier: Outcome
    note: str


@dataclass(frozen=True)
class AttachedText:
    name: str
    text: str


@dataclass(frozen=True)
class Question:
    trigger: Mail | Signal
    unanswered: tuple[str, ...] = ()
    revision: Revision | None = None
    earlier: tuple[Received, ...] = ()
    """The superseded cases that `unanswered` comes from."""
    rules: tuple[str, ...] = ()
    """The rules whose conditions on sender, recipient and headers the mail meets."""
    attached: tuple[AttachedText, ...] = ()
    pictures: tuple[bytes, ...] = ()
    """Attached images and scans as JPEG, where the playbook lets a model see them."""
    mailbox: str = MAIN_MAILBOX

    @classmethod
    def of(
        cls, received: Received, earlier: Sequence[Received] = (), revision: Revision | None = None
    ) -> "Question":
        """Builds the question for a case.

        Without `earlier`, it has only the unanswered text that the event itself repeats.
        """
        assert isinstance(received.trigger, Mail | Signal)
        rules = received.rules.names if received.rules else ()
        unanswered = unanswered_texts(received, earlier)
        return cls(received.trigger, unanswered, revision, tuple(earlier), rules, mailbox=received.mailbox)

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        """The mail's attachments, and those of the superseded mails."""
        mails = (*(one.trigger for one in self.earlier), self.trigger)
        return tuple(file for mail in mails if isinstance(mail, Mail) for file in mail.attachments)

    @property
    def attached_text(self) -> str:
        """The attachments' text or, where the files were not loaded, the words in the event itself."""
        words = self.trigger.attachment_words if isinstance(self.trigger, Mail) else ""
        return "\n".join(one.text for one in self.attached) or words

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
        """All that the sender wrote, in attachments too."""
        if isinstance(self.trigger, Signal):
            return self.text
        names = (attachment.name for attachment in self.attachments)
        return "\n".join((self.trigger.subject, self.text, *names, self.attached_text))
