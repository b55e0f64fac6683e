"""The mails that every contender answers: half ask for an order, half for opening hours, in two languages."""

import base64
from typing import NamedTuple

# The sample playbook's order numbers have four digits, and every second mail has an order of its own.
MOST = 20_000

_TEXTS = (
    ("Where is my order?", "Hello,\n\nI ordered a teapot last week (order {}). When will it arrive?\n\nAlex"),
    ("Opening hours", "Hello,\n\nWhat are your opening hours? Are you open on Saturday?\n\nThanks,\nSam"),
    (
        "注文について",
        "お世話になっております。\n\n注文 {} はいつ届きますか。発送状況を教えてください。\n\n佐藤",
    ),
    ("営業時間について", "お世話になっております。\n\nお店の営業時間を教えてください。\n\n鈴木"),
)
UNUSUAL = "Our school plans an exhibition on ironware, and we would like to interview one of your makers."


class Letter(NamedTuple):
    sender: str
    order: str
    """The order that the reply must name, or nothing."""
    raw: bytes


def letter(number, *extra_headers, unusual=False):
    assert number < MOST
    sender, order = f"customer{number}@example.org", "" if number % 2 else f"A-{number // 2:04}"
    subject, text = _TEXTS[number % 4]
    if unusual:
        subject, text, order = "An exhibition", UNUSUAL, ""
    if not subject.isascii():
        subject = f"=?utf-8?b?{base64.b64encode(subject.encode()).decode()}?="
    lines = (
        f"From: Customer {number} <{sender}>",
        "To: support@example.com",
        f"Subject: {subject}",
        "Date: Mon, 4 Jan 2027 10:00:00 +0900",
        f"Message-ID: <{number}@example.org>",
        *extra_headers,
        "MIME-Version: 1.0",
        'Content-Type: text/plain; charset="utf-8"',
        "Content-Transfer-Encoding: 8bit",
        "",
        *text.format(order).splitlines(),
        "",
    )
    return Letter(sender, order, "\r\n".join(lines).encode())


def orders_csv():
    rows = (
        f"{one.order},C-1002,{one.sender},Cast iron teapot,12400,shipped,2027-01-08\n"
        for one in map(letter, range(0, MOST, 2))
    )
    return "order_id,customer_id,email,item,total,status,delivery_date\n" + "".join(rows)
