"""Reads from a case's verdicts which action people wanted, and keeps that for each mail."""

import re
import sqlite3
import unicodedata
from datetime import datetime
from typing import NamedTuple

from henshin_contracts import (
    ESCALATE,
    NO_REPLY,
    Case,
    Command,
    Decided,
    Escalation,
    Manifest,
    NoReply,
    Objected,
    Prepared,
    Received,
    Refusal,
    Reviewed,
    Unlearned,
)
from henshin_contracts.decisions import Basis

KEPT_TEXT = 1500
LEARNT = """
    SELECT * FROM lessons WHERE rowid IN (SELECT rowid FROM lessons ORDER BY at DESC LIMIT 1000)
    OR rowid IN (SELECT rowid FROM lessons WHERE corrected ORDER BY at DESC LIMIT 1000) ORDER BY at DESC
"""
"""The lessons that count, newest first. A flood of approvals pushes out no correction."""

_CONTENT_WORD = re.compile(r"(?=([\u30a0-\u30ff\u3400-\u9fff]{2}))|(\d+|[^\W\d\u3000-\u9fff]{4,})")
_LONGEST_GREETING = 40


class Wanted(NamedTuple):
    action: str
    basis: Basis
    by: str
    at: datetime
    reply: str = ""
    """What a person wrote instead of an action."""


def _content_words(reply: str) -> set[str]:
    """A reply's content words, without the greeting and signature that unrelated replies share."""
    paragraphs = re.split(r"\n\s*\n", unicodedata.normalize("NFKC", reply).casefold().strip())
    if len(paragraphs) > 2:
        paragraphs = paragraphs[len(paragraphs[0]) <= _LONGEST_GREETING : -1]
    return {pair or word[:6] for pair, word in _CONTENT_WORD.findall(" ".join(paragraphs))}


def kept_share(original: str, written: str) -> float:
    """How much of a reply's content another one has, from 0 to 1."""
    words = _content_words(original)
    return len(words & _content_words(written)) / len(words) if words else 0


def reworded(original: str, written: str) -> bool:
    """Whether a person changed, extended or shortened a reply, and did not replace it."""
    shortened = len(_content_words(written)) >= 3 and kept_share(written, original) >= 0.6
    return shortened or kept_share(original, written) >= 0.4


def wanted_by_people(case: Case) -> Wanted | None:
    """The action that people wanted for the case.

    The last word counts. To take a proposal over, or deny it to answer by hand, says nothing yet.
    """
    outcomes = {prepared.round: prepared.outcome for prepared in case.all(Prepared)}
    offered: Command | Manifest | NoReply | None = None
    wanted = None
    for reviewed in case.all(Reviewed):
        outcome, answer, verdict = outcomes.get(reviewed.round), reviewed.answer, reviewed.verdict
        if isinstance(outcome, Manifest | NoReply) or (isinstance(outcome, Command) and outcome.automatic):
            offered = outcome
        if reviewed.by.startswith(("policy:", "system")):
            continue
        found: tuple[str, Basis] | None = None
        if answer and answer.action:
            found = answer.action, "chosen"
        elif answer and isinstance(offered, Command):
            kept = reworded(offered.own_text, answer.text)
            found = (offered.action, "chosen") if kept else (ESCALATE, "unused")
        elif answer:
            found = ESCALATE, "denied" if offered else "by_hand"
        elif offered and outcome is offered:
            if verdict == "approved":
                found = NO_REPLY if isinstance(offered, NoReply) else offered.action, "chosen"
            elif verdict == "denied" and not reviewed.by_hand:
                found = ESCALATE, "denied"
        elif isinstance(outcome, Escalation | Refusal) and verdict in ("denied", "taken_over"):
            found = None if offered or wanted else (ESCALATE, "by_hand")
        if found:
            reply = answer.text if answer and found[0] == ESCALATE else ""
            wanted = Wanted(*found, reviewed.by, reviewed.at, reply)
    objected = case.latest(Objected)
    return Wanted(ESCALATE, "denied", objected.by, objected.at) if objected else wanted


def _found_no_action(decided: Decided) -> bool:
    """Whether the decider escalated because it found no action.

    False where an action fitted and something else stood in the way, such as a missing order number.
    """
    how = decided.deliberation
    unsure = how.unsure if how.decider == "local" else "model_failed" not in how.flags
    return decided.choice.action == ESCALATE and unsure


class Lessons:
    schema = """
    CREATE TABLE lessons (
        case_id TEXT PRIMARY KEY, at REAL, by TEXT, decider TEXT, proposed TEXT, action TEXT, basis TEXT,
        corrected INTEGER, subject TEXT, text TEXT, reply TEXT, mailbox TEXT);
    CREATE INDEX lessons_by_age ON lessons (at);
    CREATE INDEX lessons_corrected ON lessons (at) WHERE corrected;
    """

    def __init__(self, kept_text: int = KEPT_TEXT) -> None:
        """A view that only lists and counts the lessons needs none of their text."""
        self._kept_text = kept_text

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        db.execute("DELETE FROM lessons WHERE case_id = ?", (case.id,))
        mail, received, decided = case.mail, case.latest(Received), next(iter(case.all(Decided)), None)
        if not (mail and received and decided) or decided.deliberation.decider == "rule":
            return
        wanted, proposed = wanted_by_people(case), decided.choice.action
        if not wanted or case.latest(Unlearned):
            return
        if wanted.basis == "by_hand" and not _found_no_action(decided):
            return
        text = "\n".join((*received.unanswered, mail.text)).strip() or mail.subject
        db.execute(
            "INSERT INTO lessons VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                case.id,
                wanted.at.timestamp(),
                wanted.by,
                decided.deliberation.decider,
                proposed,
                wanted.action,
                wanted.basis,
                wanted.action != proposed and wanted.basis != "unused",
                mail.subject[:200],
                text[: self._kept_text],
                wanted.reply[: self._kept_text],
                case.mailbox,
            ),
        )
