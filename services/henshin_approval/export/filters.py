"""Reads an export's filter as a person types it, and writes one as a link."""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import urlencode

from pydantic import ValidationError

from henshin_contracts.exports import ExportFilter
from henshin_contracts.transitions import STATES
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason

_ADVICE = {
    "action": stored_reason("The action is not valid. Write its name as in playbook.toml."),
    "state": stored_reason(
        "The state is not valid. Write one of {states}, denied.", states=", ".join(STATES)
    ),
    "language": stored_reason("The language is not valid. Write two letters, such as ja."),
    "from_month": stored_reason("The {name} is not valid. Write a month like 2026-11.", name="from_month"),
    "to_month": stored_reason("The {name} is not valid. Write a month like 2026-11.", name="to_month"),
    "mailbox": stored_reason("The mailbox is not valid. Write its name as in playbook.toml, or main."),
    "format": stored_reason("The format is not valid. Write xlsx or csv."),
}


def export_url(console_url: str, wanted: ExportFilter) -> str:
    return f"{console_url}/export?{urlencode(wanted.model_dump(exclude_none=True))}"


def read_filter(typed: Iterable[tuple[str, str]]) -> ExportFilter:
    """A misspelt or repeated name is refused, since ignoring it would export other cases than were meant."""
    given: dict[str, str] = {}
    for name, written in typed:
        if name not in _ADVICE or name in given:
            raise Refused("bad_request", f"An export takes each of these once: {', '.join(_ADVICE)}.")
        value = unicodedata.normalize("NFKC", written).strip().lower()
        month = re.fullmatch(r"(\d{4})[-/.年](\d{1,2})月?", value)
        given[name] = f"{month[1]}-{month[2]:0>2}" if month else value
    try:
        return ExportFilter.model_validate({name: value for name, value in given.items() if value})
    except ValidationError as error:
        place = error.errors()[0]["loc"]
        if not place:
            raise Refused("bad_request", "The first month is later than the last. Swap them.") from None
        raise Refused("bad_request", _ADVICE[str(place[0])]) from None
