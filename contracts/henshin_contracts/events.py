"""The journal's events. Each has a slot, and each slot is written once."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal

from pydantic import AwareDatetime, Field, StringConstraints

from henshin_contracts.decisions import Choice, Deliberation, Scope, Window
from henshin_contracts.identity import idempotency_key
from henshin_contracts.message import CaseId, Message, Scalar
from henshin_contracts.outcomes import Outcome
from henshin_contracts.playbook.team import MAIN_MAILBOX
from henshin_contracts.playbook.values import Priority
from henshin_contracts.triggers import RECIPIENT_CHANGED, Attachment, FollowUp, Mail, Trigger

SCHEMA_VERSION = 1

Ordinal = Annotated[int, Field(ge=1)]
Token = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]*$")]


class Event(Message):
    name: ClassVar[str]

    schema_version: Literal[1] = 1
    case: CaseId
    at: AwareDatetime
    traceparent: str = Field(pattern=r"^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$")

    @property
    def slot(self) -> str:
        return "0"

    @property
    def trace_id(self) -> str:
        return self.traceparent[3:35]


class RoundEvent(Event):
    round: Ordinal

    @property
    def slot(self) -> str:
        return str(self.round)


class AttemptEvent(Event):
    attempt: Ordinal
    round: Ordinal = Field(description="The approved round that the attempt delivers")

    @property
    def slot(self) -> str:
        return str(self.attempt)


class KeyedEvent(Event):
    key: Token = Field(min_length=1, description="Tells apart a case's events of one kind")

    @property
    def slot(self) -> str:
        return self.key


class RuleMatch(Message):
    """What the playbook's rules made of a mail when it came."""

    names: tuple[str, ...] = ()
    owner: str = ""
    tags: tuple[str, ...] = ()
    priority: Priority | None = None


class Received(Event):
    """A trigger was accepted."""

    name = "received"

    trigger: Trigger
    thread: str = Field(default="", description="One person's side of one conversation")
    supersedes: CaseId | None = None
    unanswered: tuple[str, ...] = Field(
        default=(),
        description="Text of the latest superseded cases, oldest first. Follow `supersedes` for all of it",
    )
    follow_up: FollowUp | None = None
    inherited: int = Field(default=0, description="The size of all superseded mail, in letters")
    last_reply: CaseId | None = Field(default=None, description="The conversation's latest sent case")
    arrived_at: AwareDatetime | None = Field(
        default=None, description="For imported mail: when it reached the mailbox"
    )
    mailbox: str = MAIN_MAILBOX
    rules: RuleMatch | None = None

    @property
    def arrival(self) -> datetime:
        return self.arrived_at or self.at

    def addressed_to(self, recipient: str) -> "Received":
        """What a round works from, once a person has set who gets the reply."""
        if not (recipient and isinstance(self.trigger, Mail)):
            return self
        return self.model_copy(update={"trigger": self.trigger.addressed_to(recipient)})

    def decision_key(self, round: int) -> str:
        """Covers an address that a person set, so a service that does not know of it refuses the decision."""
        mail = self.trigger
        changed = mail.reply_to if isinstance(mail, Mail) and RECIPIENT_CHANGED in mail.flags else ""
        return idempotency_key(self.case, round, self.trace_id + changed)


class Decided(RoundEvent):
    """An action was chosen from the menu."""

    name = "decided"

    choice: Choice
    deliberation: Deliberation
    playbook: str = Field(description="Digest of the snapshot that the case was decided under")
    template_version: int | None = None
    scope: Scope
    window: Window
    idempotency_key: str
    trace: str = Field(description="The case's trace id, for the sent mail's header")


class Prepared(RoundEvent):
    """Something waits for a verdict."""

    name = "prepared"

    outcome: Outcome
    digest: str
    reason: str = Field(default="", description="Why this was proposed")
    author: str = Field(default="", description="The decider, or the person whose answer this is")
    flags: tuple[str, ...] = Field(
        default=(), description="Things to look at. Policy approves nothing flagged."
    )
    expires_at: AwareDatetime | None = None
    approved_in: CaseId | None = Field(
        default=None, description="For a manifest's member: the case with the verdict"
    )
    recipient: str = Field(default="", description="The address that a person set in place of the mail's own")


Verdict = Literal["approved", "edited", "revise", "denied", "taken_over", "expired", "superseded"]


class Answer(Message):
    """A person's own reply: an action from the menu, or else the whole text."""

    action: str = ""
    arguments: dict[str, Scalar] = {}
    subject: str = Field(default="", description="Empty keeps the thread's subject")
    text: str = ""
    cc: tuple[str, ...] = Field(default=(), description="Only people whom the mail itself named")
    attachments: tuple[Attachment, ...] = ()
    quote: bool | None = Field(default=None, description="Whether to quote the mail; None for the default")


class Reviewed(RoundEvent):
    """The one verdict on a round."""

    name = "reviewed"

    verdict: Verdict
    digest: str
    by: str = Field(description="`cli:<user>`, `console:<name>`, `slack:<name>`, `policy:<rule>` or `system`")
    note: str = ""
    answer: Answer | None = None
    by_hand: bool = Field(
        default=False, description="With `denied`: keep the case open for a person's answer"
    )
    recipient: str = Field(default="", description="The address that a person set, in this round or before")
    seen: str = Field(default="", description="The newer mail despite which the person confirmed this")
    signature: str = ""

    @property
    def readdresses(self) -> bool:
        """Whether it only has the case decided again, for another recipient or mailbox."""
        return self.verdict == "revise" and not self.note


class Claimed(AttemptEvent):
    """One executor holds the right to act on an attempt, until the deadline."""

    name = "claimed"

    nonce: str
    deadline: AwareDatetime


Result = Literal["sent", "deferred", "failed", "withheld", "unknown"]


class Settled(AttemptEvent):
    """How an attempt ended."""

    name = "settled"

    result: Result
    code: str = ""
    reason: str = ""
    retry_at: AwareDatetime | None = None
    own_copy: str = Field(default="", description="Digest of the MIME message among the case's files")


Resolution = Literal["was_sent", "send_again", "abandon"]


class Resolved(AttemptEvent):
    """A person's answer to an unknown, failed or withheld attempt."""

    name = "resolved"

    resolution: Resolution
    by: str
    seen: str = Field(default="", description="The newer mail despite which the person confirmed this")
    signature: str = ""


Withdrawal = Literal["superseded", "answered", "cancelled"]
Effect = Literal[
    Withdrawal, "clicked", "confirmed", "unsubscribed", "bounced", "delayed", "complained", "late_result"
]


class Observed(Event):
    """Something happened outside. A withdrawal has no key, so one exact read finds it."""

    name = "observed"

    effect: Effect
    key: Token = Field(default="", description="Tells apart effects of one kind")
    detail: dict[str, Scalar] = {}

    @property
    def slot(self) -> str:
        return f"{self.effect}-{self.key}" if self.key else self.effect


class Assigned(Event):
    """A person owns the case's conversation."""

    name = "assigned"

    turn: Ordinal
    owner: str = Field(description="Empty gives the case back")
    by: str

    @property
    def slot(self) -> str:
        return str(self.turn)


class Noted(KeyedEvent):
    """An internal note. It reaches no customer and no drafting model."""

    name = "noted"

    by: str = Field(description="As a verdict's, or `mail:<address>` for a colleague's words in a mail")
    text: str
    mentions: tuple[str, ...] = Field(default=(), description="The approvers whom it names")


class Tagged(KeyedEvent):
    """A person changed the conversation's tags or priority."""

    name = "tagged"

    by: str
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    priority: Priority | None = None


class Snoozed(KeyedEvent):
    """The conversation comes back at a time. New mail, or a later snooze, ends this."""

    name = "snoozed"

    by: str
    until: AwareDatetime | None = Field(description="None ends the snooze")
    if_unanswered: bool = Field(default=False, description="It waits for the customer, and hides nothing")
    follow_up: str = Field(default="", description="The action to propose then")


class Reminded(KeyedEvent):
    """A time has come. For a snooze, the key is that snooze's."""

    name = "reminded"

    cause: Literal["snooze", "unanswered", "expiring"]


class Merged(KeyedEvent):
    """A person made one conversation part of another."""

    name = "merged"

    by: str
    conversation: str
    into: str


class Moved(Event):
    """A person moved the case's conversation to another mailbox. Each of its cases gets one."""

    name = "moved"

    turn: Ordinal
    mailbox: str
    by: str

    @property
    def slot(self) -> str:
        return str(self.turn)


class Replied(KeyedEvent):
    """A colleague answered from their own mail client."""

    name = "replied"

    by: str = Field(description="`mail:<address>`")
    sent_at: AwareDatetime
    subject: str = ""
    text: str = ""
    attachments: tuple[str, ...] = Field(default=(), description="Their names")


class Shown(Event):
    """Automatic mail was brought into the queue. It is still never answered."""

    name = "shown"

    by: str = Field(description="As a verdict's, or `rule:<name>`")
    reason: str


class Objected(Event):
    """A person found wrong a reply that policy had sent. It counts as a denial."""

    name = "objected"

    by: str
    note: str = ""


class Unlearned(Event):
    """A person undid what the case's verdicts taught the decider."""

    name = "unlearned"

    by: str


class Notified(Event):
    """A post was made."""

    name = "notified"

    what: Token
    where: Token
    reference: dict[str, str] = Field(default={}, description="How to find the post again")

    @property
    def slot(self) -> str:
        return f"{self.what}-{self.where}"


class TryEvent(Event):
    consumer: Token
    sequence: int = Field(description="The journal sequence of the message")
    turn: Ordinal = 1

    @property
    def slot(self) -> str:
        return f"{self.consumer}-{self.sequence}-{self.turn}"


class Parked(TryEvent):
    """A message could not be handled. It stays in the journal."""

    name = "parked"

    subject: str
    reason: str
    blocking: bool = Field(default=True, description="The case cannot go on without it")


class Retried(TryEvent):
    """A person's answer to the message parked under the same slot: try it again, or give it up."""

    name = "retried"

    by: str
    dismissed: bool = False


class Erased(Event):
    """The tombstone of a case whose content is gone. It keeps the same mail from starting it again."""

    name = "erased"


EVENTS: dict[str, type[Event]] = {
    kind.name: kind
    for kind in (
        Received,
        Decided,
        Prepared,
        Reviewed,
        Claimed,
        Settled,
        Resolved,
        Observed,
        Assigned,
        Noted,
        Tagged,
        Snoozed,
        Reminded,
        Merged,
        Moved,
        Replied,
        Shown,
        Objected,
        Unlearned,
        Notified,
        Parked,
        Retried,
        Erased,
    )
}
