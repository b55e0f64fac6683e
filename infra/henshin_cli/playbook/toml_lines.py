"""Finds the line of a key in a TOML file, which tomllib does not keep."""

import re
from collections.abc import Sequence

_PART = r"""[\w-]+|"[^"]*"|'[^']*'"""
_KEY = rf"(?:{_PART})(?:\s*\.\s*(?:{_PART}))*"
_LINE = re.compile(rf"\s*(?:\[+\s*(?P<table>{_KEY})\s*\]|(?P<key>{_KEY})\s*=)")


def line_of(text: str, path: Sequence[str]) -> int:
    """The first line that sets most of `path`: its own, or else its table's."""
    table: list[str] = []
    best, longest = 1, 0
    for number, line in enumerate(text.split("\n"), 1):
        if found := _LINE.match(line):
            parts = [part.strip("\"'") for part in re.findall(_PART, found["table"] or found["key"])]
            table, here = (parts, parts) if found["table"] else (table, table + parts)
            shared = min(len(here), len(path))
            if shared > longest and here[:shared] == list(path[:shared]):
                best, longest = number, shared
    return best
