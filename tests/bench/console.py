"""Times the console's pages over a view of 100,000 cases: `pytest -s tests/bench/console.py`."""

import asyncio
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from statistics import median

import pytest

from henshin_approval.cases.index import CaseList
from henshin_approval.cases.queue import Queue
from henshin_runtime.views.statistics import Statistics
from tests.support.console import Approver, past_case

CASES = 100_000
TEXTS = ("Could you tell me when the shop is open next week? " * 10, "来週の営業時間を教えてください。" * 10)
PAGES = ("/", "/?tab=sent", "/?tab=all&after=500", "/?q=営業", "/?q=shipment", "/?q=返品", "/statistics")


def fill(path):
    now, spent = datetime.now(UTC), 0
    with closing(sqlite3.connect(path)) as db, db:
        for n in range(CASES):
            ended = {"verdict": "approved", "wait": 1 + n % 999} if n % 2 else {}
            case = past_case(f"c{n}", now - timedelta(seconds=20 * n), text=TEXTS[n % 3 == 0], **ended)
            CaseList().update(db, case)
            start = time.thread_time()
            Queue().update(db, case)
            Statistics().update(db, case)
            spent += time.thread_time() - start
    print(f"\nThe console's projections: {spent / CASES * 1e6:.0f} µs of CPU an update")


@pytest.mark.timeout(900)
async def test_pages(henshin, tmp_path):
    await henshin.start("approval")
    async with Approver(henshin) as approver:
        await approver.sign_in()
        await asyncio.to_thread(fill, tmp_path / "data/views/approval-1.sqlite")
        assert "50,000" in (await approver.get("/")).text("#tabs")
        for path in PAGES:
            walls, cpus = [], []
            for _ in range(7):
                wall, cpu = time.perf_counter(), time.process_time()
                assert (await approver.http.get(path)).status_code == 200
                walls.append(time.perf_counter() - wall)
                cpus.append(time.process_time() - cpu)
            print(f"{path:24} {median(walls) * 1000:5.0f} ms, {median(cpus) * 1000:5.0f} ms of CPU")
