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
from henshin_approval.conversations.projection import ConversationList
from henshin_runtime.views.statistics import Statistics
from tests.support.console import Approver, past_case

CASES = 100_000
TEXTS = ("Could you tell me when the shop is open next week? " * 10, "来週の営業時間を教えてください。" * 10)
QUERIES = ("", "tab=overdue", "sort=newest", "owner=demo", "tab=sent", "tab=policy", "q=営業", "q=返品")
PAGES = (*(f"/?{query}" for query in QUERIES), "/cases/long49", "/statistics")


def fill(path):
    now, spent = datetime.now(UTC), 0
    with closing(sqlite3.connect(path)) as db, db:
        db.row_factory = sqlite3.Row
        for n in reversed(range(CASES)):
            ended = {"verdict": "approved", "wait": 1 + n % 999} if n % 2 else {}
            case = past_case(f"c{n}", now - timedelta(seconds=20 * n), text=TEXTS[n % 3 == 0], **ended)
            CaseList().update(db, case)
            ConversationList().update(db, case)
            start = time.thread_time()
            Queue().update(db, case)
            Statistics().update(db, case)
            spent += time.thread_time() - start
    print(f"\nThe console's projections: {spent / CASES * 1e6:.0f} µs of CPU an update")


async def long_conversation(henshin):
    """Fifty mails, each with its reply, and the last one's still waiting."""
    for n in range(50):
        ended = {"verdict": "approved", "wait": 60} if n < 49 else {}
        at = datetime.now(UTC) - timedelta(hours=50 - n)
        received, *events = past_case(f"long{n}", at, text=TEXTS[0], **ended).events
        for event in (received.model_copy(update={"thread": "long"}), *events):
            await henshin.bus.journal.append(event)


@pytest.mark.timeout(1800)
async def test_pages(henshin, tmp_path):
    if "reply_hours" not in (henshin.playbook / "playbook.toml").read_text():
        henshin.edit_playbook("[limits]", "[limits]\nreply_hours = 8")
    await henshin.start("approval")
    await long_conversation(henshin)
    async with Approver(henshin) as approver:
        await approver.sign_in()
        assert len((await approver.case("long49")).html.css("#thread .entry")) == 99
        await asyncio.to_thread(fill, tmp_path / "data/views/approval-1.sqlite")
        first = await approver.get("/")
        assert "50,001" in first.text("#tabs")
        for path in (*PAGES, *first.values("[rel=next]", "href")):
            walls, cpus = [], []
            for _ in range(7):
                wall, cpu = time.perf_counter(), time.process_time()
                assert (await approver.http.get(path)).status_code == 200
                walls.append(time.perf_counter() - wall)
                cpus.append(time.process_time() - cpu)
            print(f"{path[:24]:24} {median(walls) * 1000:5.0f} ms, {median(cpus) * 1000:5.0f} ms of CPU")
