"""Which rows of a source a segment's rule selects."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime

from henshin_contracts import Refusal
from henshin_contracts.message import Scalar
from henshin_contracts.playbook import Comparison, Segment
from henshin_runtime.sources.csv_tables import Row

# A comma counts only between thousands: 6,80 could be either of two numbers.
_NUMBER = re.compile(r"[¥$€£]?\s*(-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?)\s*円?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年]\s*(\d\d?)[-/.月]\s*(\d\d?)(?:日|\b)")
_TRUTHS = {True: ("true", "yes", "y", "t", "1"), False: ("false", "no", "n", "f", "0")}


def select(segment: Segment, rows: Iterable[Row], key: str, now: datetime) -> list[Row] | Refusal:
    """Picks the rows that the segment's rule matches.

    `now` is in the mailbox's time zone. A cell that cannot be compared refuses the whole segment.
    """
    rules = {
        name: rule if isinstance(rule, Comparison) else Comparison(one_of=(rule,))
        for name, rule in segment.where.items()
    }
    selected, unseen, empty = [], list(rules), True
    for row in rows:
        unseen, empty = [name for name in unseen if name.strip().lower() not in row], False
        for name, rule in rules.items():
            try:
                if not _holds(rule, _plain(row.get(name.strip().lower(), "")), now):
                    break
            except ValueError as error:
                reason = f"In {segment.source}, the {name} of {row[key]} is not {error}."
                return Refusal(code="segment_invalid", reason=reason)
        else:
            selected.append(row)
    if unseen and not empty:
        return Refusal(code="segment_invalid", reason=f"{segment.source} has no column called {unseen[0]}.")
    return selected


def _holds(rule: Comparison, cell: str, now: datetime) -> bool:
    if rule.one_of is not None and not any(_equals(cell, value) for value in rule.one_of):
        return False
    if any(_equals(cell, value) for value in rule.none_of):
        return False
    if (rule.min, rule.max) != (None, None) and not (cell and _within(_number(cell), rule.min, rule.max)):
        return False
    days = (rule.min_days_ago, rule.max_days_ago)
    return days == (None, None) or (cell != "" and _within((now.date() - _date(cell, now)).days, *days))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _equals(cell: str, value: Scalar) -> bool:
    if isinstance(value, bool):
        return cell in _TRUTHS[value]
    if isinstance(value, str):
        return cell == _plain(value)
    return cell != "" and _number(cell) == value


def _within(value: float, least: float | None, most: float | None) -> bool:
    return (least is None or value >= least) and (most is None or value <= most)


def _number(cell: str) -> float:
    if match := _NUMBER.fullmatch(cell):
        return float(match[1].replace(",", ""))
    raise ValueError("a number like 6800 or 6,800.50")


def _date(cell: str, now: datetime) -> date:
    try:
        moment = datetime.fromisoformat(cell.upper())
        return (moment.astimezone(now.tzinfo) if moment.tzinfo else moment).date()
    except ValueError:
        match = _YEAR_FIRST.match(cell)
    try:
        return date(*map(int, match.groups())) if match else date.fromisoformat(cell)
    except ValueError:
        raise ValueError("a date with the year first, like 2027-01-31") from None
