"""Reads the rows of an export from the view's table of cases."""

import json
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from henshin_approval.conversations.projection import RANKS
from henshin_contracts import Playbook
from henshin_contracts.exports import ExportFilter
from henshin_runtime.views.mailboxes import Mailboxes, among
from henshin_runtime.views.statistics import within_target

_PAGE = 500
# As in the statistics: the action is that of the denied proposal, whatever became of the case.
_DENIED = """EXISTS (SELECT 1 FROM figure_verdicts AS one WHERE case_id = cases.id AND verdict = 'denied'
                     AND one.action = coalesce(:action, one.action))"""
_NOT_ERASED = "NOT EXISTS (SELECT 1 FROM events WHERE case_id = cases.id AND name LIKE 'erased.%')"
_COLUMNS = {
    "case": "id",
    "state": "state",
    "reason": "reason",
    "action": "action",
    "language": "language",
    "from": "sender",
    "reply_to": "address",
    "subject": "subject",
    "owner": "owner",
    "trace_id": "trace_id",
}
_PRIORITIES = {rank: priority for priority, rank in RANKS.items()}
_ROWS = """SELECT cases.number, summary, conversations.id, owner, tags, rank,
                  answered_by, figures.waiting_since, reply_seconds
           FROM (SELECT * FROM cases WHERE {}) AS cases
           LEFT JOIN conversation_cases ON conversation_cases.case_id = cases.id
           LEFT JOIN conversations ON conversations.id = conversation
           LEFT JOIN figures ON figures.case_id = cases.id
           ORDER BY cases.number"""


def header(zone: ZoneInfo) -> list[str]:
    answer = ("answered_by", f"answered ({zone.key})", "within_target")
    return [
        f"received ({zone.key})",
        f"updated ({zone.key})",
        *_COLUMNS,
        "conversation",
        "mailbox",
        "tags",
        "priority",
        *answer,
    ]


def _start(month: str, zone: ZoneInfo, later: int = 0) -> float:
    year, index = divmod(int(month[:4]) * 12 + int(month[5:]) - 1 + later, 12)
    return datetime(year, index + 1, 1, tzinfo=zone).timestamp()


def matching(
    db: sqlite3.Connection, wanted: ExportFilter, zone: ZoneInfo, playbook: Playbook | None, seen: Mailboxes
) -> Iterator[list[str]]:
    """Oldest first. Each page is its own read, since a long one would hold up the view's erasures."""
    values = wanted.model_dump() | {
        "start": wanted.from_month and _start(wanted.from_month, zone),
        "end": wanted.to_month and _start(wanted.to_month, zone, 1),
    }
    tests = {
        "action": "true" if wanted.state == "denied" else "action = :action",
        "language": "language = :language",
        "mailbox": "mailbox = :mailbox",
        "start": "received_at >= :start",
        "end": "received_at < :end",
        "state": _DENIED if wanted.state == "denied" else "state = :state",
    }
    where = " AND ".join([*(test for name, test in tests.items() if values[name]), among(seen), _NOT_ERASED])
    query = _ROWS.format(f"number > :after AND {where} ORDER BY number LIMIT {_PAGE}")
    after = 0
    while page := db.execute(query, values | {"after": after}).fetchall():
        after = page[-1][0]
        for _, summary, conversation, owner, tags, rank, by, since, seconds in page:
            case = json.loads(summary) | {"owner": owner}
            in_time = within_target(playbook.at(case["mailbox"]), since, seconds) if by and playbook else None
            times = (
                datetime.fromisoformat(case[at]).astimezone(zone) for at in ("received_at", "updated_at")
            )
            yield [
                *(f"{at:%Y-%m-%d %H:%M:%S}" for at in times),
                *(case[key] or "" for key in _COLUMNS.values()),
                *(
                    conversation or "",
                    case["mailbox"],
                    ", ".join(json.loads(tags or "[]")),
                    _PRIORITIES.get(rank, ""),
                ),
                by or ("policy" if case["approved_by"].startswith("policy:") else ""),
                f"{datetime.fromtimestamp(since + seconds, zone):%Y-%m-%d %H:%M:%S}" if by else "",
                {True: "yes", False: "no", None: ""}[in_time],
            ]
