import re
import time
import tracemalloc
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import read_mail
from tests.support.mails import attachment, bounce, multipart, part, raw

MAILBOX = Mailbox(address="support@example.com")
HTML = "text/html; charset=utf-8"


def read(data):
    return read_mail(data, MAILBOX)


def nested(levels):
    inner = part("Deep")
    for level in range(levels - 1):
        inner = multipart(inner, boundary=f"n{level}x", wrap=part)
    return multipart(inner)


@pytest.mark.parametrize(
    ("build", "flags"),
    [
        (lambda: multipart(*[part("x")] * 500), ()),
        (lambda: multipart(*[part("x")] * 501), ("too_many_parts",)),
        (lambda: multipart(*[b"\n"] * 200_000), ("too_many_parts",)),
        (lambda: nested(30), ()),
        (lambda: nested(31), ("too_deep",)),
        (lambda: nested(400), ("too_deep",)),
        (lambda: raw(b"x" * (50 * 1024 * 1024)), ("too_large",)),
        (lambda: raw("x" * 50_000), ()),
        (lambda: raw("x" * 50_001), ("truncated",)),
        (lambda: raw("Yes\n" + "> old\n" * 20_000, Subject="Re: Order"), ()),
        (lambda: raw("<div>" * 20_001, Content_Type=HTML), ("truncated",)),
        (lambda: raw("<p " + "a=1 " * 10_000 + ">", Content_Type=HTML), ("truncated",)),
        (lambda: raw(f'<img src="data:image/png;base64,{"A" * 2_000_000}">Hi', Content_Type=HTML), ()),
        (lambda: raw(X_Padding="x" * 300_000), ("unreadable",)),
        (lambda: raw("No parts", Content_Type="multipart/mixed; boundary=b"), ("unreadable",)),
    ],
)
def test_a_mail_past_a_limit_is_flagged_and_keeps_its_sender(build, flags):
    mail = read(build()).mail
    assert (mail.flags, mail.reply_to, mail.subject != "") == (flags, "kim@example.org", True)


@pytest.mark.parametrize("data", [b"", b"%PDF-1.7\n\x00\xff", b" x\n\ny"])
def test_a_file_that_is_no_mail_is_flagged(data):
    assert read(data).mail.flags == ("unreadable",)


def test_the_largest_reading_leaves_room_on_the_bus_for_inherited_text():
    wide = "😀" * 2000
    mail = read(
        multipart(
            part(wide * 100),
            *(attachment(b"x", f"{number}{wide}") for number in range(499)),
            Subject=wide,
            From=f"{wide} <kim@example.org>",
            Cc=", ".join(f"{number}{'a' * 50}@{'b' * 150}.example" for number in range(300)),
            References=" ".join(f"<{number}{'r' * 490}>" for number in range(100)),
        )
    ).mail
    assert len(mail.attachments) == 499
    assert len(mail.model_dump_json().encode()) < 700_000


SHAPES = {
    "plain": lambda n: raw("Some words here.\n> quoted\nOn 1 May\nFrom: x\n" * 100 * n, Subject="Re: x"),
    "one line": lambda n: raw("a@" * 2000 * n, From="mailer-daemon@example.org"),
    "html": lambda n: raw('<p style="color:red">Some <b>words</b></p>' * 100 * n, Content_Type=HTML),
    "unclosed": lambda n: raw("".join(f"<p><b id={k}>x" for k in range(200 * n)), Content_Type=HTML),
    "parts": lambda n: multipart(*[attachment(b"x" * 20_000)] * 10 * n),
    "words": lambda n: raw(Subject=" ".join(["=?utf-8?q?a?="] * 100 * n)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_ten_times_the_mail_costs_about_ten_times_as_much(shape):
    def cost(data):
        times = []
        for _ in range(3):
            start = time.thread_time()
            read(data)
            times.append(time.thread_time() - start)
        tracemalloc.start()
        read(data)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return min(times), peak

    (seconds, memory), (more_seconds, more_memory) = cost(SHAPES[shape](1)), cost(SHAPES[shape](10))
    assert more_seconds < 30 * seconds
    assert more_memory < 20 * memory


SEEDS = [
    bounce("<x@example.com>"),
    multipart(
        part('<style>b{color:#fff}</style><p style="opacity:.5">a<b>b</b></p>', Content_Type=HTML),
        attachment(b"x", "=?utf-8?B?5rOo?="),
        Subject="=?utf-7?q?+2AA-?=",
        Reply_To='"A" <a@example.org>',
        References="<a@b> <c@d>",
    ),
]
SPLINTERS = st.binary(max_size=8) | st.sampled_from(
    [b"\r", b"\n", b"\n\n", b"=?", b'"', b"(", b"<", b"*=", b"\0"]
)


@st.composite
def damaged(draw):
    data = draw(st.sampled_from(SEEDS))
    for _ in range(draw(st.integers(1, 8))):
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(SPLINTERS) + data[at + draw(st.integers(0, 5)) :]
    return data


@given(damaged() | st.binary())
def test_any_bytes_give_a_mail_that_can_be_stored_and_answered_safely(data):
    with mock.patch("henshin_ingest.reading.log") as last_resort:
        mail = read(data).mail
    assert not last_resort.warning.called
    assert type(mail).model_validate_json(mail.model_dump_json()) == mail
    for value in (mail.reply_to, mail.message_id, mail.in_reply_to, *mail.references, *mail.others):
        assert not re.search(r"[\s\x00-\x1f]|=\?", value)
    assert "\n" not in mail.subject


def test_the_same_mail_by_another_route_is_the_same_case():
    data = multipart(part("One\nTwo"), part("a,b\n1,2", Content_Type="text/csv"), Message_ID=None)
    added = b"Bcc: x@example.com\nMessage-ID: <abc@mailpit>\nReturn-Path: <k@example.org>\nReceived: by x\n"
    routes = (
        data,
        (added + data).replace(b"\n", b"\r\n") + b"\r\n",
        b"From kim Mon\n" + data,
        b"\xef\xbb\xbf" + data,
    )
    assert len({read(one).case for one in routes}) == 1


def test_different_mails_are_different_cases_whatever_their_message_id():
    mails = [
        multipart(part("Hi"), attachment(b"1")),
        multipart(part("Hi"), attachment(b"2")),
        multipart(part("Ho"), attachment(b"1")),
        raw(Reply_To="a@example.org"),
        raw(Reply_To="b@example.org"),
        raw(Message_ID=None, Date="Mon, 6 Apr 2026 09:00:00 +0900"),
        raw(Message_ID=None, Date="Tue, 7 Apr 2026 09:00:00 +0900"),
    ]
    assert len({read(one).case for one in mails}) == len(mails)
