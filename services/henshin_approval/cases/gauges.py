"""What an operator alerts on, read from the view when Prometheus asks."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from prometheus_client import Gauge

from henshin_contracts.transitions import NEEDS_A_PERSON
from henshin_runtime.views.view import View

CASES = Gauge("henshin_open_cases", "Cases that have not ended, by state", ["state"])
OLDEST = Gauge("henshin_oldest_case_seconds", "Age of the oldest case that has not ended", ["state"])
PARKED = Gauge("henshin_parked_messages", "Messages that wait for `henshin retry`")

_AGE = "SELECT strftime('%s') + 1 - min(received_at) FROM cases WHERE state = ?"


@asynccontextmanager
async def case_gauges(view: View) -> AsyncIterator[None]:
    open_views = [view]

    def number(query: str, *values: object) -> float:
        return sum(float(one.db.execute(query, values).fetchone()[0] or 0) for one in open_views)

    for state in (*NEEDS_A_PERSON, "working", "scheduled"):
        CASES.labels(state).set_function(partial(number, "SELECT count(*) FROM cases WHERE state = ?", state))
        OLDEST.labels(state).set_function(partial(number, _AGE, state))
    PARKED.set_function(partial(number, "SELECT sum(messages) FROM parked"))
    try:
        yield
    finally:
        # The registry belongs to the process, and can outlive the service.
        open_views.clear()
