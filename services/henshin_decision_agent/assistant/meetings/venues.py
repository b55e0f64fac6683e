"""Checks a meeting's venues, when a playbook is checked and when one is picked."""

import re
from collections.abc import Iterable

from henshin_contracts.playbook import Action, Venues
from henshin_runtime.errors import Refused
from henshin_runtime.sources.csv_tables import Row, column_name

MOST_VENUES = 100
_MOST_LETTERS = 40_000


def by_name(rows: Iterable[Row], source: Venues, action: Action) -> dict[str, Row]:
    """Checks the venues, and gives them by name. A model reads all, so their number and size are bounded."""

    def refused(problem: str) -> Refused:
        return Refused("bad_venues", f"{source.csv or source.url.partition('?')[0]}: {problem}")

    needed = [
        name for name, one in action.arguments.items() if one.required and name not in ("when", "venue")
    ]
    venues: dict[str, Row] = {}
    for row in rows:
        if not (name := " ".join(row[source.key].split())):
            raise refused(f"a row has no {column_name(source.key)}. Fill it in, or remove the row.")
        if venues.setdefault(name, row) != row:
            raise refused(f"two different rows are called {name}. Rename one.")
        if missing := [column for column in needed if not row.get(column)]:
            raise refused(f"{name} has no {missing[0]}, and the reply needs it.")
        if re.search(r"[\x00-\x08\x0e-\x1f]", "".join(row.values())):
            raise refused(f"the row of {name!r} holds a control character. Type it again.")
        if not re.fullmatch(r"(https?://\S{1,2900})?", row.get("picture", "")):
            raise refused(f"the picture of {name} must be an http(s) address, or empty.")
        if len(venues) > MOST_VENUES:
            raise refused(f"there are more than {MOST_VENUES} venues. Keep those that you would choose.")
    if not venues:
        raise refused("there is no venue. Add a row.")
    if sum(len(name) + len(cell) for row in venues.values() for name, cell in row.items()) > _MOST_LETTERS:
        raise refused(f"the venues have more than {_MOST_LETTERS:,} characters. Shorten their notes.")
    return venues
