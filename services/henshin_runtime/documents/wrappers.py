"""Opens Outlook's winmail.dat (TNEF) and signed S/MIME, and gives what they hold as a MIME entity.

The only TNEF library for Python is under the LGPL, so this reads [MS-OXTNEF] itself.
Signatures are not checked.
"""

import base64
import codecs
import mimetypes
import re
import struct
from collections.abc import Iterator
from hashlib import sha256
from urllib.parse import quote

from henshin_runtime.documents.limits import Unread

TNEF = b"\x78\x9f\x3e\x22"
_MOST_LEVELS = 5

# Attributes of the stream.
_SUBJECT, _BODY, _DATA, _TITLE = 0x8004, 0x800C, 0x800F, 0x8010
_NEXT_FILE, _PROPERTIES, _FILE_PROPERTIES, _CODE_PAGE = 0x9002, 0x9003, 0x9005, 0x9007
# MAPI properties.
_PLAIN, _RTF, _HTML, _HTML_CODE_PAGE, _PLAIN_SUBJECT = 0x1000, 0x1009, 0x1013, 0x3FDE, 0x0037
_OBJECT, _LONG_NAME, _DISPLAY_NAME, _CONTENT_ID = 0x3701, 0x3707, 0x3001, 0x3712
# MAPI types.
_NARROW, _WIDE, _SEVERAL = 0x1E, 0x1F, 0x1000
_COUNTED = (0x0D, _NARROW, _WIDE, 0x102)
_SIZES = dict.fromkeys((1, 2, 3, 4, 0x0A, 0x0B), 4) | dict.fromkeys((5, 6, 7, 0x14, 0x40), 8) | {0x48: 16}
_CODECS = {20127: "ascii", 20932: "euc_jp", 51932: "euc_jp", 28591: "cp1252", 28592: "iso8859_2"}
_CODECS |= {28605: "iso8859_15", 20866: "koi8_r"} | dict.fromkeys((50220, 50221, 50222), "iso2022_jp_ext")

Fields = dict[int, bytes | str]


def unwrapped(content: bytes) -> bytes:
    return _tnef(content, 0) if content.startswith(TNEF) else _signed(content)


def _signed(content: bytes) -> bytes:
    from asn1crypto.cms import ContentInfo

    info = ContentInfo.load(content)
    if info["content_type"].native in ("enveloped_data", "authenticated_enveloped_data", "encrypted_data"):
        raise Unread("encrypted")
    inner = info["content"]["encap_content_info"]["content"].native
    if not isinstance(inner, bytes):
        raise Unread("unsupported")
    return inner


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    @property
    def left(self) -> int:
        return len(self._data) - self._at

    def take(self, size: int) -> bytes:
        if size > self.left:
            raise Unread("damaged")
        self._at += size
        return self._data[self._at - size : self._at]

    def number(self, size: int = 4) -> int:
        return int.from_bytes(self.take(size), "little")

    def padded(self) -> bytes:
        size = self.number()
        return self.take(size + -size % 4)[:size]


def _codec(code_page: bytes | str, default: str) -> str:
    number = int.from_bytes(code_page[:4], "little") if isinstance(code_page, bytes) else 0
    try:
        return codecs.lookup(_CODECS.get(number, f"cp{number}")).name
    except LookupError:
        return default


def _properties(data: bytes, codec: str) -> Iterator[tuple[int, bytes | str]]:
    reader = _Reader(data)
    for _ in range(reader.number()):
        kind, name = reader.number(2), reader.number(2)
        if name >= 0x8000:
            reader.take(16)
            reader.padded() if reader.number() else reader.number()
        single = kind & ~_SEVERAL
        if single not in _COUNTED and single not in _SIZES:
            raise Unread("damaged")
        for _ in range(reader.number() if kind & _SEVERAL or single in _COUNTED else 1):
            value = reader.padded() if single in _COUNTED else reader.take(_SIZES[single])
            # Outlook numbers its named properties from 0x8000, as the stream does its attributes.
            if name < 0x8000:
                encoding = {_NARROW: codec, _WIDE: "utf-16-le"}.get(single)
                yield name, value.decode(encoding, "replace") if encoding else value


def _tnef(content: bytes, level: int) -> bytes:
    reader, codec = _Reader(content[6:]), "cp1252"
    message: Fields = {}
    files: list[Fields] = []
    # A line end may trail the last attribute.
    while reader.left >= 11:
        of_file, name, _, size = struct.unpack("<BHHI", reader.take(9))
        data = reader.take(size + 2)[:size]
        if name == _NEXT_FILE or (of_file == 2 and not files):
            files.append({})
        fields = files[-1] if of_file == 2 else message
        if name == _CODE_PAGE:
            codec = _codec(data, codec)
        elif name in (_PROPERTIES, _FILE_PROPERTIES):
            fields.update(_properties(data, codec))
        else:
            fields[name] = data
    parts = [_body(message, codec), *(_file(fields, codec, level) for fields in files)]
    boundary = sha256(content).hexdigest().encode()
    subject = base64.b64encode(_text(message, codec, _PLAIN_SUBJECT, _SUBJECT)[:200].encode())
    head = b'Subject: =?utf-8?b?%b?=\nContent-Type: multipart/mixed; boundary="%b"\n\n' % (subject, boundary)
    return head + b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts) + b"--%b--\n" % boundary


def _text(fields: Fields, codec: str, *names: int) -> str:
    value = next((fields[name] for name in names if fields.get(name)), "")
    return (value if isinstance(value, str) else value.decode(codec, "replace")).rstrip("\0")


def _body(message: Fields, codec: str) -> bytes:
    kind, text = "html", _text(message, _codec(message.get(_HTML_CODE_PAGE, ""), codec), _HTML)
    if not text:
        kind, text = "plain", _text(message, codec, _PLAIN, _BODY)
    if not text.strip() and _RTF in message:
        from compressed_rtf import decompress

        from henshin_runtime.documents.office import rtf_text

        text = rtf_text(decompress(message[_RTF]).rstrip(b"\0"), codec)
    return _part(f"Content-Type: text/{kind}; charset=utf-8", text.encode(errors="replace"))


def _file(fields: Fields, codec: str, level: int) -> bytes:
    name = _text(fields, codec, _LONG_NAME, _TITLE, _DISPLAY_NAME)[:300]
    data = fields.get(_DATA) or fields.get(_OBJECT, b"")
    data = data if isinstance(data, bytes) else data.encode()
    # An attached mail is a stream of its own, after the id of its interface.
    if data[16:20] == TNEF and level < _MOST_LEVELS:
        head = "Content-Type: message/rfc822\n" + _disposition(f"{name or 'mail'}.eml") + "\n\n"
        return head.encode() + _tnef(data[16:], level + 1)
    kind = mimetypes.guess_type(name)[0] or ""
    kind = kind if kind and not kind.startswith("message/") else "application/octet-stream"
    shown_as = re.sub(r"[^\w.@-]", "", _text(fields, codec, _CONTENT_ID), flags=re.A)[:200]
    inline = f"\nContent-ID: <{shown_as}>" if shown_as else ""
    return _part(f"Content-Type: {kind}\n{_disposition(name, inline=bool(inline))}{inline}", data)


def _disposition(name: str, *, inline: bool = False) -> str:
    written = quote(name, safe="", errors="replace")
    return f"Content-Disposition: {'inline' if inline else 'attachment'}; filename*=utf-8''{written}"


def _part(head: str, content: bytes) -> bytes:
    return f"{head}\nContent-Transfer-Encoding: base64\n\n".encode() + base64.encodebytes(content)
