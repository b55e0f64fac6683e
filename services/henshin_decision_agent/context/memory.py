"""What the journal teaches: each address's earlier exchanges, and approvers' corrections."""

import asyncio
import sqlite3
from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import JsonValue

from henshin_contracts import (
    ESCALATE,
    NO_REPLY,
    Case,
    Command,
    Decided,
    NoReply,
    Prepared,
    Reviewed,
)
from henshin_decision_agent.context.knowledge import terms
from henshin_decision_agent.model.masking import clipped
from henshin_runtime.errors import Later
from henshin_runtime.views.view import View

_KEPT_TEXT = 1500
_EXCHANGES = 5
_CORRECTIONS = 1000
_ALIKE = 0.3


class Correction(NamedTuple):
    text: str
    proposed: str
    action: str


def correction(case: Case) -> Correction | None:
    """Where a person settled on another action than the decider's first."""
    decided, mail = next(iter(case.all(Decided)), None), case.mail
    if mail is None or decided is None or decided.deliberation.decider == "rule":
        return None
    outcomes = {prepared.round: prepared.outcome for prepared in case.all(Prepared)}
    right = proposed = decided.choice.action
    for reviewed in case.all(Reviewed):
        outcome = outcomes.get(reviewed.round)
        if reviewed.verdict == "denied" and reviewed.by_hand:
            right = ESCALATE
        elif reviewed.verdict == "approved" and isinstance(outcome, NoReply):
            right = NO_REPLY
        # Text edited by hand says nothing about whether the action was wrong.
        elif reviewed.verdict == "approved" and isinstance(outcome, Command) and outcome.automatic:
            right = outcome.action
    return Correction(mail.text[:_KEPT_TEXT], proposed, right) if right != proposed else None


class Exchanges:
    schema = """
    CREATE TABLE exchanges (
        case_id TEXT PRIMARY KEY, address TEXT, at REAL, subject TEXT, text TEXT, reply TEXT);
    CREATE INDEX exchanges_by_address ON exchanges (address, at);
    CREATE TABLE corrections (case_id TEXT PRIMARY KEY, at REAL, text TEXT, proposed TEXT, action TEXT);
    """

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        db.execute("DELETE FROM exchanges WHERE case_id = ?", (case.id,))
        db.execute("DELETE FROM corrections WHERE case_id = ?", (case.id,))
        mail, at = case.mail, case.events[0].at.timestamp()
        sent = case.command if case.state == "sent" else None
        reply = clipped(sent.own_text, _KEPT_TEXT) if sent else None
        if mail and mail.kind == "human":
            row = (mail.reply_to, at, clipped(mail.subject, 200), clipped(mail.text, _KEPT_TEXT), reply)
            db.execute("INSERT INTO exchanges VALUES (?, ?, ?, ?, ?, ?)", (case.id, *row))
        elif sent:
            db.execute(
                "INSERT INTO exchanges VALUES (?, ?, ?, ?, NULL, ?)",
                (case.id, sent.to.lower(), at, clipped(sent.subject, 200), reply),
            )
        if corrected := correction(case):
            db.execute("INSERT INTO corrections VALUES (?, ?, ?, ?, ?)", (case.id, at, *corrected))


class Memory:
    def __init__(self, view: View) -> None:
        self._view = view
        self._state: tuple[object, ...] = ()
        self._corrections: dict[Correction, frozenset[str]] = {}

    async def wait_for(self, case: str) -> None:
        """Returns once all that came before the case is remembered."""
        try:
            async with asyncio.timeout(8):
                while self._view.case(case) is None:
                    await self._view.changed()
        except TimeoutError:
            raise Later(5) from None

    def history(self, address: str, before: datetime) -> list[JsonValue]:
        """The latest exchanges whose answer went, or would go, to the address. Oldest first."""
        rows = self._view.db.execute(
            "SELECT * FROM exchanges WHERE address = ? AND at < ? ORDER BY at DESC LIMIT ?",
            (address, before.timestamp(), _EXCHANGES),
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

    def corrections(self) -> tuple[Correction, ...]:
        """Newest first."""
        return tuple(self._current())

    def corrections_like(self, text: str) -> list[JsonValue]:
        """How similar mails were corrected. Their words are other people's, so none are given."""
        known = self._current()
        words = frozenset(terms(text[:_KEPT_TEXT])) if known else frozenset()
        alike = Counter(
            (one.proposed, one.action)
            for one, theirs in known.items()
            if len(words & theirs) > _ALIKE * len(words | theirs)
        )
        return [
            {"proposed": proposed, "corrected_to": action, "similar_mails": count}
            for (proposed, action), count in alike.most_common(3)
        ]

    def _current(self) -> dict[Correction, frozenset[str]]:
        db = self._view.db
        state = tuple(
            db.execute("SELECT count(*), total(at), total(length(action)) FROM corrections").fetchone()
        )
        if state != self._state:
            rows = db.execute(
                "SELECT text, proposed, action FROM corrections ORDER BY at DESC LIMIT ?", (_CORRECTIONS,)
            )
            self._corrections = {
                one: self._corrections.get(one) or frozenset(terms(one.text))
                for one in map(Correction._make, rows)
            }
            self._state = state
        return self._corrections
