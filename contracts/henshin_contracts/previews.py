"""What the console asks of the services that can reach the sources and read mail. Nothing is recorded."""

from pydantic import Field

from henshin_contracts.events import Answer, Decided, Received
from henshin_contracts.message import CaseId, Message
from henshin_contracts.outcomes import Outcome
from henshin_contracts.requests import Request


class AnswerPreview(Message):
    outcome: Outcome


class PreviewAnswer(Request[AnswerPreview]):
    """What an answer to the case's latest round would be prepared as."""

    service, name, reply = "executor", "preview", AnswerPreview

    case: CaseId
    answer: Answer


class PreviewDecision(Request[AnswerPreview]):
    """What a decision would be prepared as. Neither event is in the journal."""

    service, name, reply = "executor", "preview_decision", AnswerPreview

    received: Received
    decided: Decided


class SourceRows(Message):
    source: str
    rows: tuple[dict[str, str], ...] = Field(default=(), description="The last 20")
    count: int = 0
    problem: str = Field(default="", description="Why the source could not be read")


class CustomerRecords(Message):
    sources: tuple[SourceRows, ...]


class ShowCustomer(Request[CustomerRecords]):
    """The rows that the playbook's sources hold for the address that a case's reply goes to."""

    service, name, reply = "executor", "customer", CustomerRecords

    case: CaseId


class QuotedHistory(Message):
    text: str


class ShowQuoted(Request[QuotedHistory]):
    """What a case's mail holds besides its new text, read anew from the original."""

    service, name, reply = "ingest", "quoted", QuotedHistory

    case: CaseId


class ListedRecipient(Message):
    address: str = Field(description="Empty where the row has none, or where it is no longer known")
    case: str = Field(default="", description="Where the mail goes out. Empty for somebody who is left out")
    left_out: str = Field(default="", description="Why, by today's data")


class RecipientPage(Message):
    recipients: tuple[ListedRecipient, ...]


class ShowRecipients(Request[RecipientPage]):
    """Everybody in the scope of a send to several people, those who are left out first."""

    service, name, reply = "executor", "recipients", RecipientPage

    case: CaseId
