"""Reduces each mail of a history to what pairing needs, with ingest's own reading."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from henshin_contracts.playbook import Mailbox
from henshin_contracts.triggers import UNREADABLE
from henshin_decision_agent.learning.replies import LONGEST_REPLY
from henshin_ingest.reading import parts, read_mail
from henshin_ingest.reading.decoding import header_text
from henshin_ingest.reading.headers import Headers, without_preamble
from henshin_ingest.reading.quotes import is_reply, new_text

_UNWANTED_LABELS = {"draft", "drafts", "spam", "chat", "下書き", "迷惑メール"}
_QUOTE_MARK = re.compile(r"^\s*[>＞] ?")
_INTRODUCTION = re.compile(
    r"\W*$|[-_=]{2,}|\*?(?:from|sent|date|to|cc|subject|差出人|送信者|送信日時|日時|宛先|件名)\*? ?[:：]"
    r"|.*(?:wrote:|書きました.?|@.*[:：])$",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True, eq=False)
class Message:
    at: datetime
    sender: str
    name: str
    reply_to: str
    to: tuple[str, ...]
    subject: str
    text: str
    language: str
    message_id: str = ""
    parents: tuple[str, ...] = ()
    """The Message-IDs that it answers, the nearest first."""
    quoted: str = ""
    """The mail that it answers, as it quotes it."""
    to_name: str = ""
    listed: bool = False
    """Whether it came through a list, which may be the team's own group."""
    attached: bool = False


def read_message(raw: bytes, undated: datetime) -> Message | None:
    """Reads one mail. None for automatic mail, drafts, spam and what cannot be read."""
    raw = without_preamble(raw)
    headers = Headers(raw)
    labels = {label.strip().lower() for label in header_text(headers["x-gmail-labels"]).split(",")}
    to = headers.people("to") or headers.people("delivered-to", "cc")
    if not to or labels & _UNWANTED_LABELS or headers.has("x-unsent"):
        return None
    # Whose mailbox it is shows only once all are read, so each mail is read as its recipient would.
    mail = read_mail(raw, Mailbox(address=to[0].address)).mail
    if mail.kind != "human" or any(flag in UNREADABLE and flag != "no_reply_address" for flag in mail.flags):
        return None
    parents = tuple(dict.fromkeys(filter(None, (mail.in_reply_to, *reversed(mail.references)))))
    return Message(
        at=_date(headers) or undated,
        sender=mail.from_address,
        name=mail.from_name,
        reply_to=mail.reply_to,
        to=tuple(person.address for person in to),
        subject=mail.subject,
        text=mail.text[:LONGEST_REPLY],
        language=mail.language,
        message_id=mail.message_id,
        parents=parents[:5],
        quoted=_quoted(parts.body(parts.parse(raw)).text, mail.text)
        if parents or is_reply(mail.subject)
        else "",
        to_name=to[0].name,
        listed=headers.has("list-id", "list-post"),
        attached=any(not file.content_type.startswith("image/") for file in mail.attachments),
    )


def _date(headers: Headers) -> datetime | None:
    for written in (headers["date"], headers["received"].rpartition(";")[2]):
        try:
            at = parsedate_to_datetime(written)
        except (ValueError, OverflowError):
            continue
        if 1970 < at.year < 3000:
            return at if at.tzinfo else at.replace(tzinfo=UTC)
    return None


def _quoted(whole: str, new: str) -> str:
    own = {line.strip() for line in new.splitlines()} - {""}
    lines = [line for line in whole[: 3 * LONGEST_REPLY].splitlines() if line.strip() not in own]
    lines = [_QUOTE_MARK.sub("", line) for line in lines if _QUOTE_MARK.match(line)] or lines
    start = next(
        (n for n, line in enumerate(lines) if not _INTRODUCTION.match(line.strip()[:300])), len(lines)
    )
    return new_text("\n".join(lines[start:]), "", threaded=True).strip()[:2000]
