import json
import re

from henshin_contracts import Received
from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import read_mail
from tests.support.harness import eventually, shared
from tests.support.mails import attachment, multipart, part, raw


async def test_every_public_mail_in_the_inbox_ends_in_a_visible_state(henshin, inbox, outbox):
    folder = shared("mail")
    expected = [json.loads(line) for line in (folder / "expected.jsonl").read_bytes().splitlines()]
    mails = [(folder / one["file"]).read_bytes() for one in expected]
    henshin.env["HENSHIN_INBOX_URL"] = inbox.url
    await henshin.start()
    for data in mails:
        inbox.deliver(re.sub(rb"\r?\n", b"\r\n", re.sub(rb"\AFrom .*\n", b"", data)))

    async def at_rest():
        cases = await henshin.cases()
        return len(cases) >= len(mails) and all(case.state != "working" for case in cases) and cases

    states = {case.id: case.state for case in await eventually(at_rest, timeout=120)}
    assert len(states) == len(mails)
    for want, data in zip(expected, mails, strict=True):
        state = states.get(read_mail(data, Mailbox(address="support@example.com")).case)
        allowed = ("awaiting_approval", "escalated", "closed") if want["kind"] == "human" else ("ignored",)
        assert state in allowed, want["file"]
    assert outbox.messages() == []


async def test_large_mail_is_kept_whole_and_past_the_limit_goes_to_a_person(henshin):
    await henshin.start()
    content = bytes(range(256)) * 8192
    case = await henshin.waiting(multipart(part("What are your opening hours?"), attachment(content)))
    kept = (await henshin.bus.journal.read(Received, case.id)).trigger
    assert kept.flags == ("attachments_unread",)
    assert await henshin.bus.files.get(case.id, kept.attachments[0].file) == content

    huge = raw(b"0123456789abcde\n" * (50 * 65536))
    case = await henshin.reaches(await henshin.submit(huge), "escalated")
    assert ("50 MB" in case.reason, case.address) == (True, "kim@example.org")
    original = (await henshin.bus.journal.read(Received, case.id)).trigger.original
    assert await henshin.bus.files.get(case.id, original) == huge


async def test_parse_shows_what_submit_records_and_needs_no_playbook(henshin, tmp_path):
    await henshin.start("ingest")
    data = raw("在庫はありますか。\n\n> old", Subject="Re: 在庫", Reply_To="jo@example.org")
    (tmp_path / "a.eml").write_bytes(data)
    recorded = (await henshin.bus.journal.read(Received, await henshin.submit(data))).trigger

    henshin.env["HENSHIN_PLAYBOOK"] = str(tmp_path / "absent")
    ran = await henshin.cli("parse", tmp_path / "missing.eml", f"{tmp_path}/./a.eml", "--json")
    assert (ran.code, "missing.eml: No such file" in ran.err) == (1, True)
    assert ran.rows == [
        {
            "file": f"{tmp_path}/./a.eml",
            "kind": "human",
            "from": "kim@example.org",
            "reply_to": recorded.reply_to,
            "subject": recorded.subject,
            "text": recorded.text,
            "language": "ja",
            "attachments": [],
            "failed_recipients": [],
            "permanent": None,
            "flags": ["reply_to_differs"],
        }
    ]
