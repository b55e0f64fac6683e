"""Reads a mail's headers. It gives only addresses and Message-IDs that are safe to put in a header."""

import re
from email.parser import HeaderParser
from email.utils import getaddresses
from typing import NamedTuple

from henshin_ingest.reading.decoding import header_text

_MOST_BYTES = 256 * 1024
_LONGEST_VALUE = 20_000
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?(?:[ \t]*+[\r\n])*+(?:From (?! *:)[^\n]*\n)?")
_ODD_LINE_END = re.compile(rb"(?:\xef\xbb\xbf)?+\s*+[^\r\n]++\r(?:(\r\n)|(?!\n))")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_ADDRESS = re.compile(r'[^\s@<>()\[\],;:\\"\ufffd]{1,64}@[\w-]+(?:\.[\w-]+)*')
_ADDRESS_AS_NAME = re.compile(r'(^|,)([^",<>()@]*@[^",<>()]*)<')
_MESSAGE_ID = re.compile(r"<([!-;=?-~]{1,500})>")


class Person(NamedTuple):
    name: str = ""
    address: str = ""


def without_preamble(raw: bytes) -> bytes:
    """Undoes what saving to a file does: a byte order mark, an mbox line, and line ends of CR or CRCRLF."""
    if odd := _ODD_LINE_END.match(raw):
        raw = (
            raw.replace(b"\r\r\n", b"\r\n") if odd[1] else raw.replace(b"\r\n", b"\r").replace(b"\r", b"\r\n")
        )
    preamble = _PREAMBLE.match(raw)
    return raw[preamble.end() :] if preamble else raw


def safe_address(text: str) -> str:
    # Old Japanese carrier addresses, with stray dots, arrive both quoted and bare.
    address = re.sub(r'^"([^"]*)"@', r"\1@", text.strip()).lower()
    # A mail library would decode `=?...?=` into any characters at all.
    safe = len(address) <= 254 and address.isprintable() and "=?" not in address
    return address if safe and _ADDRESS.fullmatch(address) else ""


def people_in(value: str) -> list[Person]:
    """Reads a list of addresses.

    Names are decoded after the split, so an encoded name cannot pose as an address.
    """
    try:
        pairs = getaddresses([_ADDRESS_AS_NAME.sub(r'\1"\2" <', value)])
    except RecursionError:
        return []
    found = (Person(header_text(shown)[:200], safe_address(address)) for shown, address in pairs)
    return [person for person in found if person.address]


class Headers:
    def __init__(self, raw: bytes) -> None:
        end = _BLANK_LINE.search(raw, 0, _MOST_BYTES)
        self.size = end.end() if end else min(len(raw), _MOST_BYTES)
        self.whole = bool(end) or len(raw) <= _MOST_BYTES
        head = re.sub(r"(?m)^([\w-]+)[ \t]+:", r"\1:", raw[: self.size].decode(errors="replace"))
        self._values: dict[str, list[str]] = {}
        for name, value in HeaderParser().parsestr(head).raw_items():
            unfolded = re.sub(r"[\r\n]", "", value[:_LONGEST_VALUE]).strip()
            self._values.setdefault(name.lower(), []).append(unfolded)
        self.subject = header_text(self["subject"])[:1000]

    def __getitem__(self, name: str) -> str:
        """The first value, undecoded, or an empty string."""
        return next(iter(self.all(name)), "")

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def has(self, *names: str) -> bool:
        return any(name in self._values for name in names)

    def keyword(self, name: str) -> str:
        return re.split(r"[\s;(]", self[name].lower(), maxsplit=1)[0]

    def people(self, *names: str) -> list[Person]:
        return [person for name in names for person in people_in(self[name])]

    def message_ids(self, name: str) -> list[str]:
        value = self[name]
        ids = _MESSAGE_ID.findall(value) or _MESSAGE_ID.findall(f"<{value}>" if "@" in value else "")
        return [f"<{one}>" for one in ids if "=?" not in one]

    @property
    def message_id(self) -> str:
        found = next(iter(self.message_ids("message-id")), "")
        # Mailpit makes one up for a mail that has none. The sender has never seen it.
        return "" if found.endswith("@mailpit>") else found
