"""What a crash or a race leaves behind. Erasure is judged by searching every file on disk."""

import asyncio
import base64
import gzip
import json
import random

import pytest

from henshin_approval.verdicts.recorder import VerdictRecorder
from henshin_cli.backup import back_up
from henshin_cli.commands.submit import submit_mail
from henshin_contracts import Mail, Notified, Received, Reviewed
from henshin_contracts.identity import case_id, member_id
from henshin_contracts.requests import Erase
from henshin_runtime.bus import requests
from henshin_runtime.bus.files import CHUNK, UPLOADS
from henshin_runtime.bus.journal import Journal
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused
from henshin_runtime.telemetry.tracing import event_envelope
from tests.integration.approval.test_erasure import SECRET, WHO, alone, files_holding  # noqa: F401
from tests.support import campaigns
from tests.support.assistant import chat, gemini_fixture, offering_fixture, only  # noqa: F401
from tests.support.harness import eventually, mail
from tests.support.standins.gemini import call
from tests.support.standins.slack_fixture import slack_fixture  # noqa: F401

LARGE = mail(f"{SECRET}\n" * (CHUNK // 10), sender=WHO)


@pytest.fixture
def system(alone):  # noqa: F811
    return alone


async def erase(henshin):
    return await ask(henshin.bus, Erase(address=WHO), patience=60)


async def owners(henshin):
    return {owner async for owner, _ in henshin.bus.files.listed()} - {"playbook", "reserve"}


async def test_a_large_submit_that_ingest_does_not_answer_leaves_nothing(system, tmp_path, monkeypatch):
    monkeypatch.setitem(requests.ask.__kwdefaults__, "patience", 0.2)
    await system.setup()
    with pytest.raises(Refused, match="did not answer"):
        await submit_mail(system.bus, LARGE)
    assert files_holding(tmp_path, SECRET) == []


async def test_files_that_no_case_owns_are_erased_with_their_person_and_uploads_stay_out_of_backups(
    system, tmp_path
):
    await system.start("approval")
    await system.bus.files.put(UPLOADS, LARGE)
    await back_up(system.bus, tmp_path / "backup.gz")
    lines = map(json.loads, gzip.decompress((tmp_path / "backup.gz").read_bytes()).splitlines())
    assert not any(SECRET.encode() in base64.urlsafe_b64decode(line["data"] + "==") for line in lines)

    await system.bus.files.put(case_id("an intake that was cut short"), mail(SECRET, sender=WHO.upper()))
    await system.bus.files.put(other := case_id("somebody else's"), mail())
    await erase(system)
    assert files_holding(tmp_path, SECRET) == []
    assert await owners(system) == {other}


async def test_orphaned_manifest_files_are_swept_and_a_waiting_manifest_keeps_its_own(henshin):
    henshin.use_timings(orphan_sweep=0.2)
    campaigns.add_club(henshin, people := campaigns.members(3))
    await henshin.start()
    parent = await campaigns.signal(henshin, "news")
    await henshin.reaches(parent, "awaiting_approval")
    await henshin.bus.files.put(member_id(parent, 1, "left@example.org"), b"frozen before a crash")
    await henshin.bus.files.put(UPLOADS, LARGE)

    async def swept():
        return await owners(henshin) == {parent, *(member_id(parent, 1, one) for one in people)}

    await eventually(swept)


async def test_a_long_thread_leaves_nothing_in_the_views_files(system, tmp_path):
    await system.start("approval", "decision-agent")
    await system.stop("decision-agent")
    sizes, journal = random.Random(1), system.bus.journal
    for number in range(1000):
        who, word = (WHO, SECRET) if number % 2 else (f"p{number}@example.org", "harmless")
        trigger = Mail(from_address=who, reply_to=who, subject=word, text=f"{word} " * sizes.randrange(1, 90))
        envelope = event_envelope(case_id(str(number)))
        await journal.append(Received(**envelope, trigger=trigger, thread=case_id(who)))
    assert len((await erase(system)).cases) == 500
    assert files_holding(tmp_path, SECRET, "quixote") == []


async def test_a_case_that_this_release_cannot_read_is_erased_too(system, tmp_path):
    await system.start("approval")
    event = Received(**event_envelope("future"), trigger=Mail(from_address=WHO, text=SECRET))
    body = event.model_dump_json().replace('version":1', 'version":9')
    await system.bus.client.request(f"{system.bus.prefix}.received.future.0", body.encode())
    assert (await erase(system)).cases == ("future",)
    assert files_holding(tmp_path, SECRET, "quixote") == []


async def test_erasure_finds_an_answer_whose_maker_stopped_before_recording_it(
    henshin, gemini, slack, monkeypatch
):
    append = Journal.append

    async def stopping(journal, event):
        if isinstance(event, Notified) and event.what.startswith("chat-"):
            raise asyncio.CancelledError
        return await append(journal, event)

    await henshin.start()
    case = await henshin.waiting(mail(sender=WHO))
    gemini.script(call("read_case", case=case.id))
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", stopping)
        asked = await slack.mention("What does she want?")
        (answer,) = await eventually(lambda: slack.thread(asked))
        await henshin.stop("approval")
    await henshin.start("approval")
    await erase(henshin)
    await eventually(lambda: answer not in slack.messages)


async def test_a_click_that_was_cut_short_after_its_verdict_prepares_no_second_reply(
    henshin, gemini, offering, monkeypatch
):
    give = VerdictRecorder.give

    async def cut_short(*arguments, **options):
        await give(*arguments, **options)
        raise Refused("unavailable", "The service stopped.")

    await henshin.start()
    case = await henshin.waiting()
    gemini.script(call("suggest", case=case.id))
    first = only(await chat(henshin, "Suggest"), "offer")
    offer = only(await chat(henshin, confirm=first.id), "offer")
    with monkeypatch.context() as patch:
        patch.setattr(VerdictRecorder, "give", cut_short)
        await asyncio.gather(*(chat(henshin, confirm=offer.id) for _ in range(2)), return_exceptions=True)
    await henshin.reaches(case.id, "awaiting_approval", round=2)
    with pytest.raises(Refused, match="prepared already"):
        await chat(henshin, confirm=offer.id)
    assert await henshin.bus.journal.read(Reviewed, case.id, 2) is None
