"""Finds the mail in exported files and folders: mbox, .eml, Maildir and Thunderbird's folders."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from henshin_cli.mail_files import mails_in
from henshin_runtime.errors import Refused

_UNWANTED = re.compile(
    r"(?:.*\.)?(?:drafts?|junk(?: e-?mail)?|spam|下書き|迷惑メール)(?:\.mbox|\.sbd)?", re.I
)
_PACKED = (".zip", ".gz", ".tgz", ".pst", ".ost", ".olm", ".msg")


def exported_mails(paths: Sequence[Path]) -> Iterator[tuple[str, bytes | str]]:
    """Each mail's name with its bytes, or with why it cannot be had."""
    for path in paths:
        if not path.exists():
            raise Refused("no_such_file", f"There is no file or folder {path}.")
        if path.suffix.lower() in _PACKED and path.is_file():
            raise Refused("packed", f"{path} is not read as it is. Unpack it, or export it as mbox or .eml.")
    for path in paths:
        inside = (file for file in sorted(path.rglob("*")) if _holds_mail(file, path))
        for file in inside if path.is_dir() else [path]:
            yield from mails_in(file)


def _holds_mail(file: Path, folder: Path) -> bool:
    if file.name.startswith(".") or not file.is_file():
        return False
    if any(map(_UNWANTED.fullmatch, file.relative_to(folder).parts)):
        return False
    if file.suffix.lower() in (".eml", ".mbox") or file.parent.name in ("cur", "new"):
        return True
    try:
        with file.open("rb") as handle:
            return handle.read(5) == b"From "
    except OSError:
        # `mails_in` will say why it cannot be read.
        return True
