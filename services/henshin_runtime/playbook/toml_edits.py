"""Changes a TOML file's values, and leaves every comment where its author put it."""

import tomllib
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

import tomlkit


def with_values(text: str, values: Mapping[str, Any]) -> str:
    """The text, changed no more than it takes to hold these values."""
    document = tomlkit.parse(text)
    _update(document, tomllib.loads(text), values)
    return _with_comments_in_place(text, tomlkit.dumps(document))


def _update(table: MutableMapping[str, Any], old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        if old.get(key) == value:
            continue
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            _update(table[key], old[key], value)
        else:
            table[key] = value


def _with_comments_in_place(original: str, plain: str) -> str:
    """Puts comments back where they stood.

    tomlkit counts the comments above a table to the table before: it adds below them, and removes them.
    """
    old, new = original.splitlines(), plain.splitlines()
    lines: list[str] = []
    for change, old_start, old_end, start, end in SequenceMatcher(None, old, new, False).get_opcodes():
        if change == "insert":
            added, at = [line for line in new[start:end] if line.strip()], len(lines)
            while at and lines[at - 1].strip()[:1] in ("", "#"):
                at -= 1
            lines[at:at] = [f"\n{line}" if line.startswith("[") else line for line in added]
        elif change == "delete":
            lines += (line for line in old[old_start:old_end] if line.lstrip().startswith("#"))
        else:
            lines += new[start:end]
    text = "".join(f"{line}\n" for line in lines)
    # A line inside a long string can look like a comment.
    with suppress(tomllib.TOMLDecodeError):
        if plain != original and tomllib.loads(text) == tomllib.loads(plain):
            return text
    return plain
