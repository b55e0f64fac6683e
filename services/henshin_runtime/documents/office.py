"""Reads the text of Word, Excel, OpenDocument, RTF and Outlook files. Runs in the child process."""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from henshin_runtime.documents import Document
from henshin_runtime.documents.limits import MOST_UNPACKED_BYTES, Unread

_WORD_PART = re.compile(r"word/(document|header|footer|footnotes|endnotes)\d*\.xml")
_SPACING = {"tab": "\t", "br": "\n", "cr": "\n", "line-break": "\n", "s": " ", "noBreakHyphen": "-"}
_ENDINGS = {"p": "\n", "h": "\n", "tr": "\n"}
# Field codes, deleted text, tab stops, and a second copy of each text box.
_UNSHOWN = {"instrText", "del", "moveFrom", "pPr", "Fallback", "posOffset", "align", "tracked-changes"}


def read_office(content: bytes) -> Document:
    if content.startswith(b"{\\rtf"):
        return Document("word", rtf_text(content))
    return _zipped(content) if content.startswith(b"PK") else _compound(content)


def rtf_text(content: bytes, charset: str = "cp1252") -> str:
    from striprtf.striprtf import rtf_to_text

    return str(rtf_to_text(content.decode("latin-1"), charset, "replace"))  # type: ignore[no-untyped-call]


def _zipped(content: bytes) -> Document:
    archive = zipfile.ZipFile(io.BytesIO(content))
    names = archive.namelist()
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise Unread("password")
    if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
        raise Unread("expands")
    kind = archive.read("mimetype") if "mimetype" in names else b""
    if kind and b"encryption-data" in archive.read("META-INF/manifest.xml"):
        raise Unread("password")
    if kind.endswith(b".spreadsheet") or any(name.startswith("xl/workbook.") for name in names):
        return _workbook(content)
    parts = ["content.xml"] if kind.endswith(b".text") else sorted(filter(_WORD_PART.fullmatch, names))
    if not parts:
        raise Unread("unsupported")
    text = "\n".join("".join(_words(ElementTree.fromstring(archive.read(part)))) for part in parts).strip()
    pasted = any(name.startswith(("word/media/", "Pictures/")) for name in names)
    return Document("word", text, "scan" if pasted and not text else "")


def _words(element: ElementTree.Element) -> Iterator[str]:
    tag = element.tag.rpartition("}")[2]
    if tag in _UNSHOWN:
        return
    yield _SPACING.get(tag) or element.text or ""
    for child in element:
        if tag == "tr":
            yield " ".join("".join(_words(child)).split()) + "\t"
        else:
            yield from _words(child)
            yield child.tail or ""
    yield _ENDINGS.get(tag, "")


def _workbook(content: bytes) -> Document:
    from python_calamine import CalamineError, PasswordError

    from henshin_runtime.documents.workbooks import sheets

    try:
        lines = ["\t".join(row).rstrip() for rows in sheets(content) for row in rows if any(row)]
    except PasswordError:
        raise Unread("password") from None
    except CalamineError as error:
        raise Unread("expands" if "limit" in str(error) else "damaged") from None
    return Document("excel", "\n".join(lines))


def _compound(content: bytes) -> Document:
    """Reads Office before 2007, Outlook's .msg, and the wrapper of any Office file with a password."""
    from olefile import OleFileIO

    file = OleFileIO(io.BytesIO(content))
    if file.exists("EncryptedPackage"):
        raise Unread("password")
    if file.exists("Workbook") or file.exists("Book"):
        return _workbook(content)
    if file.exists("WordDocument"):
        return Document("word", _old_word(file))
    # The subject, the sender's address and the body.
    streams = [f"__substg1.0_{tag}001F" for tag in ("0037", "0C1F", "1000")]
    if not file.exists(streams[-1]):
        raise Unread("unsupported")
    texts = (
        file.openstream(one).read().decode("utf-16-le", "replace") for one in streams if file.exists(one)
    )
    return Document("text", "\n".join(texts))


def _old_word(file: Any) -> str:
    """Follows the piece table, as [MS-DOC] 2.4.1 describes."""
    main = file.openstream("WordDocument").read()
    version, flags = struct.unpack_from("<H6xH", main, 2)
    if flags & 0x100:
        raise Unread("password")
    if version < 0xC0:
        raise Unread("unsupported")
    table = file.openstream("1Table" if flags & 0x200 else "0Table").read()
    (at,) = struct.unpack_from("<I", main, 0x1A2)
    while table[at] == 1:
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
    starts = struct.unpack_from(f"<{count + 1}I", table, at + 5)
    pieces = []
    for index in range(count):
        (place,) = struct.unpack_from("<I", table, at + 5 + 4 * (count + 1) + 8 * index + 2)
        length, narrow = starts[index + 1] - starts[index], place & 0x40000000
        start, size = ((place ^ narrow) // 2, length) if narrow else (place, 2 * length)
        pieces.append(main[start : start + size].decode("cp1252" if narrow else "utf-16-le", "replace"))
    without_field_codes = re.sub("\x13[^\x13-\x15]*", "", "".join(pieces))
    return without_field_codes.translate({0x07: "\t", 0x0D: "\n", 0x14: "", 0x15: "", 0x1E: "-"})
