"""Decodes bytes by the charset that the mail declares. Nothing is guessed."""

import re
from email.errors import HeaderParseError
from email.header import decode_header
from itertools import groupby

from fast_mail_parser import parse_email

# Labels in use that the WHATWG table lacks. It reads ASCII as Windows-1252, which never fails and so
# would hide a wrong label.
_LABELS = {
    "": "utf-8",
    "ascii": "utf-8",
    "us-ascii": "utf-8",
    "cp932": "windows-31j",
    "cp949": "euc-kr",
    "cp936": "gbk",
    "cp51932": "euc-jp",
    **dict.fromkeys(
        ("cp50220", "cp50221", "iso-2022-jp-1", "iso-2022-jp-2", "iso-2022-jp-ms"), "iso-2022-jp"
    ),
}
_WORD = re.compile(r"=\?([\w*.:-]{1,40})\?[bq]\?[!->@-~ ]*\?=", re.I | re.A)
ENCODED_WORDS = re.compile(rf"{_WORD.pattern}(?:\s*{_WORD.pattern})*", re.I | re.A)
# Joined ISO-2022-JP pieces leave one escape directly before another, which the decoder rejects.
_IDLE_ESCAPE = re.compile(rb"\x1b[($][@-J](?=\x1b)")
_GARBLED = re.compile("[\ufffd\x1b\x80-\x84\x86-\x9f]")
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff\U000e0000-\U000e007f]"
)


def decode(data: bytes, charset: str) -> str:
    label = re.sub(r"[^\w.:-]", "", charset.lower(), flags=re.A)
    label = _LABELS.get(label, label)
    if label == "iso-2022-jp":
        data = _IDLE_ESCAPE.sub(b"", data)
    return "".join(parse_email(f'Content-Type: text/plain; charset="{label}"\n\n'.encode() + data).text_plain)


def decode_words(run: str) -> str:
    """Decodes a run of encoded words.

    Neighbours in one charset are joined as bytes, since mailers split them inside a character.
    """
    pieces = []
    for charset, words in groupby(_WORD.finditer(run), lambda word: word[1].lower().partition("*")[0]):
        try:
            data = b"".join(part for word in words for part, _ in decode_header(word[0]))
        except HeaderParseError:
            data, charset = b"\xff", "utf-8"
        pieces.append(decode(data, charset))
    return "".join(pieces)


def header_text(value: str) -> str:
    return one_line(ENCODED_WORDS.sub(lambda run: decode_words(run[0]), value))


def clean(text: str) -> str:
    """Removes characters that a reader cannot see. What failed to decode stays, as U+FFFD."""
    return _INVISIBLE.sub("", _GARBLED.sub("\ufffd", "\n".join(text.splitlines())))


def one_line(text: str) -> str:
    return re.sub(r"[ \t\n]+", " ", clean(text)).strip()
