"""Conversations through merging, backup, replay, retention and erasure."""

from datetime import timedelta

import pytest

from henshin_cli.backup import back_up
from henshin_cli.commands.replay import redeliver
from henshin_contracts import Received
from henshin_contracts.requests import Erase
from henshin_contracts.subjects import SERVICES
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused
from tests.support.conversations import conversation_actions
from tests.support.harness import eventually, mail
from tests.support.standins.slack_fixture import idle


async def test_a_merged_snoozed_conversation_survives_restore_and_replay_and_not_erasure(henshin, tmp_path):
    await henshin.start()
    one, two = await henshin.waiting(mail(subject="Hours")), await henshin.waiting(mail(subject="Open?"))
    stranger = await henshin.submit(mail(sender="no-reply@pay.example"))
    async with conversation_actions(henshin) as (actions, _):
        with pytest.raises(Refused, match="one reply address"):
            await actions.merge(stranger, one.id, "cli:ann")
        await actions.bring_into_queue(stranger, "cli:ann")
        await actions.tag(two.id, "cli:ann", add=["#Xylophone"])
        await actions.note(two.id, "A xylophone teacher.", "cli:ann")
        await actions.merge(two.id, one.id, "cli:ann")
        await henshin.reaches(one.id, "closed")
        three = await henshin.sent(mail(subject="Re: Open?"))
        assert (await henshin.bus.journal.read(Received, three.id)).supersedes == two.id
        await actions.snooze(one.id, henshin.clock.now() + timedelta(hours=2), "cli:ann")
        before = await actions.find(one.id)
    assert (before.id, before.tags, before.mails) == (one.conversation, ("xylophone",), 3)
    await henshin.reaches(stranger, "escalated")
    await idle(henshin)
    await back_up(henshin.bus, tmp_path / "backup.gz")
    await henshin.close()

    henshin.bus = None
    henshin.env["HENSHIN_PREFIX"] += "-new"
    assert (await henshin.cli("restore", tmp_path / "backup.gz")).code == 0
    await henshin.start()
    async with conversation_actions(henshin) as (actions, _):
        assert await actions.find(two.id) == before
    henshin.clock.ahead = timedelta(hours=3)

    async def came_back():
        return [case for case in await henshin.cases("escalated") if case.conversation == before.id]

    (back,) = await eventually(came_back)
    assert back.reason == "The snooze of cli:ann has ended."
    await idle(henshin)
    stream = henshin.bus.journal.stream
    last = (await stream.api("STREAM.INFO"))["state"]["last_seq"]
    for service in SERVICES:
        await redeliver(henshin.bus, service)
    await idle(henshin)
    assert (await stream.api("STREAM.INFO"))["state"]["last_seq"] == last

    await ask(henshin.bus, Erase(address="alex@example.org"))
    assert [one.subject async for one in stream.walk(">") if b"xylophone" in one.data] == []


async def test_retention_spares_a_conversation_that_is_still_open(henshin):
    henshin.edit_playbook("[limits]", "[limits]\nretention_days = 1")
    await henshin.start()
    first = await henshin.submit(mail("I want a refund.", "Cracked"))
    await henshin.reaches(await henshin.submit(mail("Any news?", "Re: Cracked")), "escalated")
    await henshin.reaches(first, "closed")
    ended = await henshin.sent()
    henshin.clock.ahead = timedelta(days=2)

    async def erased():
        return [case.id for case in await henshin.cases("closed") if case.reason == "Erased."]

    assert await eventually(erased) == [ended.id]
