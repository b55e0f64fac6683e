"""Tells when the bus's store runs low, when it is full, and when it has room again."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from henshin_contracts.message import Message
from henshin_notifier.notices import Notice
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import StoreFull
from henshin_runtime.bus.room import Level
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.telemetry.logs import log


class Told(Message):
    level: Level = "ok"


class StoreAlerts:
    def __init__(self, bus: Bus, where: str, tell: Callable[[Notice], Awaitable[None]]) -> None:
        self._bus, self._where, self._tell = bus, where, tell
        self._unrecorded: Told | None = None
        """What was told while the store could not record that."""

    async def send_due(self) -> None:
        bucket, key = self._bus.bucket("cursors", Told), f"store-alert.{self._where}"
        usage, told = await self._bus.room.usage(), self._unrecorded or await bucket.get(key) or Told()
        # A store that hovers at the mark is not called off, and raised again, at each look.
        level = usage.level if told.level == "ok" else usage._replace(used=int(usage.used * 1.05)).level
        if level != told.level:
            now, result = utc_now(), f"store_{level}"
            what = f"{result}-{int(now.timestamp())}"
            try:
                await self._tell(Notice(case="", what=what, result=result, code="", trace_id="", at=now))
            except (Later, Refused):
                return log.warning("An alert about the store is tried again", extra={"where": self._where})
            self._unrecorded = Told(level=level)
        if self._unrecorded:
            with suppress(StoreFull):
                await bucket.put(key, self._unrecorded)
                self._unrecorded = None
        return None
