"""Reads the mails in .eml files, mbox files and folders of them, one at a time."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice, pairwise
from pathlib import Path

# Files are read as Latin-1, which keeps every byte and lets Python split at CR, LF and CRLF alike.
_BYTES = "latin-1"
_BOM = "\xef\xbb\xbf"
_FROM_LINE = re.compile(r"From (?! *:)")
_DATED = re.compile(r"From \S+ +\w{3},? .*\d\d:\d\d.*\d{4}")
_HEADER = re.compile(r">?[!-9;-~]+[ \t]*:|>From ")
_ESCAPED = re.compile(r"^>(>*From )")
_BOUNCE = re.compile(rb"(?im)^Return-Path: *<>")
_UTF_16_MBOX = tuple("\ufeffFrom ".encode(order) for order in ("utf-16-le", "utf-16-be"))


def mails_in(path: Path) -> Iterator[tuple[str, bytes | str]]:
    """Each mail's name with its bytes, or with why it cannot be had."""
    try:
        if not path.is_dir():
            yield from _mails_in_file(path)
            return
        files = sorted(filter(_holds_mail, path.rglob("*")))
        if not files:
            yield str(path), "the folder has no .eml or .mbox files"
        for file in files:
            yield from mails_in(file)
    except OSError as error:
        yield str(path), error.strerror or "cannot be read"


def _named_mbox(file: Path) -> bool:
    """Whether the name is an mbox's. Apple Mail exports `Name.mbox/mbox`."""
    return file.suffix.lower() == ".mbox" or file.name == "mbox"


def _holds_mail(file: Path) -> bool:
    """Whether it is a mail file, and not the `._` twin that macOS leaves beside a copy."""
    named = file.suffix.lower() == ".eml" or _named_mbox(file)
    return named and not file.name.startswith("._") and file.is_file()


def _mails_in_file(path: Path) -> Iterator[tuple[str, bytes | str]]:
    with path.open(encoding=_BYTES, newline="") as file:
        lines = dropwhile(lambda line: not line.removeprefix(_BOM).strip(), file)
        first = next(lines, "").removeprefix(_BOM)
        if first.encode(_BYTES).startswith(_UTF_16_MBOX):
            yield str(path), "the mbox was saved as UTF-16. Export it again, without an editor in between"
            return
        if not (first and (_FROM_LINE.match(first) or _named_mbox(path))):
            yield str(path), path.read_bytes()
            return
        mails = _split_mbox(chain([first], lines))
        start = list(islice(mails, 2))
        if path.suffix.lower() == ".eml" and (len(start) < 2 or _BOUNCE.search(start[0])):
            # Some programs begin a single saved mail with an mbox's line, and escape nothing.
            # A bounce can quote such a line with the mail that it returns.
            yield str(path), path.read_bytes()
            return
        for number, mail in enumerate(chain(start, mails), 1):
            yield f"{path}#{number}", mail


def _split_mbox(lines: Iterable[str]) -> Iterator[bytes]:
    mail: list[str] = []
    for line, following in pairwise(chain(lines, [""])):
        if not _starts_a_mail(line.removeprefix(_BOM), following):
            # An mbox escapes these lines. Left so, the mail would differ from its copy in the inbox.
            mail.append(_ESCAPED.sub(r"\1", line) if line[0] == ">" else line)
        elif mail:
            yield _joined(mail)
            mail = []
    if mail:
        yield _joined(mail)


def _starts_a_mail(line: str, following: str) -> bool:
    """Whether the line separates two mails. Not every program escapes a sentence that begins "From"."""
    return bool(_FROM_LINE.match(line) and (_HEADER.match(following) or _DATED.match(line[:1000])))


def _joined(lines: list[str]) -> bytes:
    """Joins a mail's lines, without the empty one at the end, which belongs to the mbox."""
    return "".join(lines if lines[-1].strip("\r\n") else lines[:-1]).encode(_BYTES)
