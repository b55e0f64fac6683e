"""The view's tables for the queue and its search.

Search scans plain text. A word index would miss two-letter Japanese words, and SQLite's keeps erased
words in its file.
"""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from henshin_contracts import (
    Assigned,
    Case,
    CaseSummary,
    Mail,
    Member,
    NoReply,
    Observed,
    Prepared,
    Received,
    Settled,
    Signal,
)
from henshin_contracts.transitions import NEEDS_A_PERSON, about_cc
from henshin_runtime.views.search import SEARCHED_LETTERS, folded, search_terms

PAGE = 50
TABS = {
    "open": "shelf IN ('open', 'no_reply')",
    "mine": "shelf IN ('open', 'no_reply') AND owner = :me",
    "no_reply": "shelf = 'no_reply'",
    "moving": "shelf = 'moving'",
    "sent": "shelf = 'sent'",
    "all": "shelf != 'member'",
}
_OLDEST_FIRST = ("open", "mine", "no_reply")


class Row(NamedTuple):
    number: int
    case: CaseSummary
    name: str
    preview: str
    flags: list[str]
    code: str
    no_reply: bool


def reason_code(case: Case) -> str:
    """The code behind `case.reason`, by which it can be said in Japanese."""
    if case.state == "escalated" and case.open_round:
        return getattr(case.open_round.outcome, "code", "")
    settled = case.latest(Settled)
    return settled.code if settled and settled.reason == case.reason else ""


def _tab(case: Case, member: bool) -> str:
    if case.state == "awaiting_approval" and case.open_round and isinstance(case.open_round.outcome, NoReply):
        return "no_reply"
    if case.state in NEEDS_A_PERSON:
        return "open"
    # A large send would bury everything else. Its own page lists its members.
    if member:
        return "member"
    return {"working": "moving", "scheduled": "moving", "sent": "sent"}.get(case.state, "ended")


def _searchable(case: Case, received: Received) -> Iterator[str]:
    yield from (case.id, received.trace_id)
    match received.trigger:
        case Mail() as mail:
            yield from (mail.from_name, mail.from_address, mail.reply_to, mail.subject, mail.message_id)
            yield from mail.others
            yield from (attachment.name for attachment in mail.attachments)
            yield mail.text[:SEARCHED_LETTERS]
        case Signal() as signal:
            yield from (signal.name, signal.event_id, *map(str, signal.fields.values()))
        case Member() as member:
            yield member.address
    if command := case.command:
        yield from (command.action, command.message_id)
        yield from (command.to, *command.cc, command.subject)
        yield from (attachment.name for attachment in command.attachments)
        yield "" if command.automatic else command.text[:SEARCHED_LETTERS]


class Queue:
    schema = """
    CREATE TABLE queue (
        number INTEGER PRIMARY KEY, case_id TEXT NOT NULL UNIQUE, shelf TEXT, owner TEXT, code TEXT,
        flags TEXT, name TEXT, preview TEXT);
    CREATE INDEX queue_by_shelf ON queue (shelf);
    CREATE INDEX queue_by_owner ON queue (owner, shelf) WHERE owner IS NOT NULL;
    CREATE TABLE queue_text (number INTEGER PRIMARY KEY, text BLOB);
    """

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        received, mail, prepared = case.latest(Received), case.mail, case.open_round
        assigned = case.latest(Assigned)
        bounces = (seen for seen in case.all(Observed) if seen.effect == "bounced")
        bounced = any(not about_cc(seen, case.latest(Prepared)) for seen in bounces)
        (number,) = db.execute(
            """INSERT INTO queue VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (case_id) DO UPDATE
               SET shelf = ?2, owner = ?3, code = ?4, flags = ?5, name = ?6, preview = ?7 RETURNING number""",
            (
                case.id,
                _tab(case, received is not None and isinstance(received.trigger, Member)),
                (assigned.owner.rpartition(":")[2] or None) if assigned else None,
                reason_code(case),
                " ".join(prepared.flags) if prepared else "bounced" if bounced else "",
                mail.from_name[:100] if mail else "",
                " ".join(mail.text[:160].split()) if mail else "",
            ),
        ).fetchone()
        text = folded("\n".join(_searchable(case, received))) if received else case.id
        db.execute(
            "INSERT INTO queue_text VALUES (?1, ?2) ON CONFLICT DO UPDATE SET text = ?2 WHERE text != ?2",
            (number, text.encode()),
        )


def counts(db: sqlite3.Connection, me: str) -> dict[str, int]:
    return {
        tab: db.execute(f"SELECT count(*) FROM queue WHERE {TABS[tab]}", {"me": me}).fetchone()[0]
        for tab in (*_OLDEST_FIRST, "moving")
    }


def progress(db: sqlite3.Connection, parent: str) -> dict[str, int]:
    """How many of a manifest's members are in each state."""
    return dict(db.execute("SELECT state, count(*) FROM cases WHERE parent = ? GROUP BY state", (parent,)))


def rows(
    db: sqlite3.Connection, tab: str, me: str, *, search: str = "", parent: str = "", after: int = 0
) -> list[Row]:
    """One page and, if there is more, the next page's first row. A search or a parent overrides the tab."""
    terms = {f"term{n}": term.encode() for n, term in enumerate(search_terms(search))}
    table, where = "queue", TABS[tab]
    if terms:
        table, where = "queue_text", " AND ".join(f"instr(text, :{name})" for name in terms)
    elif parent:
        where = "case_id IN (SELECT id FROM cases WHERE parent = :parent)"
    order, beyond = ("ASC", ">") if tab in _OLDEST_FIRST and not (terms or parent) else ("DESC", "<")
    found = db.execute(
        f"""SELECT queue.*, summary FROM queue JOIN cases ON id = case_id WHERE queue.number IN (
                SELECT number FROM {table} WHERE {where} {f"AND number {beyond} :after" if after else ""}
                ORDER BY number {order} LIMIT {PAGE + 1})
            ORDER BY queue.number {order}""",
        {"me": me, "parent": parent, "after": after, **terms},
    )
    return [
        Row(
            row["number"],
            CaseSummary.model_validate_json(row["summary"]),
            row["name"],
            row["preview"],
            row["flags"].split(),
            row["code"],
            row["shelf"] == "no_reply",
        )
        for row in found
    ]
