"""Adds rows to a CSV file of the playbook and removes some, and leaves every other line as it was."""

import csv
import io
from collections.abc import Collection, Iterable
from functools import lru_cache

from henshin_runtime.sources.csv_tables import Row, column_name, header_of, parse_table

EXAMPLES = "examples.csv"
CASE_EXAMPLES = "case_examples.csv"
"""Examples taken from cases. It holds their ids and not their words, so that erasure reaches them."""

_FIRST_COLUMN = {EXAMPLES: "text", CASE_EXAMPLES: "case"}

Labelled = tuple[str, str]
"""An example's text on one line, or a case's id; and its action."""


@lru_cache(maxsize=8)
def labelled_rows(file: str, text: str) -> tuple[Labelled, ...]:
    rows = parse_table(text, (_FIRST_COLUMN[file], "action"), file).rows.values() if text.strip() else ()
    return tuple(row for row in dict.fromkeys(_labelled(file, row) for row in rows) if row[0])


def with_rows(file: str, text: str, added: Iterable[Labelled], removed: Collection[Labelled]) -> str:
    column = _FIRST_COLUMN[file]
    text = text if text.strip() else f"{column},action\n"
    separator, _, names = header_of(text, {column, "action"}, file)
    rows = parse_table(text, (column, "action"), file).rows
    lines = io.StringIO(text.removesuffix("\n") + "\n").readlines()
    starts = [*rows, len(lines) + 1]
    for (start, row), end in zip(rows.items(), starts[1:], strict=True):
        if _labelled(file, row) in removed:
            lines[start - 1 : end - 1] = [""] * (end - start)
    known = {_labelled(file, row) for row in rows.values()}
    new = io.StringIO()
    csv.writer(new, delimiter=separator, lineterminator="\n").writerows(
        [{column: first, "action": action}.get(name, "") for name in names]
        for first, action in added
        if (first, action) not in known
    )
    return "".join(lines) + new.getvalue()


def _labelled(file: str, row: Row) -> Labelled:
    return " ".join(row[_FIRST_COLUMN[file]].split()), column_name(row["action"])
