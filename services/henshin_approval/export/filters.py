"""An export's filter as a person types it, in the console's form or on the command line, and as a link."""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import urlencode

from pydantic import ValidationError

from henshin_contracts.exports import ExportFilter
from henshin_contracts.transitions import STATES
from henshin_runtime.errors import Refused

_ADVICE = {
    "action": "Write its name as in playbook.toml.",
    "state": f"Write one of {', '.join(STATES)}, denied.",
    "language": "Write two letters, such as ja.",
    "from_month": "Write a month like 2026-11.",
    "to_month": "Write a month like 2026-11.",
    "mailbox": "Write its name as in playbook.toml, or main.",
    "format": "Write xlsx or csv.",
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
        raise Refused("bad_request", f"The {place[0]} is not valid. {_ADVICE[str(place[0])]}") from None
