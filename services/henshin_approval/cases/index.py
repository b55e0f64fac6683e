"""The view's table of cases, and the questions that it answers."""

import sqlite3
from collections.abc import Iterator

from pydantic_core import to_json

from henshin_approval.cases.members import with_progress
from henshin_approval.conversations.rows import with_conversation
from henshin_contracts import Case, CaseSummary, Received, Settled, State
from henshin_runtime.errors import Refused
from henshin_runtime.views.view import View


def _sent_by_policy_at(case: Case) -> float | None:
    settled = (
        case.latest(Settled) if case.state == "sent" and case.approved_by.startswith("policy:") else None
    )
    return settled.at.timestamp() if settled else None


_IN_COLUMNS = ("id", "state", "action", "language", "trace_id", "parent", "mailbox")
_IN_A_LIST = [name for name in CaseSummary.model_fields if name not in _IN_COLUMNS]
# The list holds these only where they differ from their lower-case columns.
_ADDRESSES = ("sender", "address")


def _summary_sql() -> str:
    values = {name: name for name in _IN_COLUMNS}
    values |= {name: f"json_extract(rest, '$[{place}]')" for place, name in enumerate(_IN_A_LIST)}
    values |= {name: f"coalesce({values[name]}, {name})" for name in _ADDRESSES}
    return "json_object({})".format(", ".join(f"'{name}', {value}" for name, value in values.items()))


def _rest(summary: CaseSummary) -> str:
    values = vars(summary) | {name: None for name in _ADDRESSES if getattr(summary, name).islower()}
    return to_json([values[name] for name in _IN_A_LIST]).decode()


class CaseList:
    """Keeps one row for each case.

    `summary` is a `CaseSummary` as JSON. It is put together when read, which halves the table.
    """

    schema = f"""
    CREATE TABLE cases (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, state TEXT, action TEXT, language TEXT,
        sender TEXT, address TEXT, trace_id TEXT, parent TEXT, message_id TEXT, reply_id TEXT,
        received_at REAL, mailbox TEXT, by_policy_at REAL, rest TEXT,
        summary TEXT AS ({_summary_sql()}));
    CREATE INDEX cases_by_policy ON cases (by_policy_at) WHERE by_policy_at IS NOT NULL;
    CREATE INDEX cases_by_state ON cases (state);
    CREATE INDEX cases_by_sender ON cases (sender) WHERE sender != address;
    CREATE INDEX cases_by_address ON cases (address);
    CREATE INDEX cases_by_trace ON cases (trace_id);
    CREATE INDEX cases_by_parent ON cases (parent, state) WHERE parent IS NOT NULL;
    CREATE INDEX cases_by_message ON cases (message_id);
    CREATE INDEX cases_by_reply ON cases (reply_id);
    """

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        mail, command = case.mail, case.command
        trigger = received.trigger if (received := case.latest(Received)) else None
        write_case(
            db,
            case.summary(),
            message_id=mail.message_id.strip("<>") if mail else getattr(trigger, "event_id", ""),
            reply_id=command.message_id.strip("<>") if command else "",
            by_policy_at=_sent_by_policy_at(case),
        )


def write_case(
    db: sqlite3.Connection,
    case: CaseSummary,
    *,
    message_id: str = "",
    reply_id: str = "",
    by_policy_at: float | None = None,
) -> None:
    db.execute(
        """INSERT OR REPLACE INTO cases
           VALUES ((SELECT number FROM cases WHERE id = ?1), ?1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (
            *(case.id, case.state, case.action, case.language, case.sender.lower(), case.address.lower()),
            *(case.trace_id, case.parent, message_id, reply_id, case.received_at.timestamp()),
            *(case.mailbox, by_policy_at, _rest(case)),
        ),
    )


def pages(view: View, state: State | None) -> Iterator[tuple[CaseSummary, ...]]:
    """All cases, oldest first, a page at a time."""
    query = (
        f"SELECT number, summary FROM cases WHERE number > ?1 AND {'state = ?2' if state else '?2 IS NULL'}"
    )
    after = 0
    while rows := view.db.execute(f"{query} ORDER BY number LIMIT 500", (after, state)).fetchall():
        summaries = (CaseSummary.model_validate_json(row["summary"]) for row in rows)
        yield tuple(with_progress(view.db, with_conversation(view.db, summary)) for summary in summaries)
        after = rows[-1]["number"]


def find(view: View, name: str) -> list[str]:
    """The cases that a case id or its start, a trace id, a Message-ID, an event's id or an address names."""
    name = name.strip().strip("<>")
    rows = view.db.execute(
        """SELECT id FROM cases
           WHERE id = ?1 OR trace_id = ?2 OR message_id = ?1 OR reply_id = ?1 OR address = ?2
               OR (sender = ?2 AND sender != address)
           ORDER BY number""",
        (name or None, name.lower() or None),
    )
    return [row["id"] for row in rows] or [resolve_id_prefix(view, name)]


def resolve_id_prefix(view: View, start: str) -> str:
    """The one case whose id starts so."""
    rows = view.db.execute(
        "SELECT id FROM cases WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT 2", (start,)
    )
    ids: list[str] = [row["id"] for row in rows]
    if start in ids:
        return start
    if not ids or len(start) < 4:
        raise Refused("unknown_case", f"No case matches {start}. `henshin cases` lists them.")
    if len(ids) > 1:
        raise Refused("ambiguous_case", f"Several cases start with {start}. Give more of the id.")
    return ids[0]
