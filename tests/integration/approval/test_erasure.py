import sqlite3
from contextlib import closing

import pytest

from henshin_cli.local import servers
from henshin_contracts import Answer, Erased, Notified, Received
from henshin_contracts.requests import Erase
from henshin_runtime.bus.requests import ask
from henshin_runtime.stores.send_controls import Suppressions
from henshin_runtime.telemetry.tracing import event_envelope
from tests.support.harness import Henshin, eventually, mail
from tests.support.standins.slack_fixture import (
    card,
    idle,
    slack_fixture,  # noqa: F401
)

WHO = "zelda.quixote@example.org"
SECRET = "xylophonequartz"


@pytest.fixture
async def alone(tmp_path, outbox):
    """On a server of its own, whose store lies in the same folder as the views."""
    port = servers.free_port()
    server = servers.nats(tmp_path / "data", port)
    system = Henshin(tmp_path, f"nats://127.0.0.1:{port}", outbox)
    yield system
    await system.close()
    server.stop()


def files_holding(folder, *words):
    return sorted(
        path.name
        for path in (folder / "data").rglob("*")
        if path.is_file() and any(word.encode() in path.read_bytes() for word in words)
    )


async def test_erasure_leaves_nothing_in_the_stores_files_and_still_remembers_not_to_send(
    alone, outbox, tmp_path
):
    await alone.start()
    first = mail(subject=f"Hours {SECRET}", sender=WHO, Message_ID="<e1@example.org>")
    answered = await alone.sent(first)
    waiting = await alone.waiting(mail(subject=f"Again {SECRET}", sender=WHO))
    other = await alone.waiting()
    for cause in ("unsubscribe", "complaint"):
        await Suppressions(alone.bus).add(WHO, cause, answered.id)
    assert files_holding(tmp_path, SECRET)

    assert (await alone.cli("erase", WHO.upper())).out.startswith("Erased 2 cases")
    await eventually(lambda: not files_holding(tmp_path, SECRET, "quixote"))
    assert [(case.id, case.reason) for case in await alone.cases("closed")] == [
        (answered.id, "Erased."),
        (waiting.id, "Erased."),
    ]
    assert (await alone.reaches(other.id, "awaiting_approval")).subject.startswith("Question")

    assert await alone.submit(first) == answered.id
    assert await alone.bus.journal.read(Received, answered.id) is None
    assert files_holding(tmp_path, SECRET) == []
    fresh = await alone.waiting(mail(sender=WHO))
    await alone.give(fresh)
    assert "suppressed" in (await alone.reaches(fresh.id, "failed")).reason
    assert len(outbox.messages()) == 1


def rows_holding(folder, view, table):
    with closing(sqlite3.connect(folder / f"data/views/{view}-1.sqlite")) as db:
        return [row for row in db.execute(f"SELECT text FROM {table}") if SECRET in str(row)]


async def test_erasure_reaches_learned_corrections_the_search_table_and_slack(henshin, slack, tmp_path):
    tables = (("decision-agent", "lessons"), ("decision-agent", "exchanges"), ("approval", "queue_text"))
    await henshin.start()
    case = await henshin.reaches(await henshin.submit(mail(f"My {SECRET} is ill.", sender=WHO)), "escalated")
    await card(slack, case.id)
    await henshin.give(case, "edited", answer=Answer(action="send_opening_hours"))
    await henshin.give(await henshin.reaches(case.id, "awaiting_approval", round=2))
    await henshin.reaches(case.id, "sent")
    await eventually(lambda: all(rows_holding(tmp_path, *table) for table in tables))
    await idle(henshin)

    await ask(henshin.bus, Erase(address=WHO))
    await eventually(lambda: not files_holding(tmp_path, SECRET, "quixote"))
    assert slack.messages == []


async def test_an_erasure_cut_short_is_finished_and_late_writes_go_too(henshin, tmp_path):
    await henshin.start()
    case = await henshin.waiting()
    await henshin.stop("approval")
    journal = henshin.bus.journal
    await journal.append(Erased(**event_envelope(case.id)))
    await journal.append(Notified(**event_envelope(case.id), what="late", where="webhook"))
    await henshin.start("approval")

    async def only_the_tombstone_is_left():
        left = [one.subject async for one in journal.stream.walk(f"{journal.prefix}.*.{case.id}.*")]
        return left == [f"{journal.prefix}.erased.{case.id}.0"]

    await eventually(only_the_tombstone_is_left)
    await henshin.stop("approval")
    (tmp_path / "data/views/approval-1.sqlite").unlink()
    await henshin.start("approval")
    assert (await ask(henshin.bus, Erase(address="alex@example.org"))).cases == ()


async def test_retention_erases_ended_cases_and_keeps_those_that_wait(henshin):
    await henshin.start()
    waiting, ended = await henshin.waiting(), await henshin.sent()
    henshin.edit_playbook("[limits]", "[limits]\nretention_days = 0.000001")
    await henshin.setup()
    assert (await henshin.reaches(ended.id, "closed")).reason == "Erased."
    assert [case.id for case in await henshin.cases("awaiting_approval")] == [waiting.id]
