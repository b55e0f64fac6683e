"""Parked messages: the list of them, and a person's request to try one again."""

import sqlite3
from collections.abc import AsyncIterator, Iterator

from henshin_approval.cases.index import resolve_id_prefix
from henshin_contracts import Case, Observed, Parked, Retried
from henshin_runtime.bus.journal import Journal
from henshin_runtime.errors import Refused
from henshin_runtime.telemetry.tracing import event_envelope, span
from henshin_runtime.views.view import View


class ParkedCases:
    schema = "CREATE TABLE parked (case_id TEXT PRIMARY KEY, messages INTEGER);"

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        if parked := case.parked:
            db.execute("INSERT OR REPLACE INTO parked VALUES (?, ?)", (case.id, len(parked)))
        else:
            db.execute("DELETE FROM parked WHERE case_id = ?", (case.id,))


def all_parked(view: View) -> Iterator[Parked]:
    for row in view.db.execute("SELECT case_id FROM parked ORDER BY rowid").fetchall():
        if case := view.case(row["case_id"]):
            yield from case.parked


async def retry(journal: Journal, view: View, name: str, by: str, *, dismiss: bool) -> AsyncIterator[Retried]:
    case = view.case(resolve_id_prefix(view, name))
    if case is None or not case.parked:
        raise Refused("nothing_parked", "The case has no parked message.")
    if dismiss and case.state == "parked":
        # The executor cannot find a dismissal by an exact read, and must never send for a closed case.
        with span("cancel", parent=case.traceparent):
            await journal.append(Observed(**event_envelope(case.id), effect="cancelled", detail={"by": by}))
    for parked in case.parked:
        with span("retry", parent=parked.traceparent):
            where = parked.model_dump(include={"consumer", "sequence", "turn"})
            retried = await journal.append(
                Retried(**event_envelope(case.id), **where, by=by, dismissed=dismiss)
            )
        yield retried
