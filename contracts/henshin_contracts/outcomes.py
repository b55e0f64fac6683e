"""What the executor prepares for a verdict."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from henshin_contracts.decisions import Window
from henshin_contracts.message import Message, Scalar, canonical, digest
from henshin_contracts.quoting import split_quote
from henshin_contracts.triggers import Attachment


class Command(Message):
    """One mail, complete. Sending it takes no template, lookup or model."""

    type: Literal["command"] = "command"
    action: str
    arguments: dict[str, Scalar] = {}
    template: str = Field(description="`<action>/v<version>.<language>`, or `by_hand`")
    language: str
    sender: str
    sender_name: str = ""
    to: str
    cc: tuple[str, ...] = ()
    subject: str
    text: str
    html: str
    attachments: tuple[Attachment, ...] = ()
    message_id: str
    in_reply_to: str = ""
    references: tuple[str, ...] = ()
    automatic: bool = Field(description="No person wrote the text")
    promotional: bool = False
    unsubscribe_url: str = ""
    window: Window
    idempotency_key: str
    trace_id: str

    @property
    def own_text(self) -> str:
        """`text` without the customer's mail that it quotes."""
        return split_quote(self.text)[0]


class Manifest(Message):
    """One mail each to several people. Approving it freezes the list and every text."""

    type: Literal["manifest"] = "manifest"
    action: str
    count: int
    left_out: dict[str, int] = Field(default={}, description="How many in the scope get no mail, by cause")
    samples: tuple[Command, ...]
    file: str = Field(description="Digest of the frozen list among the case's files")
    window: Window


class Entry(NamedTuple):
    case: str
    digest: str
    """Of the member's round, as a verdict on it would name it."""
    file: str


class Frozen(Message):
    """A manifest's file. Each recipient's command is a file of that person's own case."""

    entries: tuple[Entry, ...]


class Escalation(Message):
    """A person must answer. It never expires."""

    type: Literal["escalation"] = "escalation"
    code: str
    reason: str


class Refusal(Message):
    """A rule said no. In a case it waits for a person, like an escalation."""

    type: Literal["refusal"] = "refusal"
    code: str
    reason: str


class NoReply(Message):
    type: Literal["no_reply"] = "no_reply"
    reason: str


Outcome = Annotated[Command | Manifest | Escalation | Refusal | NoReply, Field(discriminator="type")]


def outcome_digest(case: str, round: int, outcome: Outcome) -> str:
    """Covers case and round too, so a verdict cannot be carried over to the same text elsewhere."""
    return digest(case, str(round), canonical(outcome))
