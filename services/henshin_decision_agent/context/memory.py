"""What the journal teaches: each address's earlier exchanges, and people's verdicts."""

import asyncio
import sqlite3
from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import JsonValue

from henshin_contracts import Case
from henshin_contracts.decisions import Basis
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_decision_agent.context.knowledge import terms
from henshin_decision_agent.model.masking import clipped
from henshin_runtime.errors import Later
from henshin_runtime.views.lessons import LEARNT, Lessons
from henshin_runtime.views.view import View

_KEPT_TEXT = 1500
_EXCHANGES = 5
_ALIKE = 0.3


class Remembered(NamedTuple):
    """A row of the view's lessons."""

    case: str
    text: str
    proposed: str
    action: str
    basis: Basis
    reply: str
    corrected: bool


class Exchanges:
    """Keeps each address's exchanges in the view, and the lessons too."""

    schema = (
        Lessons.schema
        + """
    CREATE TABLE exchanges (
        case_id TEXT PRIMARY KEY, address TEXT, at REAL, subject TEXT, text TEXT, reply TEXT, mailbox TEXT);
    CREATE INDEX exchanges_by_address ON exchanges (address, at);
    """
    )

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        Lessons().update(db, case)
        db.execute("DELETE FROM exchanges WHERE case_id = ?", (case.id,))
        mail, at = case.mail, case.events[0].at.timestamp()
        sent = case.command if case.state == "sent" else None
        reply = clipped(sent.own_text, _KEPT_TEXT) if sent else None
        if mail and mail.kind == "human":
            row = (mail.reply_to, at, clipped(mail.subject, 200), clipped(mail.text, _KEPT_TEXT), reply)
            db.execute("INSERT INTO exchanges VALUES (?, ?, ?, ?, ?, ?, ?)", (case.id, *row, case.mailbox))
        elif sent:
            db.execute(
                "INSERT INTO exchanges VALUES (?, ?, ?, ?, NULL, ?, ?)",
                (case.id, sent.to.lower(), at, clipped(sent.subject, 200), reply, case.mailbox),
            )


def history(
    db: sqlite3.Connection, address: str, before: datetime, mailbox: str = MAIN_MAILBOX
) -> list[JsonValue]:
    """The latest exchanges whose answer went, or would go, to the address. Oldest first.

    Only those of one mailbox, since its approvers read what the decider saw.
    """
    rows = db.execute(
        "SELECT * FROM exchanges WHERE address = ? AND mailbox = ? AND at < ? ORDER BY at DESC LIMIT ?",
        (address, mailbox, before.timestamp(), _EXCHANGES),
    )
    return [
        {
            "date": datetime.fromtimestamp(row["at"], UTC).date().isoformat(),
            "subject": row["subject"],
            "they_wrote": row["text"],
            "we_sent": row["reply"],
        }
        for row in reversed(rows.fetchall())
    ]


class Memory:
    def __init__(self, view: View) -> None:
        self._view = view
        self._read_at = -1
        self._lessons: tuple[Remembered, ...] = ()
        self._words: dict[Remembered, frozenset[str]] = {}

    async def wait_for(self, case: str) -> None:
        """Returns once all that came before the case is remembered."""
        try:
            async with asyncio.timeout(8):
                while not self._view.holds(case):
                    await self._view.changed()
        except TimeoutError:
            raise Later(5) from None

    def history(self, address: str, before: datetime, mailbox: str) -> list[JsonValue]:
        return history(self._view.db, address, before, mailbox)

    def lessons(self) -> tuple[Remembered, ...]:
        """The lessons in the view, newest first."""
        if self._view.sequence != self._read_at:
            self._read_at = self._view.sequence
            self._lessons = tuple(
                Remembered(row["case_id"], *(row[field] for field in Remembered._fields[1:]))
                for row in self._view.db.execute(LEARNT)
            )
            self._words = {
                one: self._words.get(one) or frozenset(terms(one.text))
                for one in self._lessons
                if one.corrected
            }
        return self._lessons

    def corrections_like(self, text: str) -> list[JsonValue]:
        """How similar mails were corrected. Their words are other people's, so none are given."""
        words = frozenset(terms(text[:_KEPT_TEXT])) if self.lessons() else frozenset()
        alike = Counter(
            (one.proposed, one.action)
            for one, theirs in self._words.items()
            if len(words & theirs) > _ALIKE * len(words | theirs)
        )
        return [
            {"proposed": proposed, "corrected_to": action, "similar_mails": count}
            for (proposed, action), count in alike.most_common(3)
        ]
