"""Parses the MIME tree within limits, and gives the text that a reader would see and the attachments."""

import base64
import mimetypes
import re
from collections.abc import Iterator
from email.message import Message
from email.utils import collapse_rfc2231_value
from functools import cache
from itertools import islice
from typing import NamedTuple

from fast_mail_parser import MimeStructureError, ParseError, PyLazyMimePart, parse_email_tree

from henshin_ingest.reading.decoding import ENCODED_WORDS, clean, decode, decode_words, header_text
from henshin_ingest.reading.file_names import continued_name

MOST_BYTES = 50 * 1024 * 1024
MOST_PARTS = 500
MOST_LEVELS = 30
# Of one body, quoted history included.
MOST_CHARACTERS = 500_000

_SHOWN_PICTURE = re.compile(rb"cid:([^\s\"'>)]{1,300})")
_BOUNDARY = re.compile(rb'boundary="?([^\s";]{1,200})', re.I)
_DELIMITER = re.compile(rb"\n--(\S{1,200})")
# Characters that no mail client draws and that a model still reads. Flag emoji use up to seven.
_SMUGGLED = re.compile("[\U000e0000-\U000e007f]{8}")


class Unread(Exception):
    def __init__(self, flag: str) -> None:
        self.flag = flag


class Body(NamedTuple):
    text: str = ""
    flags: frozenset[str] = frozenset()


class File(NamedTuple):
    name: str
    content_type: str
    content: bytes
    charset: str = ""
    inline: bool = False
    """Set into the text, as a logo or a pasted screenshot is."""
    unread: str = ""

    @property
    def is_signature(self) -> bool:
        return self.content_type.endswith("-signature") and len(self.content) < 50_000


def parse(raw: bytes) -> PyLazyMimePart:
    """Parses the MIME tree. Raises `Unread` for a mail past the limits or without a usable structure."""
    if len(raw) > MOST_BYTES:
        raise Unread("too_large")
    if _far_too_many_parts(raw):
        raise Unread("too_many_parts")
    try:
        root = parse_email_tree(raw, mode="lazy")
    except MimeStructureError:
        raise Unread("too_deep") from None
    except ParseError:
        raise Unread("unreadable") from None
    level, parts = root.children, 0
    for _ in range(MOST_LEVELS):
        parts += len(level)
        level = [child for part in level for child in part.children]
    if level:
        raise Unread("too_deep")
    if parts > MOST_PARTS:
        raise Unread("too_many_parts")
    if root.content_type.startswith("multipart/") and not root.children:
        raise Unread("unreadable")
    return root


def _far_too_many_parts(raw: bytes) -> bool:
    """Spares the parser from building millions of parts only to have them counted."""
    plenty = 4 * MOST_PARTS
    if raw.count(b"\n--") <= plenty:
        return False
    boundaries = {found[1] for found in islice(_BOUNDARY.finditer(raw), plenty + 1)}
    delimiters = (line for line in _DELIMITER.finditer(raw) if line[1] in boundaries)
    return bool(boundaries) and next(islice(delimiters, plenty, None), None) is not None


def leaves(part: PyLazyMimePart) -> Iterator[PyLazyMimePart]:
    """The parts that have content. An attached mail is one leaf."""
    if part.is_message or not part.content_type.startswith("multipart/"):
        yield part
    else:
        for child in part.children:
            yield from leaves(child)


def content(part: PyLazyMimePart) -> bytes | None:
    """A part's decoded bytes, or None where the transfer encoding is broken."""
    try:
        return part.content
    except ParseError:
        return None


def header(part: PyLazyMimePart, name: str) -> str:
    return next((values[0] for key, values in part.headers.items() if key.lower() == name), "")


def _parameter(part: PyLazyMimePart, name: str) -> str:
    holder = Message()
    holder["content-type"] = header(part, "content-type")[:2000]
    return collapse_rfc2231_value(holder.get_param(name, "")).lower()


def _is_text(part: PyLazyMimePart, root: PyLazyMimePart) -> bool:
    return (
        part.content_type in ("text/plain", "text/html")
        and part.disposition != "attachment"
        and (not part.filename or part is next(leaves(root)))
    )


def body(root: PyLazyMimePart, part: PyLazyMimePart | None = None) -> Body:
    """Every inline text in order, and one of each set of alternatives."""
    part = part or root
    if _is_text(part, root):
        return _text(part, root)
    bodies = [] if part.is_message else [body(root, child) for child in part.children]
    if part.content_type == "multipart/alternative":
        # A plain twin would show the model what the HTML hides from a person.
        hiding = [one for one in bodies if "hidden_text" in one.flags]
        written = sorted((one for one in bodies if one.text), key=lambda one: "\ufffd" in one.text)
        return next(iter(hiding + written), Body())
    return joined(bodies)


def joined(bodies: list[Body]) -> Body:
    text = "\n\n".join(dict.fromkeys(one.text for one in bodies if one.text))
    flags = frozenset(flag for one in bodies for flag in one.flags)
    return Body(text[:MOST_CHARACTERS], flags | {"truncated"} if len(text) > MOST_CHARACTERS else flags)


def _text(part: PyLazyMimePart, root: PyLazyMimePart) -> Body:
    data = content(part)
    if data is None:
        return Body("\ufffd")
    text = decode(data, _parameter(part, "charset"))
    flags: set[str] = set()
    if part.content_type == "text/html":
        from henshin_ingest.reading.markup import visible_text

        text, flags = visible_text(text, sum(one.content_type == "text/html" for one in leaves(root)))
    if len(text) > MOST_CHARACTERS:
        text, flags = text[:MOST_CHARACTERS], flags | {"truncated"}
    if _SMUGGLED.search(text):
        flags.add("hidden_text")
    text = clean(text)
    if _parameter(part, "format") == "flowed":
        joint = "" if _parameter(part, "delsp") == "yes" else " "
        text = re.sub(r"(?m)^(?!>|-- $)(.+) \n(?=[^>\n])", rf"\1{joint}", text)
    return Body(text.strip(), frozenset(flags))


def files(root: PyLazyMimePart, raw: bytes, *, mended: bool = True) -> list[File]:
    """Lists the attachments.

    Without `mended`, names are as case ids have always had them: decoded piece by piece.
    """
    parts = list(leaves(root))
    names = [header_text(part.filename[:2000]) for part in parts]
    if any("\ufffd" in name for name in names):
        names = _rejoined_names(raw, names)

    @cache
    def shown() -> set[str]:
        """The ids of the pictures that the HTML shows."""
        pages = (content(part) or b"" for part in parts if part.content_type == "text/html")
        return {one.decode("latin-1") for page in pages for one in _SHOWN_PICTURE.findall(page)}

    found: list[File] = []
    for part, name in zip(parts, names, strict=True):
        if _is_text(part, root) or part.content_type.startswith("multipart/"):
            continue
        if mended:
            pieces = (continued_name(header(part, one)) for one in ("content-disposition", "content-type"))
            name = header_text(next(filter(None, pieces), "")[:2000]) or name
        kind = (
            part.content_type if re.fullmatch(r"[\w.+-]{1,30}/[\w.+-]{1,90}", part.content_type, re.A) else ""
        )
        name = re.split(r"[/\\]", name)[-1].strip(". ")
        name = name or f"attachment-{len(found) + 1}{mimetypes.guess_extension(kind) or ''}"
        name = name if len(name) <= 150 else f"{name[:130]}…{name[-19:]}"
        kind, charset = kind or "application/octet-stream", re.sub(r"[^\w-]", "", _parameter(part, "charset"))
        shown_as = header(part, "content-id").strip("<> ")
        inline = part.disposition == "inline" or bool(
            shown_as and (not part.disposition or shown_as in shown())
        )
        found.append(File(name, kind, content(part) or b"", charset[:40], inline))
    return found


def _rejoined_names(raw: bytes, names: list[str]) -> list[str]:
    """Reads the names again with each run of encoded words as one, since the parser decodes them singly."""

    def single(run: re.Match[str]) -> str:
        return f"=?utf-8?b?{base64.b64encode(decode_words(run[0]).encode()).decode()}?="

    mended = ENCODED_WORDS.sub(single, raw.decode("latin-1"), count=4 * MOST_PARTS).encode("latin-1")
    parts = list(leaves(parse_email_tree(mended, mode="lazy")))
    return [header_text(part.filename[:2000]) for part in parts] if len(parts) == len(names) else names
