"""Tells a file's format by its content, and reads its text. Runs in the child process."""

import re

from henshin_runtime.documents import Document
from henshin_runtime.documents.limits import MOST_PAGES, Unread

_IMAGE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0{4}|....ftypavif", re.S
)
_PDF = re.compile(rb"%PDF-\d")
_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body|meta|table|div|p)\b", re.I)
_HEADER_BLOCK = re.compile(rb"(?:\xef\xbb\xbf)?(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*)+\r?\n")
_BINARY = re.compile("[\x00-\x08\x0e-\x19]")
_CHARSETS = ["ascii", "utf_8", "utf_16", "utf_16_le", "cp932", "iso2022_jp", "euc_jp", "cp1252"]


def is_pdf(content: bytes) -> bool:
    return bool(_PDF.search(content, 0, 1024)) and not (_IMAGE.match(content) or content.startswith(b"PK"))


def read(content: bytes, charset: str, most_characters: int) -> Document:
    document = _read(content, charset)
    if len(document.text) > most_characters:
        return document._replace(text=document.text[:most_characters], unread="too_long")
    return document


def _read(content: bytes, charset: str) -> Document:
    if _IMAGE.match(content):
        from henshin_runtime.documents.pictures import opened_image

        image = opened_image(content)
        return Document("image", "", "picture", pages=1, scanned=(1,), width=image.width, height=image.height)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")):
        from henshin_runtime.documents.office import read_office

        return read_office(content)
    head = _HEADER_BLOCK.match(content[:100_000])
    if head and re.search(rb"(?im)^from:.*@", head[0]) and re.search(rb"(?im)^(?:subject|date):", head[0]):
        return Document("mail")
    if is_pdf(content):
        return _pdf(content)
    text = _text(content, charset)
    return Document("html" if _HTML.match(text) else "text", text)


def _text(content: bytes, charset: str) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=[*_CHARSETS, charset or "ascii"], threshold=0.5).best()
    if best is None or _BINARY.search(text := str(best)):
        raise Unread("unsupported")
    return text


def _pdf(content: bytes) -> Document:
    from henshin_runtime.documents.pictures import opened_pdf

    pdf = opened_pdf(content)
    if len(pdf) > MOST_PAGES:
        return Document("pdf", unread="too_many_pages", pages=MOST_PAGES)
    texts, scanned = [], []
    for number, page in enumerate(pdf, 1):
        # PDFium marks a hyphen at a line's end, which may well be part of an order number.
        texts.append(re.sub("[\x02\ufffe]", "-", page.get_textpage().get_text_bounded()).strip())
        if not texts[-1] and next(page.get_objects(), None) is not None:
            scanned.append(number)
        page.close()
    text = "\n\n".join(filter(None, texts))
    return Document("pdf", text, "scan" if scanned else "", len(pdf), tuple(scanned))
