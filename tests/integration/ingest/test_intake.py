import pytest

from henshin_contracts import event_subject
from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import read_mail
from tests.support.harness import mail
from tests.support.mails import bounce


@pytest.mark.parametrize("event", ["received", "decided"])
async def test_an_unreadable_event_of_an_earlier_case_holds_up_no_mail(henshin, event):
    await henshin.start("ingest")
    first = mail(Message_ID="<first@example.org>")
    case = read_mail(first, Mailbox(address="support@example.com")).case
    subject = event_subject(henshin.bus.prefix, event, case, 0 if event == "received" else 1)
    await henshin.bus.journal.stream.put(subject, b'{"schema_version": 99}')
    ours = f"<henshin.{case}.{'0' * 16}@example.com>"

    assert await henshin.submit(first) == case
    await henshin.submit(bounce(ours))
    later = [await henshin.submit(mail(In_Reply_To=parent)) for parent in ("<first@example.org>", ours)]

    for one in later:
        assert (await henshin.bus.journal.load(one)).state == "working"


async def test_a_data_folder_that_cannot_be_written_is_named(henshin, tmp_path):
    (tmp_path / "file").touch()
    henshin.env["HENSHIN_DATA"] = str(tmp_path / "file")
    ran = await henshin.cli("setup")
    assert (ran.code, "Traceback" in ran.err) == (1, False)
    assert f"{tmp_path}/file" in ran.err and "HENSHIN_DATA" in ran.err
