"""Reads the time that a person types for a snooze, and counts business days."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from henshin_contracts import Playbook
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.playbook.hours import open_spans

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_LENGTH = re.compile(r"(?:in |\+)?(\d{1,5}) ?(m|mins?|minutes?|h|hours?|d|days?|w|weeks?)")
_DATE = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?(?:[ t]?(\d\d?)(:\d\d.*))?")


def read_time(text: str, playbook: Playbook, now: datetime) -> datetime:
    """A time without a zone is the mailbox's, and a day without a time begins when the team does."""
    typed = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    zone = ZoneInfo(playbook.mailbox.timezone)
    opens = playbook.hours.opens if playbook.hours else time(9)
    if typed == "now":
        return now
    if typed == "tomorrow":
        return datetime.combine(now.astimezone(zone).date() + timedelta(days=1), opens, zone)
    if length := _LENGTH.fullmatch(typed):
        return now + timedelta(**{_UNITS[length[2][0]]: int(length[1])})
    try:
        if found := _DATE.fullmatch(typed):
            clock = time.fromisoformat(f"{found[4]:0>2}{found[5].upper()}") if found[4] else opens
            return datetime.combine(date(*map(int, found.groups()[:3])), clock, clock.tzinfo or zone)
    except ValueError:
        pass
    reason = stored_reason(
        "That is not a time. Write it like 2027-01-15, 2027-01-15 14:00, 3h, 2d or tomorrow."
    )
    raise Refused("bad_time", reason)


def after_business_days(playbook: Playbook, start: datetime, days: int) -> datetime:
    """The same time of day, so many open days later, moved into that day's hours."""
    hours = playbook.hours
    if hours is None:
        return start + timedelta(days=days)
    zone = ZoneInfo(hours.timezone or playbook.mailbox.timezone)
    local = start.astimezone(zone)
    tomorrow = datetime.combine(local.date() + timedelta(days=1), time(), zone).astimezone(UTC)
    opens, closes = next(islice(open_spans(hours, zone.key, tomorrow), days - 1, None))
    return min(max(datetime.combine(opens.astimezone(zone).date(), local.time(), zone), opens), closes)
