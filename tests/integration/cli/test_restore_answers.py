from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from henshin_cli.backup import back_up
from henshin_cli.restore import restore
from henshin_contracts import Reviewed, Settled
from henshin_contracts.requests import Resolve
from henshin_executor.dispatch import Dispatcher
from henshin_runtime.bus.requests import ask
from henshin_runtime.stores.send_controls import StopSwitch
from tests.support.campaigns import add_club, members, signal
from tests.support.harness import eventually, mail

SERVICES = ("ingest", "decision-agent", "executor", "approval")
BY_POLICY = ("[actions.send_opening_hours]", '[actions.send_opening_hours]\nask = "never"')


@pytest.fixture(params=["mailpit", "imap"])
def sent_copies(request, henshin):
    """Gives what the sent mailbox holds."""
    if request.param == "mailpit":
        return henshin.outbox.messages
    account = request.getfixturevalue("account")
    henshin.env["HENSHIN_SENT_URL"] = account.url()
    return lambda: account.mails(account.SENT)


async def restore_and_resume(henshin, file):
    await henshin.close()
    henshin.env["HENSHIN_PREFIX"] += "-new"
    await henshin.connect()
    await restore(henshin.bus, file, None)
    await StopSwitch(henshin.bus).set(paused=False, by="ops")
    await henshin.start(*SERVICES)


def dated(name, days):
    return mail(sender=f"{name}@example.org", Date=format_datetime(datetime.now(UTC) + timedelta(days=days)))


async def test_mail_that_was_answered_after_the_backup_closes_as_answered(
    henshin, outbox, sent_copies, tmp_path
):
    await henshin.start(*SERVICES)
    proposal = await henshin.waiting(mail(sender="proposal@example.org"))
    await back_up(henshin.bus, tmp_path / "backup.gz")
    await henshin.give(proposal)
    alone = mail(sender="alone@example.org")
    await henshin.sent(alone)
    covered = mail(Message_ID="<first@example.org>")
    await henshin.waiting(covered)
    await henshin.sent(mail("When do you open?", In_Reply_To="<first@example.org>"))
    await eventually(lambda: len(sent_copies()) == 3)

    henshin.edit_playbook(*BY_POLICY)
    await restore_and_resume(henshin, tmp_path / "backup.gz")
    await henshin.setup()
    for case in (proposal.id, await henshin.submit(alone), await henshin.submit(covered)):
        assert "answered before the restore" in (await henshin.reaches(case, "closed")).reason
    await henshin.reaches(await henshin.submit(mail(sender="alone@example.org", subject="New")), "sent")
    assert len(outbox.messages()) == 4


async def test_a_list_that_is_approved_again_after_a_restore_reaches_nobody_twice(henshin, outbox, tmp_path):
    add_club(henshin, members(2))
    await henshin.start(*SERVICES)
    news = await henshin.reaches(await signal(henshin, "news"), "awaiting_approval")
    await back_up(henshin.bus, tmp_path / "backup.gz")
    await henshin.give(news)
    await henshin.reaches(news.id, "sent")
    await restore_and_resume(henshin, tmp_path / "backup.gz")
    await henshin.give(news)
    assert (
        "Sent to 0 of 2" in (await eventually(lambda: henshin.bus.journal.read(Settled, news.id, 1))).reason
    )
    assert len(outbox.messages()) == 2


@pytest.mark.parametrize("mailbox", ["unreadable", "not set"])
async def test_without_the_sent_mailbox_older_mail_is_held_for_a_person(henshin, outbox, tmp_path, mailbox):
    henshin.edit_playbook(*BY_POLICY)
    await henshin.start(*SERVICES)
    await back_up(henshin.bus, tmp_path / "backup.gz")
    old = dated("old", -1)
    await henshin.reaches(await henshin.submit(old), "sent")
    henshin.env["HENSHIN_SENT_URL"] = f"{outbox.url}/no-such-path" if mailbox == "unreadable" else ""
    await restore_and_resume(henshin, tmp_path / "backup.gz")

    await henshin.reaches(await henshin.submit(dated("new", 1)), "sent")
    again, unanswered = await henshin.waiting(old), await henshin.waiting(dated("unanswered", -1))
    assert "may have been answered" in again.reason
    for case in (again, unanswered):
        await henshin.give(case)
        assert "HENSHIN_SENT_URL" in (await henshin.reaches(case.id, "failed")).reason
    await ask(henshin.bus, Resolve(case=unanswered.id, resolution="send_again", user="test"))
    await henshin.reaches(unanswered.id, "sent")

    await henshin.stop("executor")
    henshin.env["HENSHIN_SENT_URL"] = outbox.url
    await henshin.start("executor")
    if mailbox == "unreadable":
        await henshin.reaches(again.id, "closed")
    assert [one["To"].partition("@")[0] for one in outbox.messages()] == ["old", "new", "unanswered"]


async def test_a_restore_leaves_alone_a_verdict_that_a_later_round_replaced(henshin, tmp_path, monkeypatch):
    async def untrusted(self, reviewed):
        await verdict(self, Reviewed(**dict(reviewed) | {"signature": ""}))

    verdict = Dispatcher.verdict
    await henshin.start(*SERVICES)
    with monkeypatch.context() as patch:
        patch.setattr(Dispatcher, "verdict", untrusted)
        case = await henshin.waiting()
        await henshin.give(case)
        await henshin.reaches(case.id, "escalated")
    await back_up(henshin.bus, tmp_path / "backup.gz")
    await henshin.close()
    henshin.env["HENSHIN_PREFIX"] += "-new"
    await henshin.connect()
    assert await restore(henshin.bus, tmp_path / "backup.gz", None) == 0
