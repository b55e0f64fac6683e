"""Reads files of `text,action`: a playbook's examples, and what `henshin eval` measures against."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import NamedTuple

from henshin_contracts import ESCALATE, NO_REPLY
from henshin_runtime.errors import Misconfigured
from henshin_runtime.sources.csv_tables import column_name, parse_table


class Example(NamedTuple):
    line: int
    text: str
    action: str
    subject: str
    sender: str


def examples_in(text: str, file: str) -> list[Example]:
    if not text.strip():
        return []
    examples = []
    for line, row in parse_table(text, ("text", "action"), file).rows.items():
        action = column_name(row["action"])
        example = Example(line, row["text"], action, row.get("subject", ""), row.get("from", "").lower())
        if not example.action or not (example.text or example.subject):
            raise Misconfigured(f"{file}:{line}: this row has no {'text' if example.action else 'action'}.")
        examples.append(example)
    return examples


def suggestion(name: str, known: Collection[str]) -> str:
    close = get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(sorted(known)[:12])}."


def unknown_actions(examples: Iterable[Example], menu: Collection[str], file: str) -> list[str]:
    """One fault for each name, at the line where it first stands."""
    known = {*menu, ESCALATE, NO_REPLY}
    lines: dict[str, int] = {}
    for example in examples:
        lines.setdefault(example.action, example.line)
    return [
        f"{file}:{line}: {action} is not an action that can answer a mail. {suggestion(action, known)}"
        for action, line in lines.items()
        if action not in known
    ]
