import email
import email.policy
import re
import time
from datetime import UTC, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from henshin_contracts.triggers import Attachment
from henshin_executor.send.mime import compose, on_the_wire
from tests.support.commands import command

NOW = datetime(2026, 4, 1, 9, tzinfo=UTC)
PIECES = ["\r\n", "\n", "\r", "\x00", "\u2028", "Bcc: x@example.net", "=?utf-8?q?a=0Ab?=", "注文", "😀", " "]
PIECES += ["<", ">", '"', "\\", ",", ".", "a", "x" * 70, "\t"]
awkward = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


def parsed(raw):
    return email.message_from_bytes(raw, policy=email.policy.default)


def composed(**changes):
    return parsed(compose(command(**changes), [], NOW))


@settings(max_examples=50)
@given(awkward)
@example("Re: " + "word " * 300)
@example("Re: " + "x" * 2000)
def test_any_text_stays_inside_its_own_header_and_reads_back_the_same(text):
    changes = dict.fromkeys(("subject", "sender_name", "text", "html"), text)
    attachment = Attachment(name=text, content_type=text)
    odd = command(**changes, references=(text,), in_reply_to=text, attachments=(attachment,))
    raw = compose(odd, [b"\x00\xff"], NOW)
    message = parsed(raw)
    assert raw.isascii()
    assert all(len(line) <= 998 and not re.search(b"[\r\n\0]", line) for line in raw.split(b"\r\n"))
    assert set(message.keys()) <= set(composed().keys())
    assert (message["Subject"] or "") == re.sub("[\r\n\t\0\u2028]+", " ", text).strip()
    assert [one.addr_spec for one in message["From"].addresses] == ["support@example.com"]
    assert message.get_body(("plain",)).get_payload(decode=True).splitlines() == text.encode().splitlines()
    assert [part.get_content() for part in message.iter_attachments()] == [b"\x00\xff"]


def test_japanese_names_subjects_and_files_arrive_whole():
    name, subject = "見積書 (2026年4月)・最終版 その二.pdf", "Re: ご注文の商品について" * 5
    attachment = Attachment(name=name, content_type="application/pdf")
    raw = compose(command(sender_name="山田商店", subject=subject, attachments=(attachment,)), [b"%PDF"], NOW)
    message = parsed(raw)
    assert (message["From"].addresses[0].display_name, message["Subject"]) == ("山田商店", subject)
    (part,) = message.iter_attachments()
    assert (part.get_filename(), part.get_content_type()) == (name, "application/pdf")
    assert max(map(len, raw.splitlines())) <= 78
    assert not any(part.defects for part in message.walk())


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("<a@b@c>", "<a@b@c>"),
        ("bare@example.org", "<bare@example.org>"),
        ("<[x]..y@[192.0.2.1]> (comment)", "<[x]..y@[192.0.2.1]>"),
        (f"<{'x' * 200}@example.org>", f"<{'x' * 200}@example.org>"),
        (f"<{'x' * 2000}@example.org>", None),
        ("<件名@example.org>", None),
        ("<>", None),
    ],
)
def test_an_odd_message_id_is_repeated_as_it_came_or_left_out(theirs, ours):
    message = email.message_from_bytes(compose(command(in_reply_to=theirs, references=(theirs,)), [], NOW))
    assert message["In-Reply-To"] == message["References"] == ours


def test_a_long_thread_keeps_its_first_and_its_latest_references():
    ids = [f"<{number}@example.org>" for number in range(500)]
    assert composed(references=ids)["References"].split() == [ids[0], *ids[-19:]]


def test_only_text_that_no_person_wrote_is_marked_automatic():
    assert composed()["Auto-Submitted"] == "auto-replied"
    assert composed()["X-Auto-Response-Suppress"] == "OOF, AutoReply"
    assert composed(in_reply_to="")["Auto-Submitted"] == "auto-generated"
    assert not {"Auto-Submitted", "X-Auto-Response-Suppress"} & set(composed(automatic=False).keys())


def test_a_domain_goes_into_ascii_only_where_it_stays_the_same_domain():
    assert on_the_wire("taro@例え.example") == "taro@xn--r8jz45g.example"
    assert on_the_wire("jo@straße.example") == "jo@straße.example"


@pytest.mark.parametrize(
    "to", ["a@example.org\r\nBcc: b@example.org", "a@example.org,b@example.org", "a", ""]
)
def test_anything_but_one_address_is_refused(to):
    with pytest.raises(ValueError, match="address"):
        composed(to=to)


def test_composing_costs_less_than_the_email_package_needs_to_read_the_result():
    usual = command(subject="Re: ご注文について", text="ありがとうございます。\n" * 20)
    raw = compose(usual, [], NOW)

    def cpu(work):
        began = time.thread_time()
        for _ in range(50):
            work()
        return time.thread_time() - began

    assert cpu(lambda: compose(usual, [], NOW)) < cpu(lambda: parsed(raw).items()) / 2
