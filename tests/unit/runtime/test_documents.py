import io
from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from henshin_runtime.documents import Unread, preview, read_document
from henshin_runtime.documents.formats import read
from henshin_runtime.documents.wrappers import unwrapped
from tests.support import documents as make

TABLE = "<w:tbl><w:tr><w:tc><w:p><w:r><w:t>Order</w:t></w:r></w:p></w:tc><w:tc><w:p><w:r><w:t>A-</w:t></w:r>"
TABLE += (
    "<w:del><w:r><w:delText>9</w:delText></w:r></w:del><w:r><w:t>1002</w:t></w:r></w:p></w:tc></w:tr></w:tbl>"
)
JAPANESE = "注文番号,品名\nA-1002,南部鉄器の急須\n"
READABLE = {
    "pdf": (lambda: make.pdf("Order A-1002", "Page two"), "pdf", "Order A-1002\n\nPage two"),
    "docx": (lambda: make.docx("弁護士より", xml=TABLE), "word", "弁護士より\nOrder\tA-1002"),
    "doc": (
        lambda: make.old_word("Café \x13LINK x\x14A-1002\x15\r", "通知書"),
        "word",
        "Café A-1002\n通知書",
    ),
    "rtf": (lambda: rb"{\rtf1\ansi\ansicpg932 \'92\'8d\'95\'b6 A-1002}", "word", "注文 A-1002"),
    "xlsx": (
        lambda: make.xlsx([["A-1002", 3, 0.1 + 0.2, date(2026, 4, 1)]], [[], ["More"]]),
        "excel",
        "A-1002\t3\t0.3\t2026-04-01\nMore",
    ),
    **{
        charset: (lambda charset=charset: JAPANESE.encode(charset), "text", JAPANESE.strip())
        for charset in ("utf-8", "utf-8-sig", "utf-16", "cp932", "iso2022_jp")
    },
}


@pytest.mark.parametrize("name", READABLE)
def test_text_is_read_by_the_content(name):
    build, kind, text = READABLE[name]
    document = read(build(), "", 1000)
    assert (document.format, document.text.strip(), document.unread) == (kind, text, "")


UNREAD = {
    "locked pdf": (lambda: make.pdf("Secret", password=True), "password"),
    "locked office": (lambda: make.compound({"EncryptedPackage": b"x"}), "password"),
    "cut pdf": (lambda: make.pdf("Text")[:60], "damaged"),
    "cut docx": (lambda: make.docx("Text")[:-30], "damaged"),
    "many pages": (lambda: make.pdf(*["Page"] * 101), "too_many_pages"),
    "large": (lambda: b"a" * (25 * 1024 * 1024 + 1), "too_large"),
    "zip bomb": (lambda: make.zipped({"word/document.xml": bytes(101 * 1024 * 1024)}), "expands"),
    "archive": (lambda: make.zipped({"a.txt": "Hi"}), "unsupported"),
    "program": (lambda: b"MZ\x90\0\x03\0\0\0\x04\0\0\0\xff\xff\0\0" * 9, "unsupported"),
}


@pytest.mark.parametrize("name", UNREAD)
def test_a_file_that_is_not_read_has_its_cause(name):
    build, cause = UNREAD[name]
    document = read_document(build())
    assert (document.text, document.unread) == ("", cause)


def test_a_sheet_that_would_fill_the_memory_ends_only_the_child():
    workbook = make.openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = "far"
    workbook.save(out := io.BytesIO())
    assert read_document(out.getvalue()).unread == "expands"


def test_reading_stops_at_the_limits_of_time_and_length():
    assert read_document(make.pdf("Text"), seconds=0.001).unread == "too_slow"
    assert read_document(b"word " * 10, characters=9)[1:3] == ("word word", "too_long")


def test_a_scanned_page_is_named_and_the_rest_is_read():
    document = read_document(make.pdf("Cover", None))
    assert (document.text, document.unread, document.pages, document.scanned) == ("Cover", "scan", 2, (2,))


def test_a_preview_is_drawn_anew():
    page = Image.open(io.BytesIO(preview(make.pdf("One", None), 2)))
    assert (page.format, page.height, page.getpixel((500, 700))) == ("JPEG", 1600, (128, 128, 128))
    assert b"<script>" not in preview(make.image(40, 30, "GIF") + b"<script>alert(1)</script>")
    with pytest.raises(Unread):
        preview(b'<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>')


WINMAIL = make.winmail(make.attribute(0x9003, make.properties({0x1000: "Hello"})), files=[("a.txt", b"Hi")])


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(4, len(WINMAIL) - 1), st.integers(0, 255)), max_size=6))
def test_a_damaged_winmail_is_read_or_refused(changes):
    data = bytearray(WINMAIL)
    for at, value in changes:
        data[at] = value
    with suppress(Unread):
        assert len(unwrapped(bytes(data))) < 2000
