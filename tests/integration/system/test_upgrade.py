"""The first release's own code runs beside today's, and is replaced while work waits."""

import asyncio
import io
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import ExitStack, asynccontextmanager, suppress

import httpx
import pytest

from henshin_cli.local import servers
from henshin_contracts import Answer
from henshin_contracts.requests import Resolve, StartFollowUp
from henshin_contracts.subjects import SERVICES
from henshin_runtime.bus.requests import ask
from henshin_runtime.mailboxes.imap_cursor import Cursor
from tests.support.harness import ROOT, eventually, mail
from tests.support.imap import colleagues_answer, following
from tests.support.standins.smtp import SmtpServer

RELEASE = "9d24397"
BILLING = "billing@example.com"
# What each old service logs once it has had the work.
HAD_THE_WORK = dict.fromkeys(SERVICES, "A handler failed") | {
    "ingest": "A mail could not be taken in",
    "notifier": "Result: sent",
}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks commit {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return {"PYTHONPATH": os.pathsep.join(str(folder / one) for one in ("contracts", "infra", "services"))}


@pytest.mark.timeout(400)
@pytest.mark.parametrize("order", [SERVICES, SERVICES[::-1]], ids=["ingest first", "notifier first"])
async def test_each_waiting_mail_is_answered_once(henshin, release, outbox, tmp_path, order):
    shutil.rmtree(henshin.playbook)
    shutil.copytree(ROOT / "tests/format_1/playbook", henshin.playbook)
    command, old = [sys.executable, "-m", "henshin_cli"], os.environ | henshin.env | release
    senders, waiting = (f"person{number}@example.org" for number in range(99)), []

    async def ready(name):
        processes[name].check_alive()
        with suppress(httpx.TransportError):
            async with httpx.AsyncClient() as http:
                return (await http.get(f"{henshin.url(name)}/readyz")).is_success

    assert b"learn" not in subprocess.check_output([*command, "--help"], env=old)
    with ExitStack() as stopping:
        await asyncio.to_thread(subprocess.run, [*command, "setup"], env=old, check=True)
        processes = {}
        for name in SERVICES:
            port = {"HENSHIN_HTTP_PORT": str(henshin.ports[name])}
            processes[name] = servers.Process(name, [*command, "serve", name], tmp_path / name, old | port)
            stopping.callback(processes[name].stop)
        for name in SERVICES:
            await eventually(lambda name=name: ready(name), 120)
        await henshin.connect()
        waiting += [await henshin.waiting(mail(sender=next(senders))) for _ in range(2)]
        await henshin.setup()

        for name in order:
            queued = [await henshin.submit(mail(sender=next(senders))) for _ in range(2)]
            await henshin.give(waiting.pop(0))
            await asyncio.to_thread(processes[name].stop)
            await henshin.start(name)
            waiting += [await henshin.reaches(case, "awaiting_approval") for case in queued]
            await henshin.sent(mail(sender=next(senders)))

    for case in waiting:
        await henshin.give(case)
    cases = await henshin.cases()
    for case in cases:
        await henshin.reaches(case.id, "sent")
    assert sorted(one["To"] for one in outbox.messages()) == sorted(case.address for case in cases)
    assert len(cases) == 17


@pytest.fixture
async def billing(henshin):
    """Adds a second mailbox, which the first release cannot read, and gives its own SMTP server."""
    henshin.edit_playbook(new=f'[mailboxes.billing]\naddress = "{BILLING}"')
    async with SmtpServer() as server:
        henshin.env["HENSHIN_BILLING_SMTP_URL"] = server.url
        yield server


@asynccontextmanager
async def old_replica(henshin, release, name, *, then_new=True, views=False):
    """It gets all of a service's work at first, then runs beside a new replica, and then stops."""
    # As on another machine: the same keys, and views of its own.
    data = henshin.playbook.parent / "old"
    shutil.copytree(f"{henshin.env['HENSHIN_DATA']}/keys", data / "keys")
    own = {"HENSHIN_DATA": str(data), "HENSHIN_HTTP_PORT": str(servers.free_port())}
    log, environment = data / "log", os.environ | henshin.env | release | own
    await henshin.stop(name)
    if views:
        shutil.copytree(f"{henshin.env['HENSHIN_DATA']}/views", data / "views")
    process = servers.Process(name, [sys.executable, "-m", "henshin_cli", "serve", name], log, environment)
    try:
        await eventually(lambda: process.check_alive() or "Started" in log.read_text(), 120)
        yield log
        if then_new:
            await henshin.start(name)
    finally:
        await asyncio.to_thread(process.stop)


@pytest.mark.parametrize("name", SERVICES)
async def test_an_old_replica_loses_no_mail_of_a_second_mailbox_and_sends_none_from_the_first(
    henshin, release, billing, inbox, outbox, name
):
    henshin.env["HENSHIN_INBOX_URL"] = inbox.url
    await henshin.start()
    approved = await henshin.waiting(mail(sender="approved@example.org", To=BILLING))
    edited = await henshin.waiting(mail(sender="edited@example.org", To=BILLING))

    async with old_replica(henshin, release, name) as log:
        inbox.deliver(mail(sender="new@example.org", To=BILLING))
        await henshin.give(approved)
        await henshin.give(edited, "edited", answer=Answer(text="My own words."))
        await eventually(lambda: HAD_THE_WORK[name] in log.read_text())
        if name == "executor":
            await henshin.reaches(approved.id, "failed")

    if name == "executor":
        await ask(henshin.bus, Resolve(case=approved.id, resolution="send_again", user="test"))
    await henshin.give(await henshin.reaches(edited.id, "awaiting_approval", round=2))

    async def new_case():
        return [case for case in await henshin.cases("awaiting_approval") if case.id != edited.id]

    await henshin.give((await eventually(new_case))[0])
    for case in await henshin.cases():
        assert (await henshin.reaches(case.id, "sent")).mailbox == "billing"
    assert sorted((one.message["To"], BILLING in one.message["From"]) for one in billing.accepted) == [
        (f"{sender}@example.org", True) for sender in ("approved", "edited", "new")
    ]
    assert outbox.messages() == []


async def test_a_colleagues_answer_that_an_old_ingest_reads_first_still_withdraws_the_reply(
    henshin, release, billing, account
):
    henshin.env["HENSHIN_SENT_URL"] = account.url()
    await henshin.start()
    await following(henshin, 1)
    case = await henshin.waiting(mail(To=BILLING, Message_ID="<1@example.org>"))
    cursors = henshin.bus.bucket("cursors", Cursor)

    async def read_by_one():
        return any([cursor.uid async for _, cursor in cursors.items("imap.*")])

    async with old_replica(henshin, release, "ingest"):
        await following(henshin, 2)
        account.add(colleagues_answer("<1@example.org>"), folder=account.SENT)
        await eventually(read_by_one)
    assert "colleague" in (await henshin.reaches(case.id, "closed")).reason


async def test_a_follow_up_that_an_old_ingest_opens_leaves_from_its_conversations_mailbox(
    henshin, release, billing
):
    await henshin.start()
    parent = await henshin.sent(mail(To=BILLING))
    async with old_replica(henshin, release, "ingest"):
        started = await ask(henshin.bus, StartFollowUp(parent=parent.id, by="cli:test", nonce="1"))
    case = await henshin.reaches(started.case, "escalated")
    await henshin.give(case, "edited", answer=Answer(text="Did it arrive?"))
    await henshin.reaches(case.id, "awaiting_approval", round=2)
    assert (await henshin.bus.journal.load(case.id)).command.sender == BILLING


async def test_the_sent_folder_is_read_on_from_where_an_old_ingest_stopped(henshin, release, account):
    await henshin.start()
    case = await henshin.waiting(mail(Message_ID="<1@example.org>"))
    henshin.env["HENSHIN_SENT_URL"] = account.url()
    async with old_replica(henshin, release, "ingest", then_new=False):
        await following(henshin, 1)
    account.add(colleagues_answer("<1@example.org>"), folder=account.SENT)
    await henshin.start("ingest")
    assert "colleague" in (await henshin.reaches(case.id, "closed")).reason


async def test_going_back_to_the_release_rebuilds_the_newer_view(henshin, release):
    await henshin.start()
    case = await henshin.waiting()
    async with old_replica(henshin, release, "approval", then_new=False, views=True):
        assert [one.id for one in await henshin.cases("awaiting_approval")] == [case.id]
