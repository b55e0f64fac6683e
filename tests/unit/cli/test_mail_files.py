import pytest

from henshin_cli.mail_files import mails_in
from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import read_mail

BOM = b"\xef\xbb\xbf"
SEPARATOR = b"From kim@example.org Mon Jan  4 09:00:00 2027\n"
MAILS = [
    f"From: {name}@example.org\nTo: support@example.com\nSubject: Hi\n\nI am {name}.\n\nThanks.\n".encode()
    for name in ("kim", "lee")
]
MBOX = b"".join(SEPARATOR + mail + b"\n" for mail in MAILS)
STARTS = [b"", BOM, b"\n", BOM + b" \n\n"]
LINE_ENDS = [b"\n", b"\r\n", b"\r"]


def read(raw):
    reading = read_mail(raw, Mailbox(address="support@example.com"))
    return reading.case, reading.mail.from_address, reading.mail.text, reading.mail.flags


def saved(path, content):
    path.write_bytes(content)
    return [raw for _, raw in mails_in(path)]


@pytest.mark.parametrize("name", ["a.mbox", "Inbox", "misnamed.eml"])
@pytest.mark.parametrize("line_end", LINE_ENDS)
@pytest.mark.parametrize("start", STARTS)
def test_an_mbox_gives_each_senders_mail_however_it_was_saved(tmp_path, name, start, line_end):
    found = saved(tmp_path / name, (start + MBOX).replace(b"\n", line_end))
    assert list(map(read, found)) == list(map(read, MAILS))


@pytest.mark.parametrize("line_end", [*LINE_ENDS, b"\r\r\n"])
@pytest.mark.parametrize("start", [*STARTS, SEPARATOR])
def test_an_eml_reads_the_same_with_any_line_end(tmp_path, start, line_end):
    (found,) = saved(tmp_path / "a.eml", (start + MAILS[0]).replace(b"\n", line_end))
    assert read(found) == read(MAILS[0])
    assert read(found)[2] == "I am kim.\n\nThanks."


def test_mboxes_that_were_joined_or_given_a_title_keep_their_mails_apart(tmp_path):
    assert saved(tmp_path / "a.mbox", (BOM + MBOX) * 2) == MAILS * 2
    assert saved(tmp_path / "a.mbox", b"Export of Monday\n\n" + MBOX) == [b"Export of Monday\n", *MAILS]


def test_a_sentence_that_begins_with_from_does_not_split_a_mail(tmp_path):
    mail = MAILS[0] + b"\nFrom Monday I am at home.\nCall me.\n"
    assert saved(tmp_path / "a.mbox", SEPARATOR + mail + b"\n" + MBOX) == [mail, *MAILS]


def test_an_mbox_in_utf_16_is_refused_with_the_cause(tmp_path):
    (reason,) = saved(tmp_path / "a.mbox", MBOX.decode().encode("utf-16"))
    assert "UTF-16" in reason
