"""The parts of a decision: what a decider chose, and the bounds that code put around it."""

from typing import Literal

from pydantic import AwareDatetime, Field, JsonValue

from henshin_contracts.message import CaseId, Message, Scalar

ESCALATE = "escalate"
NO_REPLY = "no_reply"
WRITE_REPLY = "write_reply"

Basis = Literal["chosen", "denied", "by_hand", "unused"]
"""How verdicts show which action people wanted."""


class Draft(Message):
    body: str
    citations: tuple[str, ...] = ()
    ungrounded: tuple[str, ...] = Field(default=(), description="Figures, dates and links found in no source")
    scores: dict[str, float] = {}


class Choice(Message):
    """All that a decider may say. It has no place for an address, version, time or key."""

    action: str
    arguments: dict[str, Scalar] = {}
    reason: str
    confidence: float | None = None
    draft: Draft | None = None


class ToolCall(Message):
    tool: str
    arguments: dict[str, JsonValue] = {}
    result: JsonValue = None


class Usage(Message):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = Field(default=None, description="None where the model's price is not known")


class ExampleReference(Message):
    """Where an example stands. Its words are not copied, since they may be another customer's."""

    line: int | None = Field(default=None, description="In examples.csv of the decision's playbook")
    case: CaseId | None = None


class Passage(Message):
    page: str
    text: str


class Deliberation(Message):
    """How a choice came about."""

    decider: str = Field(description="`local`, `rule`, or a model such as `google:gemini-3.8-flash`")
    saw: str = Field(default="", description="The context that the decider was given")
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    flags: tuple[str, ...] = ()
    guesses: tuple[str, ...] = Field(
        default=(),
        description="The local decider's likeliest actions, sure or not: up to three, the best first. "
        "`no_reply` can be among them, `escalate` cannot.",
    )
    nearest: ExampleReference | None = Field(default=None, description="The example most like the mail")
    unsure: bool = Field(default=False, description="The local decider escalated because no action fitted")
    passages: tuple[Passage, ...] = Field(default=(), description="For an escalation: knowledge that fits")


class Scope(Message):
    """Who a decision is for, by reference. The executor resolves it to addresses."""

    kind: Literal["sender", "customers", "segment"]
    customer_ids: tuple[str, ...] = ()
    segment: str = ""


class Window(Message):
    not_before: AwareDatetime
    not_after: AwareDatetime
