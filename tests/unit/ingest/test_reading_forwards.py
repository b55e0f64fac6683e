import pytest

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import read_mail
from tests.support.mails import multipart, part, raw

WORDS, ASKED = "Can you take this? He is difficult.", "When do you open?"
GMAIL = "---------- Forwarded message ---------\nFrom: {}\nDate: Mon, 5 Jan 2026\n"
GMAIL += "Subject: Hours\nTo: a@example.com\n\n"
FORWARDS = {
    "gmail": GMAIL.format("Tom Berg <tom@example.org>") + ASKED,
    "wrapped": GMAIL.format("Tom Berg <\ntom@example.org>") + ASKED,
    "outlook": "________________\nFrom: Tom Berg [mailto:tom@example.org]\nSent: Monday\n"
    f"Subject: Hours\n\n{ASKED}",
    "apple": "Begin forwarded message:\n\n> From: Tom Berg <tom@example.org>\n> Subject: Hours\n"
    f"> Date: 5 January\n> \n> {ASKED}",
    "japanese": "-----Original Message-----\n差出人: Tom Berg <tom@example.org>\n"
    f"送信日時: 2026年1月5日\n件名: Hours\n\n{ASKED}",
    "form": GMAIL.format("Tom Berg <noreply@example.net>\nReply-To: tom@example.org") + ASKED,
}


def read(data, address="support@example.com", **mailbox):
    return read_mail(data, Mailbox(address=address, **mailbox)).mail


def forward(text, sender="ann@example.com", **headers):
    return raw(f"{WORDS}\n\n{text}", **{"From": sender, "Subject": "FW: this man again"} | headers)


@pytest.mark.parametrize("client", [*FORWARDS, "attached"])
def test_a_colleagues_forward_is_answered_to_the_customer(client):
    inner = part(
        raw(ASKED, From="Tom Berg <tom@example.org>", Subject="Hours"), Content_Type="message/rfc822"
    )
    attached = multipart(part(WORDS), inner, From="ann@example.com", Subject="Fwd: Hours")
    mail = read(forward(FORWARDS[client]) if client in FORWARDS else attached)
    assert (mail.from_address, mail.reply_to, mail.text) == ("ann@example.com", "tom@example.org", ASKED)
    assert (mail.forward.name, mail.forward.subject, mail.forward.words) == ("Tom Berg", "Hours", WORDS)
    assert "forwarded" in mail.flags
    assert not mail.forward.authenticated


def test_a_forward_of_a_forward_finds_the_customer():
    mail = read(forward(GMAIL.format("Bo <bo@example.com>") + "Not mine.\n\n" + FORWARDS["gmail"]))
    assert (mail.reply_to, mail.text, mail.forward.words) == (
        "tom@example.org",
        ASKED,
        f"{WORDS}\n\nNot mine.",
    )


@pytest.mark.parametrize("writer", ["Tom Berg", "Shop <no-reply@example.net>"])
def test_without_the_customers_address_a_person_must_set_one(writer):
    mail = read(forward(GMAIL.format(writer) + ASKED))
    assert (mail.reply_to, mail.flags) == ("", ("forwarded", "no_reply_address"))


def test_a_listed_and_authenticated_colleague_is_known():
    data = forward(
        FORWARDS["gmail"], "ann@example.net", Authentication_Results="mx; dmarc=pass header.from=example.net"
    )
    assert read(data, colleagues=["example.net"], authserv_id="mx").forward.authenticated


def test_a_strangers_forward_cannot_name_the_recipient():
    assert read(forward(FORWARDS["gmail"], "eve@example.net")).reply_to == "eve@example.net"
    assert read(forward(FORWARDS["gmail"], "eve@gmail.com"), "shop@gmail.com").reply_to == "eve@gmail.com"


def test_a_colleagues_own_question_or_reply_is_theirs():
    assert read(forward("")).reply_to == "ann@example.com"
    assert read(forward(FORWARDS["outlook"], Subject="RE: Hours")).forward is None
