"""Messages to and from the assistant. A person's words go to approval, which consults the decision-agent."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StringConstraints, model_validator

from henshin_contracts.exports import ExportFilter
from henshin_contracts.message import CaseId, Message, Scalar, digest
from henshin_contracts.requests import Proposal, Request, UserName

# A person's words may become the note of a `revise` verdict, which has the same limit.
LONGEST_WORDS = 4000
# The words go to the drafter whole, so with two cases one customer's reply would learn of the other.
MOST_REOPENED = 1
TOO_MANY_CASES = "One request can reopen one case. Ask for each further reply by itself."

Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class Prose(Message):
    type: Literal["prose"] = "prose"
    text: str


class ToolStarted(Message):
    type: Literal["tool_started"] = "tool_started"
    call: int = Field(description="Counts the request's calls, which may overlap")
    tool: str
    arguments: dict[str, JsonValue]


class ToolEnded(Message):
    type: Literal["tool_ended"] = "tool_ended"
    call: int
    tool: str
    result: JsonValue


class Export(Message):
    type: Literal["export"] = "export"
    message: str
    params: tuple[ExportFilter, ...] = Field(default=(), description="One file each; none if it is unclear")


class Preparation(Message):
    """A reply from a template. It becomes the answer of whoever confirms it, and then awaits approval."""

    case: CaseId
    action: str
    arguments: dict[str, Scalar] = {}

    @property
    def line(self) -> str:
        given = ", ".join(f"{name}: {value}" for name, value in self.arguments.items())
        return f"{self.case}: {self.action} ({given})"


class Offer(Message):
    """A question with one button. Only a person's click confirms it."""

    type: Literal["offer"] = "offer"
    id: Key
    text: str
    button: str = Field(max_length=75)
    picture: str = Field(default="", pattern=r"^(https?://\S+)?$", max_length=3000)
    prepares: Preparation | None = None

    @staticmethod
    def id_for(nonce: str, prepares: Preparation | None) -> str:
        """Makes an offer's id. A click carries only the id, so the id fixes what the click prepares."""
        return nonce[:12] + (digest("offer", prepares.model_dump_json())[:32] if prepares else "")

    @model_validator(mode="after")
    def _id_fits(self) -> Self:
        if self.id != self.id_for(self.id, self.prepares):
            raise ValueError("the id is not that of what the offer prepares")
        return self


class Pointer(Message):
    """The case that the assistant takes the person to mean. It carries no words, and approval may refuse."""

    type: Literal["pointer"] = "pointer"
    case: CaseId


class Reopened(Message):
    """Approval recorded the person's verdict on this round."""

    type: Literal["reopened"] = "reopened"
    case: CaseId
    round: int


class Drafted(Message):
    """What came of a reopened case."""

    type: Literal["drafted"] = "drafted"
    proposal: Proposal


class Setback(Message):
    """The request, or a part of it, was not done."""

    type: Literal["setback"] = "setback"
    code: str
    reason: str


Part = Annotated[
    Prose | ToolStarted | ToolEnded | Export | Offer | Pointer | Reopened | Drafted | Setback,
    Field(discriminator="type"),
]


class ChatReply(Message):
    part: Part
    cases: tuple[CaseId, ...] = Field(default=(), description="The cases whose content it may hold")


class Chat(Request[ChatReply]):
    """Say something to the assistant as the operator, or confirm one of its offers."""

    service, name, reply = "approval", "chat", ChatReply

    user: UserName
    thread: str = Field(max_length=100, description="A name among the user's own threads")
    text: str = ""
    confirm: Key | None = Field(default=None, description="An offer's id, instead of text")


class Consult(Request[ChatReply]):
    """An approver's words or click, passed on by approval."""

    service, name, reply = "decision-agent", "consult", ChatReply

    by: str
    thread: Key
    language: str = Field(default="", description="The one that the person reads")
    mailboxes: tuple[str, ...] | None = Field(default=None, description="Those that it may see; None for all")
    text: str = Field(default="", max_length=LONGEST_WORDS)
    confirm: Key | None = None
