import asyncio
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import pytest

from henshin_contracts import Erased, Mail, Received
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.telemetry.tracing import event_envelope
from henshin_runtime.views.file import SCHEMA, ViewFile
from henshin_runtime.views.view import View
from tests.support.console import Approver
from tests.support.harness import ROOT, eventually


def view_of(henshin):
    return henshin.running[-1][0].health.checks["view"].__self__


async def readiness(henshin):
    async with httpx.AsyncClient() as http:
        return (await http.get(f"{henshin.url('approval')}/readyz")).json()


async def receive(henshin, case, text=""):
    await henshin.bus.journal.append(Received(**event_envelope(case), trigger=Mail(text=text)))


async def test_a_view_that_cannot_be_written_is_reported_and_catches_up_when_it_can(henshin):
    await henshin.start("approval")
    view = view_of(henshin)
    approver = Approver(henshin)
    await approver.sign_in()
    await view.caught_up()
    # SQLite then answers as it does on a full disk.
    view.db.execute("PRAGMA max_page_count = 1")
    await receive(henshin, "hidden", "x" * 40_000)

    async def trouble():
        return (await readiness(henshin))["troubles"].get("view")

    assert "disk is full" in await eventually(trouble)
    async with approver:
        assert "new cases do not show" in (await approver.get("/")).text("#notices")
    with pytest.raises(Refused, match="cannot be written"):
        await view.caught_up(0.1)
    view.db.execute("PRAGMA max_page_count = 1000000")
    await henshin.reaches("hidden", "working")
    assert (await readiness(henshin))["ready"]


async def test_a_data_folder_that_cannot_hold_a_view_is_named(henshin, tmp_path):
    await henshin.setup()
    (tmp_path / "data/views").write_text("a file")
    with pytest.raises(Misconfigured, match=r"cannot be written.*HENSHIN_DATA"):
        await henshin.start("approval")
    henshin.running.clear()


async def test_a_view_that_is_deleted_while_it_runs_is_made_again(henshin):
    await henshin.start("approval")
    await receive(henshin, "first")
    await henshin.reaches("first", "working")
    view = view_of(henshin)
    view.path.unlink()
    await receive(henshin, "second")
    await eventually(view.path.exists)
    assert [case.id for case in await henshin.cases()] == ["first", "second"]


async def test_an_event_that_cannot_be_read_is_kept_and_reported(henshin):
    await henshin.start("approval")
    await receive(henshin, "case")
    await henshin.bus.client.request(f"{henshin.bus.prefix}.invented.case.0", b'{"from": "the future"}')
    await henshin.reaches("case", "working")
    await henshin.stop()
    await henshin.start("approval")
    view = view_of(henshin)
    assert len(view.case("case").events) == 1
    (body,) = view.db.execute("SELECT body FROM unreadable").fetchone()
    assert json.loads(body) == {"from": "the future"}
    answer = await readiness(henshin)
    assert answer["ready"]
    assert "1 case(s), such as case" in answer["warnings"]["view"]


async def test_a_long_rebuild_ends_in_a_file_that_the_next_start_keeps(henshin, monkeypatch):
    monkeypatch.setattr("henshin_runtime.views.view._LONG_REBUILD", 5)
    monkeypatch.setattr("henshin_runtime.views.view._BATCH", 2)
    resets, real_reset = [], ViewFile.stop_logging
    monkeypatch.setattr(ViewFile, "stop_logging", lambda file: resets.append(real_reset(file)))
    await henshin.setup()
    for number in range(9):
        await receive(henshin, f"case{number}")
    for _ in range(2):
        await henshin.start("approval")
        assert len(await henshin.cases()) == 9
        assert view_of(henshin).db.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
        await henshin.stop()
    assert len(resets) == 1

    # A backlog counts as a rebuild only where it is larger than what the file holds.
    for backlog, unlogged in ((7, 1), (30, 2)):
        for number in range(backlog):
            await receive(henshin, f"case{backlog}x{number}")
        await henshin.start("approval")
        await view_of(henshin).caught_up()
        assert view_of(henshin).db.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
        await henshin.stop()
        assert len(resets) == unlogged


def test_a_file_that_somebody_reads_keeps_its_log_and_its_version(tmp_path):
    file = ViewFile(tmp_path, "approval", SCHEMA, 1)
    file.open()
    file.db.execute("PRAGMA busy_timeout = 0")
    with closing(sqlite3.connect(file.path)) as reader:
        reader.execute("SELECT * FROM position").fetchall()
        file.stop_logging()
        assert (file.unlogged, reader.execute("PRAGMA user_version").fetchone()[0]) == (False, 1)
    file.close()


async def test_a_long_rebuild_is_scrubbed_only_once_it_has_its_log_again(henshin, monkeypatch):
    modes, real_loaded = [], View._loaded

    async def slowly(view, ids):
        await asyncio.sleep(0.05)
        return await real_loaded(view, ids)

    def rewrite(path):
        with closing(sqlite3.connect(path)) as db:
            modes.append(db.execute("PRAGMA journal_mode").fetchone()[0])

    monkeypatch.setattr(View, "_loaded", slowly)
    for name, value in {
        "view._LONG_REBUILD": 5,
        "view._BATCH": 2,
        "scrub._QUIET": 0,
        "scrub.rewrite": rewrite,
    }.items():
        monkeypatch.setattr(f"henshin_runtime.views.{name}", value)
    await henshin.setup()
    await receive(henshin, "gone")
    await henshin.bus.journal.append(Erased(**event_envelope("gone"), by="cli:ops"))
    for number in range(20):
        await receive(henshin, f"case{number}")
    await henshin.start("approval")
    assert await eventually(lambda: modes) == ["wal"]


@pytest.mark.parametrize(("ending", "kept"), [("close", 7), ("crash", 0)])
def test_a_long_rebuild_goes_on_after_a_stop_and_starts_again_after_a_crash(tmp_path, ending, kept):
    file = ViewFile(tmp_path, "approval", SCHEMA, 1)
    file.open()
    file.stop_logging()
    file.db.executescript("UPDATE position SET sequence = 7")
    if ending == "close":
        file.close()
    assert file.open()[1] == kept
    file.close()


async def test_the_agents_view_keeps_no_events_and_folds_a_late_one_with_those_of_the_journal(henshin):
    await henshin.start()
    case = await henshin.waiting()
    await henshin.stop("decision-agent")
    await henshin.give(case)
    await henshin.reaches(case.id, "sent")
    await henshin.start("decision-agent")
    view = view_of(henshin)
    await view.caught_up()
    assert view.db.execute("SELECT packed FROM bodies").fetchone()[0] is None
    assert await view.load(case.id) == await henshin.bus.journal.load(case.id)
    assert all(view.db.execute("SELECT text, reply FROM exchanges").fetchone())


async def test_a_scrub_waits_for_the_views_writer(henshin):
    await henshin.start("approval")
    view = view_of(henshin)
    async with view.writing:
        scrub = asyncio.create_task(view.scrub())
        assert not (await asyncio.wait([scrub], timeout=0.1))[0]
    await scrub


async def test_an_upgrade_that_changes_only_how_events_fold_rebuilds_the_view(henshin, tmp_path):
    await henshin.start("approval")
    await receive(henshin, "case")
    await henshin.reaches("case", "working")
    path = view_of(henshin).path
    await henshin.stop()
    upgraded = shutil.copytree(ROOT / "contracts", tmp_path / "upgraded")
    table = upgraded / "henshin_contracts/transitions.py"
    table.write_text(table.read_text().replace("Waiting for a decision.", "Folded by the upgrade."))
    environment = os.environ | henshin.env | {"HENSHIN_HTTP_PORT": str(henshin.ports["approval"])}
    command = [sys.executable, "-m", "henshin_cli", "serve", "approval"]
    with subprocess.Popen(command, env=environment | {"PYTHONPATH": str(upgraded)}) as process:
        try:
            await eventually(lambda: _holds(path, "Folded by the upgrade."), timeout=90)
        finally:
            process.terminate()


def _holds(path, reason):
    try:
        with sqlite3.connect(f"file:{path}?mode=ro", uri=True) as db:
            return reason in str(db.execute("SELECT summary FROM cases").fetchall())
    except sqlite3.Error:
        return False
