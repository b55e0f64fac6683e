import pytest

from henshin_cli.backup import back_up
from henshin_cli.restore import restore
from henshin_contracts import Notified
from henshin_contracts.requests import Erase, ListParked, Retry
from henshin_executor.send.delivery import Delivery
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.requests import ask, replies
from henshin_runtime.errors import Refused
from henshin_runtime.settings import Settings
from henshin_runtime.stores.send_controls import StopSwitch, Suppressions
from tests.support.campaigns import add_club, members, signal
from tests.support.harness import eventually, mail
from tests.support.standins.slack_fixture import (
    idle,
    slack_fixture,  # noqa: F401
)


async def test_a_restore_comes_back_paused_and_repeats_no_later_send(henshin, outbox, tmp_path):
    await henshin.start()
    done, waiting = await henshin.sent(), await henshin.waiting()
    await Suppressions(henshin.bus).add("gone@example.org", "bounce", done.id)
    await StopSwitch(henshin.bus).set(paused=True, by="test")
    sent_later, never_sent = await henshin.waiting(), await henshin.waiting(mail(sender="late@example.org"))
    for case in (sent_later, never_sent):
        await henshin.give(case)
        await henshin.reaches(case.id, "scheduled")
    file = tmp_path / "backup.gz"
    assert (await henshin.cli("backup", file)).code == 0
    assert file.stat().st_mode & 0o077 == 0

    await Suppressions(henshin.bus).add("late@example.org", "bounce", done.id)
    await StopSwitch(henshin.bus).set(paused=False, by="test")
    await henshin.reaches(sent_later.id, "sent")
    await henshin.reaches(never_sent.id, "failed")
    with pytest.raises(Refused, match="already set up"):
        await restore(henshin.bus, file, 1)
    await henshin.close()

    henshin.bus = None
    henshin.env["HENSHIN_PREFIX"] += "-new"
    restored = await henshin.cli("restore", file)
    assert "2 approved mails" in restored.out, restored.err
    await henshin.start()
    assert (await StopSwitch(henshin.bus).paused()).by == "restore"
    assert "found in the sent mailbox" in (await henshin.reaches(sent_later.id, "sent")).reason
    await henshin.reaches(never_sent.id, "delivery_unknown")
    assert (await henshin.trace(done.id)).message
    assert await Suppressions(henshin.bus).cause("gone@example.org", promotional=False) == "bounce"

    await henshin.give(waiting)
    await henshin.reaches(waiting.id, "scheduled")
    assert len(outbox.messages()) == 2
    await StopSwitch(henshin.bus).set(paused=False, by="test")
    await henshin.reaches(waiting.id, "sent")
    assert len({message["Message-ID"] for message in outbox.messages()}) == len(outbox.messages()) == 3


async def test_a_restore_neither_parks_a_message_twice_nor_revives_one_that_was_given_up(
    henshin, slack, tmp_path, monkeypatch
):
    async def refuse(*_):
        raise Refused("broken", "It broke.")

    henshin.use_timings(fresh_message=0)
    monkeypatch.setattr(Delivery, "deliver", refuse)
    await henshin.start()
    await henshin.waiting(mail(sender="gap@example.org"))
    stuck, given_up = await henshin.waiting(), await henshin.waiting()
    for case in (stuck, given_up):
        await henshin.give(case)
        await henshin.reaches(case.id, "parked")
    await ask(henshin.bus, Retry(case=given_up.id, user="test", dismiss=True))
    await ask(henshin.bus, Erase(address="gap@example.org"))
    await idle(henshin)
    await back_up(henshin.bus, tmp_path / "backup.gz")
    posts = len(slack.messages)
    await henshin.close()

    henshin.bus = None
    henshin.env["HENSHIN_PREFIX"] += "-new"
    assert "1 approved mails" in (await henshin.cli("restore", tmp_path / "backup.gz")).out
    await henshin.start()
    await idle(henshin)
    (parked,) = [event async for event in replies(henshin.bus, ListParked())]
    assert parked.case == stuck.id
    assert (await henshin.bus.journal.stream.at(parked.sequence)).subject == parked.subject
    await henshin.reaches(given_up.id, "closed")
    assert [one["text"] for one in slack.messages[posts:]] == ["Sending is paused by restore."]


async def test_a_file_that_is_no_backup_is_named_and_nothing_is_written(henshin, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    ran = await henshin.cli("restore", tmp_path / "notes.txt")
    assert (ran.code, "not a backup" in ran.err) == (1, True)


async def test_after_a_restore_neither_policy_nor_a_manifest_sends_by_itself(henshin, outbox, tmp_path):
    add_club(henshin, members(3))
    henshin.edit_playbook("[actions.send_opening_hours]", '[actions.send_opening_hours]\nask = "never"')
    await henshin.start()
    await StopSwitch(henshin.bus).set(paused=True, by="test")
    news = await henshin.reaches(await signal(henshin, "news"), "awaiting_approval")
    await henshin.give(news)
    await henshin.reaches(news.id, "scheduled")
    await back_up(henshin.bus, tmp_path / "backup.gz")
    await henshin.close()

    henshin.env["HENSHIN_PREFIX"] += "-new"
    henshin.bus = Bus(Settings.read(henshin.env), "test")
    await henshin.bus.connect()
    await restore(henshin.bus, tmp_path / "backup.gz", None)
    await henshin.start()
    assert (await henshin.cli("pause")).code == 0
    again = await henshin.waiting()
    await eventually(lambda: henshin.bus.journal.read(Notified, again.id, "declined-1-policy"))
    await StopSwitch(henshin.bus).set(paused=False, by="test")
    await henshin.reaches(news.id, "closed")
    await henshin.reaches(await henshin.submit(), "sent")
    assert len(outbox.messages()) == 1
