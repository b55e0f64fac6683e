"""Questions to a service. They travel over the bus, and the journal does not keep them."""

from typing import Annotated, ClassVar, Generic, Literal, TypeVar

from pydantic import AwareDatetime, ConfigDict, Field, JsonValue

from henshin_contracts.case import CaseSummary
from henshin_contracts.decisions import Choice, Deliberation
from henshin_contracts.events import (
    Answer,
    Assigned,
    Decided,
    Noted,
    Observed,
    Parked,
    Prepared,
    Received,
    Resolution,
    Resolved,
    Retried,
    Reviewed,
    Snoozed,
)
from henshin_contracts.message import CaseId, Message
from henshin_contracts.subjects import ServiceName
from henshin_contracts.transitions import State
from henshin_contracts.triggers import Attachment, MailKind

R = TypeVar("R", bound=Message)
UserName = Annotated[str, Field(min_length=1, max_length=100)]


class Request(Message, Generic[R]):
    """Answered with any number of `reply` messages, or with a refusal."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    service: ClassVar[ServiceName]
    name: ClassVar[str]
    reply: ClassVar[type[Message]]


class Accepted(Message):
    case: CaseId
    new: bool = Field(description="False where the same trigger was accepted before")
    kind: MailKind | None = None


class Submit(Request[Accepted]):
    """Take in one mail."""

    service, name, reply = "ingest", "submit", Accepted

    raw: bytes = b""
    upload: str = Field(
        default="", description="For a mail too large for one message: its file, owned by `uploads`"
    )


class StartFollowUp(Request[Accepted]):
    """Open a new case in an ended case's thread, for a person to answer."""

    service, name, reply = "ingest", "follow_up", Accepted

    parent: CaseId
    by: str
    nonce: str = Field(description="The same nonce gives the same case")
    reason: str = ""
    action: str = Field(default="", description="The action to propose; else a person writes")


class CasePage(Message):
    cases: tuple[CaseSummary, ...]


class ListCases(Request[CasePage]):
    """All cases, oldest first."""

    service, name, reply = "approval", "cases", CasePage

    state: State | None = None


class ConversationEntry(Message):
    """One thing that was said or done in a conversation."""

    kind: str = Field(description="`mail`, `reply`, `note`, `proposal`, `automatic`, `assigned` and others")
    at: AwareDatetime
    by: str
    text: str
    case: CaseId
    subject: str = ""
    attachments: tuple[Attachment, ...] = ()


class NewerMail(Message):
    """What the customer or a colleague has written since a reply's case began."""

    id: str = Field(description="Give it as `seen` to send the reply all the same")
    entries: tuple[ConversationEntry, ...]


class ShowConversation(Request[ConversationEntry]):
    """The entries of a case's conversation, oldest first."""

    service, name, reply = "approval", "conversation", ConversationEntry

    case: str


class Assign(Request[Assigned]):
    """Give a case's conversation to an approver, or with an empty name to nobody."""

    service, name, reply = "approval", "assign", Assigned

    case: str
    owner: str = Field(max_length=100)
    user: UserName


class AddNote(Request[Noted]):
    """Leave an internal note in a case's conversation."""

    service, name, reply = "approval", "note", Noted

    case: str
    text: str
    user: UserName


class Snooze(Request[Snoozed]):
    """Take a case's conversation out of the queue for a while."""

    service, name, reply = "approval", "snooze", Snoozed

    case: str
    until: str = Field(max_length=100, description="A time or a length, as `henshin snooze` takes it")
    user: UserName


class Proposal(Message):
    case: CaseSummary
    prepared: Prepared
    newer_mail: NewerMail | None = None
    newer_template: str = Field(default="", description="The template that has replaced the proposal's")
    recalled: bool = Field(default=False, description="The sender has since asked for their mail back")


class ShowProposal(Request[Proposal]):
    """What a verdict on the case would cover now."""

    service, name, reply = "approval", "proposal", Proposal

    case: str = Field(description="A case id, or a unique start of one")


class GiveVerdict(Request[Reviewed]):
    """Record the operator's verdict on a digest."""

    service, name, reply = "approval", "verdict", Reviewed

    case: str = Field(description="A case id, or a unique start of one")
    digest: str = Field(description="The digest, or at least its first 8 characters")
    verdict: Literal["approved", "edited", "revise", "denied", "taken_over"]
    user: UserName
    note: str = ""
    answer: Answer | None = None
    by_hand: bool = False
    recipient: str = Field(
        default="", max_length=320, description="With `revise`: answer this address instead"
    )
    seen: str = Field(default="", description="The id of the newer mail that the operator has read")


class Resolve(Request[Resolved]):
    """Record the operator's answer to an unknown, failed or withheld delivery."""

    service, name, reply = "approval", "resolve", Resolved

    case: str
    attempt: int | None = Field(default=None, description="None means the latest")
    resolution: Resolution
    user: UserName
    seen: str = Field(default="", description="The id of the newer mail that the operator has read")


class ShowNewerMail(Request[NewerMail]):
    """What makes a case's reply stale. Answered with nothing where it is not."""

    service, name, reply = "approval", "newer_mail", NewerMail

    case: str


class Cancel(Request[Observed]):
    """Stop whatever part of an approved send has not gone out yet."""

    service, name, reply = "approval", "cancel", Observed

    case: str
    user: UserName


class SignInLink(Message):
    url: str


class SignIn(Request[SignInLink]):
    """A short-lived link that signs one of the playbook's approvers in to the console."""

    service, name, reply = "approval", "sign_in", SignInLink

    approver: str = Field(max_length=100)


class SentMessage(Message):
    source: Literal["sent_mailbox", "own_copy"]
    message_id: str
    mime: str


class ReadBack(Request[SentMessage]):
    """The message that went out for a case."""

    service, name, reply = "executor", "read_back", SentMessage

    case: CaseId


class Trace(Message):
    """One case's events and its four proofs."""

    case: CaseId
    trace_id: str
    state: State
    reason: str
    events: tuple[dict[str, JsonValue], ...]
    decision: dict[str, JsonValue] | None
    command: dict[str, JsonValue] | None
    message: SentMessage | None
    effects: tuple[dict[str, JsonValue], ...]
    missing: dict[str, str] = Field(default={}, description="Each proof that is missing, and why")


class ShowTrace(Request[Trace]):
    """Every case that a case id, trace id, Message-ID or address names, oldest first."""

    service, name, reply = "approval", "trace", Trace

    id: str


class Trial(Message):
    choice: Choice
    deliberation: Deliberation
    decided: Decided | None = Field(default=None, description="As it would be recorded, for a `reading`")


class MailReading(Message):
    """What ingest makes of a mail. Nothing of it is stored."""

    received: Received
    attached: tuple[tuple[str, str], ...] = Field(default=(), description="Each attachment's name and text")


class ReadMail(Request[MailReading]):
    """Read a mail as if it had arrived, without opening a case."""

    service, name, reply = "ingest", "read", MailReading

    raw: bytes = b""
    upload: str = Field(default="", description="As in `Submit`")


class TryMail(Request[Trial]):
    """Decide on a pasted mail. No case is opened and nothing is sent."""

    service, name, reply = "decision-agent", "try", Trial

    sender: str = Field(default="", max_length=320)
    subject: str = Field(default="", max_length=1000)
    text: str = Field(max_length=50_000)
    reading: MailReading | None = Field(default=None, description="Takes the place of the other fields")


class ListParked(Request[Parked]):
    """Every message that is parked now."""

    service, name, reply = "approval", "parked", Parked


class Retry(Request[Retried]):
    """Hand a case's parked messages back to their consumers, or give them up."""

    service, name, reply = "approval", "retry", Retried

    case: str
    user: UserName
    dismiss: bool = False


class Erasure(Message):
    cases: tuple[CaseId, ...]
    posts_left: int = Field(description="Slack posts that could not be deleted yet")


class Erase(Request[Erasure]):
    """Remove every case that holds a person's content."""

    service, name, reply = "approval", "erase", Erasure

    address: str
