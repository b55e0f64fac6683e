"""Reads the busy times of an iCalendar file, in a process of its own with limits of time and memory.

A recurrence rule of one line can take hours to expand, inside a library call that cannot be interrupted.
"""

import json
import re
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import recurring_ical_events
from icalendar import Calendar

Span = tuple[datetime, datetime]

_MEMORY = 1 << 30
_MOST_OCCURRENCES = 20_000
_TIMING = ("DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE", "RECURRENCE-ID")
# All-day and floating times have no zone, so the library cannot place them at the edge of a period.
_MARGIN = timedelta(days=2)


class BadCalendar(Exception):
    """A fault in a calendar. Its text ends the sentence "The calendar ..."."""


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value is not None else []


def _check(event: Any, number: int) -> None:
    """Refuses an event whose time is unclear: skipping it would make a busy time look free."""
    where = f"in event {number} (UID {str(event.get('UID', 'missing'))[:80]})"
    broken = [name or "line" for name, _ in event.errors if name is None or name in _TIMING]
    if broken or "DTSTART" not in event:
        raise BadCalendar(f"has no readable {broken[0] if broken else 'DTSTART'} {where}. Correct it")
    for value in (one for name in _TIMING for one in _listed(event.get(name))):
        zone = getattr(value, "params", {}).get("TZID")
        moments = (getattr(one, "dt", None) for one in getattr(value, "dts", [value]))
        if zone and any(isinstance(one, datetime) and one.tzinfo is None for one in moments):
            raise BadCalendar(f"has the unknown time zone {zone[:80]} {where}. Write one like Asia/Tokyo")


def _calendars(data: bytes) -> list[Any]:
    data = data.removeprefix(b"\xef\xbb\xbf").strip()
    if not data[:15].upper().startswith(b"BEGIN:VCALENDAR"):
        raise BadCalendar("does not start with BEGIN:VCALENDAR. Export it as an .ics file in UTF-8")
    if not data[-13:].upper().endswith(b"END:VCALENDAR"):
        raise BadCalendar("does not end with END:VCALENDAR, so it may be cut short. Export it again")
    unfolded = re.sub(rb"\n[ \t]", b"", b"\n".join(filter(None, data.splitlines())))
    lines = [line.rstrip() for line in unfolded.splitlines()]
    calendars = Calendar.from_ical(b"\r\n".join(lines), multiple=True)
    if sum(len(one.walk("VEVENT")) for one in calendars) < sum(
        one.upper() == b"BEGIN:VEVENT" for one in lines
    ):
        raise BadCalendar("has a BEGIN line without its END. Export it again")
    return calendars


def _blocks(event: Any) -> bool:
    status, transparency = (str(event.get(name, "")).strip().upper() for name in ("STATUS", "TRANSP"))
    return status != "CANCELLED" and transparency != "TRANSPARENT"


def busy_times(data: bytes, start: datetime, end: datetime, zone: ZoneInfo) -> list[Span]:
    """The busy stretches, in UTC and in order. Dates and times without a zone are in `zone`."""

    def placed(moment: date) -> datetime:
        moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)

    def spans(calendar: Any) -> Iterator[Span]:
        for number, event in enumerate(calendar.walk("VEVENT"), 1):
            _check(event, number)
        for event in recurring_ical_events.of(calendar).between(start - _MARGIN, end + _MARGIN):
            if _blocks(event):
                first, last = event["DTSTART"].dt, event["DTEND"].dt
                # Some programs end an all-day event on the day that it starts.
                whole_day = first == last and not isinstance(first, datetime)
                yield placed(first), placed(last + timedelta(days=whole_day))
        for summary in calendar.walk("VFREEBUSY"):
            for period in _listed(summary.get("FREEBUSY")):
                if period.params.get("FBTYPE", "BUSY").upper() != "FREE":
                    yield placed(period.start), placed(period.end)

    try:
        found = {span for calendar in _calendars(data) for span in spans(calendar)}
    except (BadCalendar, MemoryError):
        raise
    except Exception as error:
        # The libraries raise many kinds, and their messages quote the calendar's private lines.
        raise BadCalendar(f"is not valid iCalendar ({type(error).__name__}). Export it again") from None
    busy = sorted((first, last) for first, last in found if first < last and first < end and last > start)
    if len(busy) > _MOST_OCCURRENCES:
        raise BadCalendar(f"has more than {_MOST_OCCURRENCES:,} events in the period. Check its RRULE lines")
    return busy


def _main(start: str, end: str, zone: str, seconds: str) -> None:
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: int(seconds), resource.RLIMIT_AS: _MEMORY}
    for kind, limit in limits.items():
        # macOS has no limit on address space.
        with suppress(ValueError):
            resource.setrlimit(kind, (limit, limit))
    period = datetime.fromisoformat(start), datetime.fromisoformat(end)
    try:
        print(json.dumps(busy_times(sys.stdin.buffer.read(), *period, ZoneInfo(zone)), default=str))
    except BadCalendar as fault:
        print(json.dumps(str(fault)))


if __name__ == "__main__":
    _main(*sys.argv[1:])
