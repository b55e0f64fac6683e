from datetime import UTC, datetime

import pytest
from aiosmtplib.email import quote_address
from selectolax.lexbor import LexborHTMLParser

from henshin_executor.prepare.rendering import as_html, reply_subject
from henshin_executor.send.mime import compose, on_the_wire
from tests.support.commands import command


@pytest.mark.parametrize(
    ("subject", "reply"),
    [
        ("AW: Re: AW: Lamp", "Re: Lamp"),
        ("SV: VS: Antw: Odp: RES: R: Lamp", "Re: Lamp"),
        ("RE : Re(2): Re^3: Lamp", "Re: Lamp"),
        ("回复：答复: 回覆: 회신: 返信：Lamp", "Re: Lamp"),
        ("Ответ: ΑΠ: YNT: השב: Lamp", "Re: Lamp"),
        ("Re: [shop] AW: [shop] Re: Lamp", "Re: [shop] Lamp"),
        ("【至急】返品 Re: の件", "Re: 【至急】返品 Re: の件"),
        ("Refund: lamp", "Re: Refund: lamp"),
        ("Ref: 4471", "Re: Ref: 4471"),
        ("Fwd: Lamp", "Re: Fwd: Lamp"),
    ],
)
def test_reply_prefixes_do_not_pile_up(subject, reply):
    assert reply_subject(subject) == reply


def test_the_html_keeps_indents_columns_and_empty_lines():
    page = LexborHTMLParser(as_html("Hello.  Two things:\n  - a lid\n\nCup    2\nPot\t10\n\n\n\nBye", "en"))
    prose, table, end = page.css("p")
    assert prose.text() == "Hello.\xa0\xa0Two things:\n\xa0\xa0- a lid"
    assert table.text().replace("\xa0", "_") == "Cup____2\nPot_____10"
    assert "monospace" in table.attributes["style"]
    assert "style" not in prose.attributes
    assert len(end.css("br")) == 2


@pytest.mark.parametrize("local", ["hana..chan", "hana.", ".hana"])
def test_stray_dots_are_quoted_in_the_envelope_and_the_header(local):
    address, quoted = f"{local}@example.jp", f'"{local}"@example.jp'
    sent = compose(command(to=address, cc=(address,)), [], datetime(2026, 4, 1, tzinfo=UTC)).decode()
    assert f"\r\nTo: {quoted}\r\nCc: {quoted}\r\n" in sent
    assert quote_address(on_the_wire(address)) == f"<{quoted}>"
    assert on_the_wire(quoted) == quoted
    assert on_the_wire("hana.chan@example.jp") == "hana.chan@example.jp"
