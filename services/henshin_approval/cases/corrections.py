"""Lists and undoes what verdicts taught the decider, and measures each decider by those verdicts."""

import sqlite3
from datetime import UTC, datetime
from typing import NamedTuple

from henshin_approval.cases.index import resolve_id_prefix
from henshin_contracts import ESCALATE, Unlearned
from henshin_contracts.lessons import Lesson
from henshin_runtime.bus.journal import Journal
from henshin_runtime.errors import Refused
from henshin_runtime.telemetry.tracing import event_envelope, span
from henshin_runtime.views.lessons import LEARNT
from henshin_runtime.views.mailboxes import Mailboxes, among
from henshin_runtime.views.view import View


class Precision(NamedTuple):
    decider: str
    judged: int
    """Proposals on which a person said which action was right."""
    right: int
    missed: int
    """Escalations for which a person then picked an action."""


def lessons(db: sqlite3.Connection, mailboxes: Mailboxes = None, *, everything: bool = False) -> list[Lesson]:
    """Lists the decider's lessons, newest first; without `everything`, only the corrections."""
    return [
        Lesson(
            case=row["case_id"],
            at=datetime.fromtimestamp(row["at"], UTC),
            **{field: row[field] for field in ("by", "subject", "proposed", "action", "basis")},
        )
        for row in db.execute(LEARNT)
        if (everything or row["corrected"]) and (mailboxes is None or row["mailbox"] in mailboxes)
    ]


def precisions(db: sqlite3.Connection, since: datetime, mailboxes: Mailboxes) -> list[Precision]:
    """Measures each decider by people's verdicts.

    A proposal that a person replaced with other words counts as wrong, and a reworded one as right.
    """
    rows = db.execute(
        f"""SELECT decider, sum(proposed != ?1), sum(proposed != ?1 AND action = proposed),
                  sum(proposed = ?1 AND action != ?1)
           FROM lessons WHERE at >= ?2 AND {among(mailboxes)} GROUP BY decider ORDER BY 2 DESC""",
        (ESCALATE, since.timestamp()),
    )
    return [Precision(*row) for row in rows]


async def undo(journal: Journal, view: View, name: str, by: str) -> Unlearned:
    await view.caught_up()
    case = view.case(resolve_id_prefix(view, name))
    if case and (earlier := case.latest(Unlearned)):
        return earlier
    if case is None or not view.db.execute("SELECT 1 FROM lessons WHERE case_id = ?", (case.id,)).fetchone():
        raise Refused("nothing_learnt", "The decider has learnt nothing from this case.")
    with span("undo correction", parent=case.traceparent):
        event = Unlearned(**event_envelope(case.id), by=by)
        await journal.append(event)
    return event
