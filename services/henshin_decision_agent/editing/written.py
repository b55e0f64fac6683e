"""The view's table of replies that people wrote or edited, and that went out."""

import sqlite3
from typing import NamedTuple

from henshin_contracts import WRITE_REPLY, Case, Command, Prepared

_KEPT_TEXT = 6000
_RECENT = 2000


class WrittenReply(NamedTuple):
    case: str
    at: float
    customer: str
    name: str
    language: str
    question: str
    reply: str
    template: str
    """Of the proposal that the reply replaced, if there was one."""
    proposal: str


class WrittenReplies:
    schema = """
    CREATE TABLE written_replies (
        case_id TEXT PRIMARY KEY, at REAL, customer TEXT, name TEXT, language TEXT, question TEXT,
        reply TEXT, template TEXT, proposal TEXT);
    CREATE INDEX written_replies_by_time ON written_replies (at);
    """

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        db.execute("DELETE FROM written_replies WHERE case_id = ?", (case.id,))
        mail, sent = case.mail, case.command
        if mail is None or sent is None or sent.automatic or case.state != "sent":
            return
        outcomes = (prepared.outcome for prepared in reversed(case.all(Prepared)))
        proposal = next(
            (
                one
                for one in outcomes
                if isinstance(one, Command) and one.automatic and one.action != WRITE_REPLY
            ),
            None,
        )
        row = WrittenReply(
            case.id,
            case.all(Prepared)[-1].at.timestamp(),
            sent.to.lower(),
            mail.from_name,
            sent.language,
            (mail.text or mail.subject)[:_KEPT_TEXT],
            sent.own_text[:_KEPT_TEXT],
            proposal.template if proposal else "",
            proposal.own_text[:_KEPT_TEXT] if proposal else "",
        )
        db.execute("INSERT INTO written_replies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def recent_replies(db: sqlite3.Connection) -> list[WrittenReply]:
    """The latest written replies, oldest first."""
    rows = db.execute("SELECT * FROM written_replies ORDER BY at DESC LIMIT ?", (_RECENT,))
    return [WrittenReply._make(row) for row in rows][::-1]
