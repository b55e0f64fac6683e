"""How a page words things for one reader: language, people's names, times and sizes."""

import re
import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from henshin_approval import i18n
from henshin_contracts import Playbook
from henshin_runtime.i18n import word

_CHANNEL = re.compile(r"\b(?:console|slack):([a-z][a-z0-9_]*)")


@cache
def japanese() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("ja.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Formatter:
    language: str
    playbook: Playbook | None = None

    def __call__(self, english: str, /, **values: object) -> str:
        """The phrase in the reader's language. ja.toml is keyed by the English."""
        return (japanese().get(english, english) if self.language == "ja" else english).format(**values)

    def state(self, state: str) -> str:
        return word(i18n.STATES, state, self.language)

    def verdict(self, verdict: str) -> str:
        return word(i18n.VERDICTS, verdict, self.language)

    def flag(self, flag: str) -> str:
        return word(i18n.FLAGS, flag, self.language)

    def reason(self, code: str, reason: str) -> str:
        if self.language == "ja" and reason in japanese():
            return japanese()[reason]
        return i18n.explain(code, _CHANNEL.sub(lambda by: self.person(by[0]), reason), self.language)

    def person(self, by: str) -> str:
        """`console:aiko`, `slack:aiko` and `aiko` are all the playbook's name for her."""
        _ = self
        if by.startswith("policy:"):
            return _("policy")
        key = match[1] if (match := _CHANNEL.fullmatch(by)) else by
        approver = self.playbook.approvers.get(key) if self.playbook else None
        return approver.name if approver and approver.name else key

    def time(self, at: datetime) -> str:
        local = at.astimezone(ZoneInfo(self.playbook.mailbox.timezone) if self.playbook else UTC)
        if self.language == "ja":
            return f"{local.year}年{local.month}月{local.day}日 {local:%H:%M %Z}"
        return f"{local.day} {local:%b %Y, %H:%M %Z}"

    def age(self, since: datetime) -> str:
        _, seconds = self, (datetime.now(UTC) - since).total_seconds()
        return _("just now") if seconds < 60 else _("{time} ago", time=self.duration(seconds))

    def duration(self, seconds: float) -> str:
        _ = self
        if seconds < 60:
            return _("{n} s", n=int(seconds))
        if seconds < 2 * 3600:
            return _("{n} min", n=int(seconds / 60))
        if seconds < 48 * 3600:
            return _("{n} h", n=int(seconds / 3600))
        return _("{n} days", n=int(seconds / 86400))
