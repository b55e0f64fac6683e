"""How many mails may go out, and how fast. All replicas share the counts, by compare-and-set."""

import asyncio
import secrets
from datetime import datetime, timedelta

from pydantic import AwareDatetime

from henshin_contracts.message import Message
from henshin_runtime.bus.connection import Bus

# Turns are handed out this far ahead, so that a high rate does not need a wake-up for each mail.
LEAD = timedelta(seconds=1)


class Count(Message):
    sends: int
    refund: str = ""
    """Tells a refund whose acknowledgement was lost from one that is still to be made."""


class HourlyCap:
    def __init__(self, bus: Bus, name: str) -> None:
        self._counters = bus.bucket("counters", Count)
        self._name = name
        self._lock = asyncio.Lock()
        self._key, self._sends, self._revision = "", 0, 0

    async def full(self, cap: int, now: datetime) -> bool:
        """Asks the bus only if the count last seen is at the cap. `take` has the last word."""
        if self._key != self._key_at(now) or self._sends < cap:
            return False
        return await self.used(now) >= cap

    async def used(self, now: datetime) -> int:
        async with self._lock:
            await self._read(self._key_at(now))
            return self._sends

    async def take(self, cap: int, now: datetime) -> bool:
        """Writes over the revision last seen, and reads only at the cap or after losing a race."""
        async with self._lock:
            if self._key != (key := self._key_at(now)):
                self._key, self._sends, self._revision = key, 0, 0
            elif self._sends >= cap:
                await self._read(key)
            while self._sends < cap:
                if revision := await self._counters.swap(key, Count(sends=self._sends + 1), self._revision):
                    self._sends, self._revision = self._sends + 1, revision
                    return True
                await self._read(key)
            return False

    async def refund(self, taken_at: datetime) -> None:
        """Gives back a send that certainly did not go out."""
        ours = secrets.token_hex(8)

        def rule(old: Count | None) -> Count | None:
            return Count(sends=old.sends - 1, refund=ours) if old and old.refund != ours else None

        async with self._lock:
            await self._counters.change(self._key_at(taken_at), rule)

    async def _read(self, key: str) -> None:
        count, revision = await self._counters.entry(key)
        self._key, self._sends, self._revision = key, count.sends if count else 0, revision

    def _key_at(self, now: datetime) -> str:
        return f"{self._name}.{now:%Y%m%d%H}"


class NextSendAt(Message):
    at: AwareDatetime


def turns(last: datetime | None, now: datetime, per_hour: int, wanted: int) -> tuple[int, datetime]:
    """How many may start now, and the time of the last of those turns; with none, of the next turn.

    Idle time earns no credit, so there is no burst after a pause or an outage.
    """
    gap = timedelta(hours=1) / min(per_hour, 10**9)
    first = max(last + gap, now) if last else now
    count = max(0, min(wanted, (now + LEAD - first) // gap + 1))
    return count, first + gap * max(count - 1, 0)


class Pace:
    """One steady rate for all manifests together."""

    def __init__(self, bus: Bus) -> None:
        self._bucket = bus.bucket("counters", NextSendAt)

    async def take(self, per_hour: int, wanted: int, now: datetime) -> tuple[int, datetime]:
        while True:
            last, revision = await self._bucket.entry("pace")
            count, at = turns(last.at if last else None, now, per_hour, wanted)
            if not count or await self._bucket.swap("pace", NextSendAt(at=at), revision):
                return count, at
