"""Figures about the mailbox: verdicts per action, time to first reply, answers per person, and cost.

A case counts on the day on which it arrived, in the mailbox's time zone. A manifest counts once.
The time to a reply runs from the oldest unanswered mail that the case has taken over.
"""

import math
import sqlite3
import statistics
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from henshin_contracts import (
    NO_REPLY,
    Case,
    Command,
    Decided,
    Manifest,
    Member,
    NoReply,
    Objected,
    Playbook,
    Prepared,
    Received,
    Replied,
    Resolved,
    Reviewed,
    Settled,
)
from henshin_contracts.message import Message
from henshin_runtime.playbook.reply_target import reply_due
from henshin_runtime.views.answers import answered_by
from henshin_runtime.views.mailboxes import Mailboxes, among

_COLUMNS = {
    "approved": "unchanged",
    "edited": "edited",
    "revise": "edited",
    "denied": "denied",
    "taken_over": "denied",
}


class ActionFigures(Message):
    """Verdicts on what a decider proposed. A person's own answer is not a proposal."""

    action: str
    unchanged: int = 0
    edited: int = 0
    denied: int = 0
    by_policy: int = 0

    @property
    def total(self) -> int:
        return self.unchanged + self.edited + self.denied + self.by_policy


class Figures(Message):
    cases: int
    escalated: int
    replied: int
    median_reply_seconds: float | None
    p90_reply_seconds: float | None
    tokens: int
    cost_usd: float
    unpriced: int
    """Cases that used a model whose price is not known. `cost_usd` leaves that use out."""


class PersonFigures(Message):
    person: str
    """An approver's name wherever they acted, a colleague's address, or `policy`."""
    answered: int
    within_target: int | None
    """None without a reply target."""
    median_reply_seconds: float


class Report(Message):
    total: Figures
    days: dict[date, Figures]
    actions: tuple[ActionFigures, ...]


def _replied_at(case: Case) -> datetime | None:
    if answered_by(case).startswith("mail:"):
        return case.all(Replied)[0].sent_at
    confirmed = {one.attempt for one in case.all(Resolved) if one.resolution == "was_sent"}
    attempts = case.all(Settled)
    sent = next((one for one in attempts if one.result == "sent" or one.attempt in confirmed), None)
    # A late result from the mail server ends the doubt with no further attempt.
    return sent.at if sent else attempts[-1].at if attempts and case.state == "sent" else None


def _person(by: str) -> str:
    where, _, name = by.partition(":")
    return "policy" if where == "policy" else name or where


def within_target(playbook: Playbook, waiting_since: float, reply_seconds: float) -> bool | None:
    # Closed hours can only move the due time further out.
    if (hours := playbook.limits.reply_hours) is not None and reply_seconds <= hours * 3600:
        return True
    due = reply_due(playbook, datetime.fromtimestamp(waiting_since, UTC))
    return waiting_since + reply_seconds <= due.timestamp() if due else None


def _verdicts(case: Case) -> list[tuple[int, str, str]]:
    decided = {one.round for one in case.all(Decided)}
    outcomes = {one.round: one.outcome for one in case.all(Prepared) if one.round in decided}
    counted = []
    for reviewed in case.all(Reviewed):
        outcome = outcomes.get(reviewed.round)
        column = "by_policy" if reviewed.by.startswith("policy:") else _COLUMNS.get(reviewed.verdict)
        column = "denied" if column == "by_policy" and case.latest(Objected) else column
        if column and not reviewed.readdresses and isinstance(outcome, Command | Manifest | NoReply):
            counted.append(
                (reviewed.round, NO_REPLY if isinstance(outcome, NoReply) else outcome.action, column)
            )
    return counted


class Statistics:
    schema = """
    CREATE TABLE figures (
        case_id TEXT PRIMARY KEY, at REAL, escalated INTEGER, reply_seconds REAL, tokens INTEGER,
        cost REAL, unpriced INTEGER, waiting_since REAL, answered_by TEXT, mailbox TEXT) WITHOUT ROWID;
    CREATE INDEX figures_by_time ON figures (at, escalated, reply_seconds, tokens, cost, unpriced, mailbox);
    CREATE TABLE figure_verdicts (
        case_id TEXT, round INTEGER, at REAL, action TEXT, verdict TEXT, mailbox TEXT,
        PRIMARY KEY (case_id, round)) WITHOUT ROWID;
    """

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        received = case.latest(Received)
        if received is None:
            db.execute("DELETE FROM figures WHERE case_id = ?", (case.id,))
            db.execute("DELETE FROM figure_verdicts WHERE case_id = ?", (case.id,))
            return
        if isinstance(received.trigger, Member) or received.follow_up or case.state == "ignored":
            return
        at, replied = received.arrival.timestamp(), _replied_at(case) if case.mail else None
        query = "SELECT min(waiting_since) FROM figures WHERE case_id IN (?, ?)"
        since = min(at, db.execute(query, (case.id, received.supersedes)).fetchone()[0] or at)
        usages = [decided.deliberation.usage for decided in case.all(Decided)]
        db.execute(
            "INSERT OR REPLACE INTO figures VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                case.id,
                at,
                any(one.outcome.type in ("escalation", "refusal") for one in case.all(Prepared)),
                max(0, replied.timestamp() - since) if replied else None,
                sum(usage.input_tokens + usage.output_tokens for usage in usages),
                sum(usage.cost_usd or 0 for usage in usages),
                any(usage.requests and usage.cost_usd is None for usage in usages),
                since,
                _person(answered_by(case)) if replied else None,
                case.mailbox,
            ),
        )
        db.executemany(
            "INSERT OR REPLACE INTO figure_verdicts VALUES (?, ?, ?, ?, ?, ?)",
            [(case.id, round, at, *counted, case.mailbox) for round, *counted in _verdicts(case)],
        )


def figures(db: sqlite3.Connection, start: datetime, end: datetime, mailboxes: Mailboxes = None) -> Figures:
    period = f"FROM figures WHERE at >= ? AND at < ? AND {among(mailboxes)}"
    bounds = (start.timestamp(), end.timestamp())
    cases, escalated, tokens, cost, unpriced = db.execute(
        f"SELECT count(*), total(escalated), total(tokens), total(cost), total(unpriced) {period}", bounds
    ).fetchone()
    waits = sorted(
        row[0] for row in db.execute(f"SELECT reply_seconds {period} AND reply_seconds >= 0", bounds)
    )

    def nearest_rank(share: float) -> float | None:
        return float(waits[math.ceil(share * len(waits)) - 1]) if waits else None

    return Figures(
        cases=cases,
        escalated=escalated,
        replied=len(waits),
        median_reply_seconds=nearest_rank(0.5),
        p90_reply_seconds=nearest_rank(0.9),
        tokens=tokens,
        cost_usd=cost,
        unpriced=unpriced,
    )


def by_action(
    db: sqlite3.Connection, start: datetime, end: datetime, mailboxes: Mailboxes = None
) -> tuple[ActionFigures, ...]:
    """Counts the verdicts for each action, the busiest first."""
    tallies: dict[str, dict[str, int]] = {}
    for action, verdict, count in db.execute(
        f"""SELECT action, verdict, count(*) FROM figure_verdicts
            WHERE at >= ? AND at < ? AND {among(mailboxes)} GROUP BY 1, 2""",
        (start.timestamp(), end.timestamp()),
    ):
        tallies.setdefault(action, {})[verdict] = count
    actions = (ActionFigures(action=action, **tally) for action, tally in tallies.items())
    return tuple(sorted(actions, key=lambda one: -one.total))


def by_person(
    db: sqlite3.Connection, playbook: Playbook, start: datetime, end: datetime, mailboxes: Mailboxes = None
) -> list[PersonFigures]:
    """Sums up each person's answers, the busiest first. The target is today's, also for earlier answers."""
    answers: dict[str, list[tuple[Playbook, float, float]]] = {}
    at = cache(playbook.at)
    for person, mailbox, since, seconds in db.execute(
        f"""SELECT answered_by, mailbox, waiting_since, reply_seconds FROM figures
            WHERE at >= ? AND at < ? AND answered_by IS NOT NULL AND {among(mailboxes)}""",
        (start.timestamp(), end.timestamp()),
    ):
        answers.setdefault(person, []).append((at(mailbox), since, seconds))
    has_target = playbook.limits.reply_hours is not None
    people = (
        PersonFigures(
            person=person,
            answered=len(waits),
            within_target=sum(bool(within_target(*one)) for one in waits) if has_target else None,
            median_reply_seconds=statistics.median(seconds for *_, seconds in waits),
        )
        for person, waits in answers.items()
    )
    return sorted(people, key=lambda one: -one.answered)


def denials(
    db: sqlite3.Connection, start: datetime, end: datetime, limit: int, mailboxes: Mailboxes = None
) -> list[tuple[str, int, str]]:
    """Lists the case, round and action of the latest denials."""
    query = f"""SELECT case_id, round, action FROM figure_verdicts WHERE {among(mailboxes)}
                AND verdict = 'denied' AND at >= ? AND at < ? ORDER BY at DESC LIMIT ?"""
    return list(map(tuple, db.execute(query, (start.timestamp(), end.timestamp(), limit))))


def report(
    db: sqlite3.Connection, first: date, last: date, timezone: str, mailboxes: Mailboxes = None
) -> Report:
    """Gathers the figures from the first day to the last, both included."""

    def span(first: date, last: date) -> tuple[datetime, datetime]:
        midnight = time(tzinfo=ZoneInfo(timezone))
        return datetime.combine(first, midnight), datetime.combine(last + timedelta(days=1), midnight)

    days = (first + timedelta(days=n) for n in range((last - first).days + 1))
    return Report(
        total=figures(db, *span(first, last), mailboxes),
        days={day: figures(db, *span(day, day), mailboxes) for day in days},
        actions=by_action(db, *span(first, last), mailboxes),
    )
