import sqlite3
from contextlib import closing

from henshin_cli.commands.replay import redeliver
from henshin_contracts import Answer
from henshin_contracts.requests import Retry
from henshin_contracts.subjects import SERVICES
from henshin_executor.send.delivery import Delivery
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused
from tests.support.harness import mail
from tests.support.standins.gemini import Gemini
from tests.support.standins.slack_fixture import (
    idle,
    slack_fixture,  # noqa: F401
)


async def history(henshin):
    """Cases that end in every way that needs no fault."""
    await henshin.sent()
    await henshin.submit(mail(Auto_Submitted="auto-replied"))
    await henshin.give(await henshin.waiting(), "denied")
    edited = await henshin.waiting()
    await henshin.give(edited, "edited", answer=Answer(text="Ten to six."))
    await henshin.give(await henshin.reaches(edited.id, "awaiting_approval", round=2))
    await henshin.reaches(edited.id, "sent")
    await henshin.waiting()


async def test_replaying_everything_to_every_service_writes_and_sends_nothing(henshin, outbox):
    await henshin.start()
    await history(henshin)
    await idle(henshin)
    before = (await henshin.bus.journal.stream.api("STREAM.INFO"))["state"]["last_seq"]

    ran = await henshin.cli("replay", "--service", "approval")
    assert (ran.code, ran.out) == (0, "Redelivered 7 messages to approval.\n")
    for service in SERVICES:
        await redeliver(henshin.bus, service)
    await idle(henshin)
    assert (await henshin.bus.journal.stream.api("STREAM.INFO"))["state"]["last_seq"] == before
    assert len(outbox.messages()) == 2


async def test_a_replay_posts_no_card_and_calls_no_model(henshin, slack, outbox):
    async with Gemini() as gemini:
        henshin.env |= gemini.env
        await henshin.start()
        await history(henshin)
        await idle(henshin)
        asked, called = len(gemini.requests), len(slack.calls)
        assert asked >= 4
        assert slack.messages

        for service in SERVICES:
            await redeliver(henshin.bus, service)
        await idle(henshin)
        assert [name for name, _ in slack.calls[called:] if not name.startswith("apps.")] == []
        assert (len(gemini.requests), len(outbox.messages())) == (asked, 2)


async def test_a_replay_does_not_send_approved_mail_that_a_person_gave_up(henshin, outbox, monkeypatch):
    async def refuse(*_):
        raise Refused("broken", "It broke.")

    henshin.use_timings(fresh_message=0)
    await henshin.start()
    case = await henshin.waiting()
    with monkeypatch.context() as patch:
        patch.setattr(Delivery, "deliver", refuse)
        await henshin.give(case)
        await henshin.reaches(case.id, "parked")
        await ask(henshin.bus, Retry(case=case.id, user="test"))
        await henshin.reaches(case.id, "parked")
    await ask(henshin.bus, Retry(case=case.id, user="test", dismiss=True))
    await redeliver(henshin.bus, "executor")
    await idle(henshin)
    assert ([one.state for one in await henshin.cases()], outbox.messages()) == (["closed"], [])


def content(path):
    """Every table but a search index's own, whose layout follows the order of writes."""
    with closing(sqlite3.connect(path)) as db:
        tables = [row[1] for row in db.execute("PRAGMA table_list") if row[2] in ("table", "virtual")]
        return {
            name: sorted(map(repr, db.execute(f"SELECT * FROM {name}")))
            for name in tables
            if "sqlite" not in name
        }


async def test_a_deleted_or_damaged_view_rebuilds_to_the_same_content(henshin, tmp_path):
    await henshin.start()
    await history(henshin)
    cases = await henshin.cases()
    await henshin.stop("approval")
    view = tmp_path / "data/views/approval-1.sqlite"
    before = content(view)
    assert len(before["cases"]) == 5

    for damage in (view.unlink, lambda: view.write_bytes(b"not a database" * 100)):
        damage()
        await henshin.start("approval")
        assert await henshin.cases() == cases
        await henshin.stop("approval")
        assert content(view) == before
