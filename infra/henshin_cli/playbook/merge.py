"""Joins two people's changes to one file: the folder's, and those on the bus."""

import re
import tomllib
from difflib import SequenceMatcher
from typing import Any

from henshin_runtime.playbook.example_rows import labelled_rows, with_rows
from henshin_runtime.playbook.toml_edits import with_values

OURS, BETWEEN, THEIRS = "<<<<<<< folder", "=======", ">>>>>>> console"


class _Conflict(Exception):
    pass


def merged_lines(base: str, ours: str, theirs: str) -> str:
    """Where both changed the same lines, both wordings are kept, between marks as git writes them."""
    old, *sides = (
        (text.removesuffix("\n") + "\n").splitlines(keepends=True) if text else []
        for text in (base, ours, theirs)
    )
    kept = [
        {a + step: b + step for a, b, size in blocks for step in range(size)} | {len(old): len(side)}
        for side in sides
        for blocks in [SequenceMatcher(None, old, side, autojunk=False).get_matching_blocks()]
    ]
    lines: list[str] = []
    start, our_start, their_start = 0, 0, 0
    # Each stretch ends at a line that neither side touched.
    for end in sorted(kept[0].keys() & kept[1].keys()):
        before = old[start:end]
        mine, other = sides[0][our_start : kept[0][end]], sides[1][their_start : kept[1][end]]
        lines += _merged_stretch(before, mine, other) + old[end : end + 1]
        start, our_start, their_start = end + 1, kept[0][end] + 1, kept[1][end] + 1
    return "".join(lines)


def _merged_stretch(base: list[str], ours: list[str], theirs: list[str]) -> list[str]:
    if ours == base:
        return theirs
    if theirs in (base, ours):
        return ours
    return [f"{OURS}\n", *ours, f"{BETWEEN}\n", *theirs, f"{THEIRS}\n"]


def merged_rows(file: str, base: str, ours: str, theirs: str) -> str:
    """Merges files of examples. Rows have no order, so there is no conflict."""
    before, after = set(labelled_rows(file, base)), labelled_rows(file, theirs)
    return with_rows(file, ours, (row for row in after if row not in before), before - set(after))


def merged_toml(base: str, ours: str, theirs: str) -> str:
    """Merges key by key into our text, so that its comments and layout stay."""
    if ours == base and _comments(ours) <= _comments(theirs):
        return theirs
    try:
        return with_values(ours, _merged_table(*map(tomllib.loads, (base, ours, theirs))))
    except _Conflict:
        return merged_lines(base, ours, theirs)


def _comments(text: str) -> set[str]:
    return set(re.findall(r"(?:^|(?<=\s))#.*", text))


def _merged_table(base: dict[str, Any], ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    merged = dict(ours)
    for key in {**base, **theirs}:
        old, mine, other = base.get(key), ours.get(key), theirs.get(key)
        if other in (old, mine):
            continue
        if isinstance(mine, dict) and isinstance(other, dict):
            merged[key] = _merged_table(old or {}, mine, other)
        elif mine == old:
            merged[key] = other
        else:
            raise _Conflict
    return {key: value for key, value in merged.items() if value is not None}
