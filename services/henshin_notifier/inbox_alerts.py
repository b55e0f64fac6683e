"""Tells when the inbox has stopped answering, and when it is back."""

from collections.abc import Awaitable, Callable
from datetime import datetime

from pydantic import AwareDatetime

from henshin_contracts.message import Message
from henshin_notifier.notices import Notice
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import timings, utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.stores.inbox_health import inbox_outage
from henshin_runtime.telemetry.logs import log


class Told(Message):
    since: AwareDatetime | None = None
    """The beginning of the outage that was reported and has not yet been called off."""


def _notice(result: str, since: datetime, at: datetime) -> Notice:
    what = f"{result}-{int(since.timestamp())}"
    return Notice(case="", what=what, result=result, code="", trace_id="", at=at)


class InboxAlerts:
    def __init__(self, bus: Bus, where: str, tell: Callable[[Notice], Awaitable[None]]) -> None:
        self._bus, self._where, self._tell = bus, where, tell

    async def send_due(self) -> None:
        bucket, key = self._bus.bucket("cursors", Told), f"inbox-alert.{self._where}"
        outage, told, now = await inbox_outage(self._bus), await bucket.get(key), utc_now()
        since = told.since if told else None
        try:
            if outage and not since and (now - outage.since).total_seconds() >= timings().inbox_alert_after:
                await self._tell(_notice("inbox_down", outage.since, outage.since))
                await bucket.put(key, Told(since=outage.since))
            elif since and not outage:
                await self._tell(_notice("inbox_back", since, now))
                await bucket.put(key, Told())
        except (Later, Refused):
            log.warning("An alert about the inbox is tried again", extra={"where": self._where})
