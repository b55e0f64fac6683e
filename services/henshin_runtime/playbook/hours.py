"""Works out opening hours, with time zone, public holidays and the team's closures."""

from collections.abc import Container, Iterator
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import get_args
from zoneinfo import ZoneInfo

from henshin_contracts.playbook import Day, Hours
from henshin_runtime.errors import Misconfigured

_DAYS = get_args(Day)


@cache
def public_holidays(country: str) -> Container[date]:
    if not country:
        return ()
    import holidays

    code, _, region = country.upper().partition("-")
    try:
        return holidays.country_holidays(code, subdiv=region or None)
    except NotImplementedError:
        raise Misconfigured(
            f"No public holidays are known for {country!r}. Write a code like JP or US-CA."
        ) from None


def open_spans(hours: Hours, default_zone: str, start: datetime) -> Iterator[tuple[datetime, datetime]]:
    """The open stretches from `start` on, in UTC, without end."""
    zone = ZoneInfo(hours.timezone or default_zone)
    day = start.astimezone(zone).date()
    while True:
        closed = day in hours.closures or day in public_holidays(hours.holidays)
        if _DAYS[day.weekday()] in hours.days and not closed:
            opens, closes = (
                datetime.combine(day, t, zone).astimezone(UTC) for t in (hours.opens, hours.closes)
            )
            # Hours that a clock change skips can close before they open.
            if closes > max(opens, start):
                yield max(opens, start), closes
        day += timedelta(days=1)


def next_open(hours: Hours | None, default_zone: str, start: datetime) -> datetime:
    """The next time that it is open: `start` itself while open."""
    return next(open_spans(hours, default_zone, start))[0] if hours else start


def after_open_time(hours: Hours | None, default_zone: str, start: datetime, length: timedelta) -> datetime:
    """When `length` of open time has passed."""
    if hours:
        for start, closes in open_spans(hours, default_zone, start):  # noqa: B020
            if start + length <= closes:
                break
            length -= closes - start
    return start + length
