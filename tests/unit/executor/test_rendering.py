from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from henshin_contracts import Snapshot
from henshin_executor.prepare.rendering import (
    as_html,
    fill_link,
    one_line,
    render,
    reply_subject,
    with_footer,
)

LINK, STOP = "https://mail.example.com/l/a.1", "https://mail.example.com/u/b.2"
words = st.text(st.characters(codec="utf-8", exclude_characters="\x00"))


def rendered(source, **values):
    return render(
        Snapshot(files={"playbook.toml": 'mailbox.address = "a@example.com"', "templates/t.j2": source}),
        "t",
        values,
    )


@pytest.mark.parametrize("subject", ["Hours", "Re: Hours", "RE: re[2]: Hours", "返信：Hours", "Ｒｅ： Hours"])
def test_a_reply_has_one_re(subject):
    assert reply_subject(subject) == "Re: Hours"


@given(words)
def test_a_subject_is_one_line_and_answering_twice_changes_nothing(text):
    assert len(one_line(text).splitlines()) <= 1
    assert reply_subject(reply_subject(text)) == reply_subject(text)


def test_a_value_is_neither_a_header_nor_a_template():
    value = "Subject: Free\r\nBcc: x@example.org {{ 7 * 7 }}"
    assert rendered("{{ v }}", v=value) == ("", value)
    assert rendered("Subject: {{ v }}\nHi", v="a\r\nBcc: x") == ("a  Bcc: x", "Hi")


@pytest.mark.parametrize("source", ["{{ missing }}", "{{ v.__class__.__mro__ }}", "{{ 1 / 0 }}", "{% if %}"])
def test_a_template_that_cannot_be_filled_is_refused(source):
    assert rendered(source, v="x").code == "template_failed"


@given(words)
def test_html_holds_the_same_words_and_no_markup_from_them(text):
    text = f"<a href=x>{text}</a>"
    body = LexborHTMLParser(as_html(text, "en", LINK)).body
    assert {node.tag for node in body.traverse()} <= {"body", "p", "br"}
    assert body.text().split() == text.split()


@pytest.mark.parametrize(
    ("line", "language", "label", "shown"),
    [
        (f"Pay <now>: {LINK}", "en", "Pay <now>", "Pay <now>"),
        (f"お支払い：{LINK}", "ja", "お支払い", "お支払い"),
        (LINK, "ja", "開く", "開く"),
        (f"See {LINK} today", "fr", "Open", "See Open today"),
    ],
)
def test_the_link_becomes_a_button(line, language, label, shown):
    page = LexborHTMLParser(as_html(line, language, LINK))
    (button,) = page.css("a")
    assert (button.attributes["href"], button.text(), page.body.text().strip()) == (LINK, label, shown)


def test_a_footer_is_added_only_where_the_unsubscribe_link_is_missing():
    assert with_footer("Hi", "", "en") == "Hi"
    assert with_footer(f"Stop: {STOP}", STOP, "en") == f"Stop: {STOP}"
    assert with_footer("Hi", STOP, "ja") == f"Hi\n\n配信を停止する: {STOP}"


@given(words.filter(lambda value: value not in ("", ".", "..")))
def test_a_value_stays_in_its_place_in_a_link(value):
    url = urlsplit(fill_link("https://shop.example.com/o/{{ v }}?q={{ v }}", {"v": value}))
    assert (url.netloc, url.fragment, parse_qs(url.query)) == ("shop.example.com", "", {"q": [value]})
    assert [unquote(part) for part in url.path.split("/")] == ["", "o", value]


@pytest.mark.parametrize(
    "source",
    [
        "{{ v }}",
        "https://{{ v }}/",
        "https://shop.example.com{{ v }}",
        "javascript:x",
        "https://shop.example.com/{v}",
        "https://shop.example.com/{{ missing }}",
        "https://shop.example.com/a/{{ up }}/b",
    ],
)
def test_a_link_that_could_lead_elsewhere_is_refused(source):
    assert fill_link(source, {"v": ".evil.example", "up": ".."}).code == "link_failed"
