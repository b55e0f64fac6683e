"""Sets two states of the playbook's parts side by side, line by line."""

from difflib import SequenceMatcher
from typing import NamedTuple

from henshin_runtime.i18n import Translator
from henshin_runtime.playbook.editing import part_name
from henshin_runtime.playbook.parts import LISTS, Parts, action_of, differences, kind_of

_MOST_LINES = 300


class Difference(NamedTuple):
    title: str
    lines: list[tuple[str, str]]
    """Each is `same`, `added`, `removed` or `gap`, and its text."""


def title_of(part: str, _: Translator) -> str:
    owner = _("Knowledge") if kind_of(part) == "knowledge" else action_of(part)
    return " · ".join(filter(None, (owner, part_name(part, _))))


def compared(before: Parts, after: Parts, _: Translator) -> list[Difference]:
    found = []
    for part, text in differences(before, after).items():
        old, new = before.get(part, "").splitlines(), text.splitlines()
        lines = _rows(old, new) if kind_of(part) in LISTS else _lines(old, new)
        more = [("gap", "")] * (len(lines) > _MOST_LINES)
        found.append(Difference(title_of(part, _), lines[:_MOST_LINES] + more))
    return found


def _rows(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    both = set(old) & set(new)
    sides = (("removed", old), ("added", new))
    return [(how, line) for how, side in sides for line in side if line not in both]


def _lines(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    lines: list[tuple[str, str]] = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(2):
        lines += [("gap", "")] * bool(lines)
        for change, old_start, old_end, start, end in group:
            lines += (("same" if change == "equal" else "removed", line) for line in old[old_start:old_end])
            lines += (("added", line) for line in new[start:end] if change != "equal")
    return lines
