"""What starts a case, reduced to safe data."""

from typing import Annotated, Literal

from pydantic import Field

from henshin_contracts.message import CaseId, Message, Scalar

MailKind = Literal["human", "bounce", "auto_reply", "complaint", "list"]

# A mail with one of these flags goes to a person, and no model sees it.
UNREADABLE = {
    "garbled": "Some of the text could not be decoded. Open the original.",
    "unreadable": "The file could not be read as a mail. Open the original.",
    "too_large": "The mail is larger than 50 MB, so it was not read.",
    "too_many_parts": "The mail has more than 500 parts, so it was not read. Open the original.",
    "too_deep": "The mail is nested more than 30 levels deep, so it was not read. Open the original.",
    "truncated": "The text is too long to be read whole. Open the original.",
    "not_fetched": (
        "The mail server lists this mail but will not give it. Look at it in your mail program. "
        "If the server gives it later, it opens a case of its own."
    ),
    "no_reply_address": "The mail has no address that an answer could go to.",
    "encrypted": "The mail is encrypted, and Henshin holds no key. Open the original in a mail client.",
}
ATTACHMENTS_READ, ATTACHMENTS_UNREAD = "attachments_read", "attachments_unread"
RECIPIENT_CHANGED = "recipient_changed"
REACTION, RECALL = "reaction", "recall"


class Attachment(Message):
    name: str
    content_type: str = "application/octet-stream"
    size: int = 0
    file: str = Field(default="", description="Digest of the content among the case's files")
    text_file: str = Field(default="", description="Digest of the text read from it, among the case's files")
    unread: str = Field(default="", description="Why some or all of it was not read, such as `password`")
    decoration: bool = Field(default=False, description="A logo or a digital signature: nothing to read")
    pages: int = Field(default=0, description="How many pages can be previewed; 1 for an image")
    scanned: tuple[int, ...] = Field(default=(), description="The pages, from 1, that are only a picture")


class Notice(Message):
    """What a person's mail client wrote about another mail."""

    kind: str = Field(description="`reaction` or `recall`")
    text: str = Field(default="", description="The emoji, or the subject of the recalled mail")


class Forward(Message):
    """A colleague passed the mail on. From is theirs; `reply_to` and `text` are the customer's."""

    name: str = Field(default="", description="The customer's")
    subject: str = Field(default="", description="The customer's")
    words: str = Field(default="", description="The colleague's own. They reach no customer and no model")
    authenticated: bool = Field(default=False, description="Only then do the words become a note")


class Mail(Message):
    type: Literal["mail"] = "mail"
    kind: MailKind = "human"
    from_address: str = ""
    from_name: str = ""
    reply_to: str = Field(default="", description="Where an answer would go: bare and in lower case")
    others: tuple[str, ...] = Field(default=(), description="Other people on To and Cc: shown, not answered")
    subject: str = ""
    text: str = Field(default="", description="The sender's new text, without quoted history")
    language: str = ""
    message_id: str = ""
    in_reply_to: str = ""
    references: tuple[str, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    failed_recipients: tuple[str, ...] = ()
    permanent: bool | None = None
    flags: tuple[str, ...] = ()
    original: str = Field(default="", description="Digest of the raw bytes among the case's files")
    notice: Notice | None = None
    forward: Forward | None = None
    attachment_words: str = Field(default="", description="The attachments' first distinct words, for search")

    def addressed_to(self, recipient: str) -> "Mail":
        """The mail as it counts once a person has set who gets the reply."""
        if not recipient:
            return self
        kept = (flag for flag in self.flags if flag not in ("no_reply_address", RECIPIENT_CHANGED))
        return self.model_copy(update={"reply_to": recipient, "flags": (*kept, RECIPIENT_CHANGED)})


class Signal(Message):
    """A webhook call or a schedule's tick."""

    type: Literal["signal"] = "signal"
    name: str = Field(description="The playbook's trigger")
    event_id: str
    fields: dict[str, Scalar] = {}
    customer_ids: tuple[str, ...] = Field(default=(), description="From the trigger's `customers`, sorted")


class Member(Message):
    """One recipient of a manifest. The verdict on the parent's round covers this case."""

    type: Literal["member"] = "member"
    parent: CaseId
    round: int
    address: str


Trigger = Annotated[Mail | Signal | Member, Field(discriminator="type")]


class FollowUp(Message):
    """A person wants to write again in an ended case's thread."""

    parent: CaseId
    by: str
    reason: str = Field(default="", description="Why the conversation came back, where a timer brought it")
    action: str = Field(default="", description="The action to propose")
