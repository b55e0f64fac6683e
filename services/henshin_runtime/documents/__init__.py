"""Reads and draws strangers' files. Each is opened in a child process, under limits of time and memory."""

import json
import os
import signal
import subprocess
import sys
from typing import NamedTuple

from henshin_runtime.documents.limits import MOST_BYTES, MOST_CHARACTERS, SECONDS, UNREAD_STATUS, Unread

__all__ = ["Document", "Unread", "preview", "read_document", "unwrap"]


class Document(NamedTuple):
    format: str = ""
    """By content: `pdf`, `word`, `excel`, `text`, `html`, `mail` or `image`."""
    text: str = ""
    unread: str = ""
    """Why some or all of it is not in `text`."""
    pages: int = 0
    """How many `preview` can draw."""
    scanned: tuple[int, ...] = ()
    """The pages, from 1, that are only a picture."""
    width: int = 0
    height: int = 0


def read_document(
    content: bytes, charset: str = "", *, seconds: float = SECONDS, characters: int = MOST_CHARACTERS
) -> Document:
    """Reads a file's text. Blocks, and never raises. `charset` is one that a text claims to have."""
    try:
        fields = json.loads(_in_child(content, seconds, "read", charset, str(characters)))
    except Unread as unread:
        return Document(unread=unread.cause)
    return Document(**fields | {"scanned": tuple(fields.get("scanned", ()))})


def preview(content: bytes, page: int = 1) -> bytes:
    """A picture, or a page of a PDF, drawn anew as a JPEG. Blocks, and raises `Unread`."""
    return _in_child(content, SECONDS, "draw", str(page))


def unwrap(content: bytes) -> bytes:
    """The MIME entity inside a winmail.dat or a signed smime.p7m. Blocks, and raises `Unread`."""
    return _in_child(content, SECONDS, "unwrap")


def _in_child(content: bytes, seconds: float, *job: str) -> bytes:
    if len(content) > MOST_BYTES:
        raise Unread("too_large")
    try:
        child = subprocess.run(
            [sys.executable, "-SPB", "-m", "henshin_runtime.documents.child", *job],
            input=content,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # None of the service's secrets.
            env={"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise Unread("too_slow") from None
    if child.returncode == UNREAD_STATUS:
        raise Unread(child.stdout.decode())
    if child.returncode:
        causes = {-signal.SIGXCPU: "too_slow", -signal.SIGABRT: "expands", -signal.SIGKILL: "expands"}
        raise Unread(causes.get(child.returncode, "damaged"))
    return child.stdout
