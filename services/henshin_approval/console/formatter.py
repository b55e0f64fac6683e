"""Words a page's states, people and times in one reader's language."""

from dataclasses import dataclass
from datetime import datetime
from math import ceil
from typing import get_args
from zoneinfo import ZoneInfo

from babel.dates import format_datetime, get_day_names

from henshin_approval import labels
from henshin_contracts import Playbook
from henshin_contracts.playbook import Day, Hours
from henshin_runtime.clock import utc_now
from henshin_runtime.i18n import Translator


@dataclass(frozen=True)
class Formatter(Translator):
    playbook: Playbook | None = None

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.playbook.mailbox.timezone if self.playbook else "UTC")

    def state(self, state: str) -> str:
        return labels.label(labels.states(self), state)

    def verdict(self, verdict: str) -> str:
        return labels.label(labels.verdicts(self), verdict)

    def flag(self, flag: str) -> str:
        return labels.label(labels.flags(self), flag)

    def unread(self, cause: str) -> str:
        return labels.label(labels.unread_causes(self), cause)

    def effect(self, effect: str) -> str:
        return labels.label(labels.effects(self), effect)

    def left_out(self, cause: str) -> str:
        return labels.label(labels.left_out(self), cause)

    def progress(self, members: dict[str, int], total: int) -> str:
        return labels.progress(members, total, self)

    def hours(self, hours: Hours) -> str:
        names = get_day_names("abbreviated", locale=self.language)
        days = " ".join(names[number] for number, day in enumerate(get_args(Day)) if day in hours.days)
        zone = hours.timezone or self.zone.key
        return f"{days} {hours.opens:%H:%M}\N{EN DASH}{hours.closes:%H:%M} {zone}"

    def priorities(self) -> dict[str, str]:
        _ = self
        return {"urgent": _("Urgent"), "high": _("High"), "normal": _("Normal"), "low": _("Low")}

    def reason(self, code: str, reason: str) -> str:
        return labels.explain(code, reason, self.language, self.playbook)

    def person(self, by: str) -> str:
        return labels.person(by, self, self.playbook)

    def mailbox(self, name: str) -> str:
        known = self.playbook.all_mailboxes.get(name) if self.playbook else None
        return known.address if known else name

    def time(self, at: datetime) -> str:
        _ = self
        local = at.astimezone(self.zone)
        pattern = _.context("CLDR date pattern", "d MMM y, HH:mm")
        return f"{format_datetime(local, pattern, locale=self.language)} {local:%Z}"

    def short_time(self, at: datetime) -> str:
        """Without the zone, and without the year where it is this one."""
        _, local = self, at.astimezone(self.zone)
        if local.year != utc_now().astimezone(self.zone).year:
            return self.time(at)
        return format_datetime(
            local, _.context("CLDR date pattern", "EEE d MMM, HH:mm"), locale=self.language
        )

    def age(self, since: datetime) -> str:
        _, seconds = self, (utc_now() - since).total_seconds()
        return _("just now") if seconds < 60 else _("{time} ago", time=self.duration(seconds))

    def duration(self, seconds: float) -> str:
        _ = self
        if seconds < 60:
            return _("{n} s", n=int(seconds))
        if seconds < 2 * 3600:
            return _("{n} min", n=round(seconds / 60))
        if seconds < 48 * 3600:
            return _("{n} h", n=round(seconds / 3600))
        return _("{n} days", n=round(seconds / 86400))

    def at_most(self, seconds: float) -> str:
        """Rounded up, so that "within" is true."""
        _, minutes = self, ceil(seconds / 60)
        if seconds <= 59:
            return _("{n} s", n=ceil(seconds))
        if minutes < 120:
            return _("{n} min", n=minutes)
        if minutes < 600 and minutes % 60:
            return _("{hours} h {minutes} min", hours=minutes // 60, minutes=minutes % 60)
        return (
            _("{n} h", n=ceil(minutes / 60)) if minutes <= 72 * 60 else _("{n} days", n=ceil(minutes / 1440))
        )
