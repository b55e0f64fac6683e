"""How many mails may go out, and how fast. All replicas share the counts, by compare-and-set."""

import asyncio
import secrets
from datetime import datetime, timedelta
from functools import cache, partial
from typing import NamedTuple

from pydantic import AwareDatetime

from henshin_contracts.message import Message
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_executor.send.attempts import Approved, AttemptResult
from henshin_executor.send.outlets import Outlets
from henshin_runtime.app.service import Service
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import utc_now
from henshin_runtime.i18n import stored_reason
from henshin_runtime.stores.mailbox_keys import key_for

# Turns are handed out this far ahead, so that a high rate does not need a wake-up for each mail.
LEAD = timedelta(seconds=1)
# The rest of a provider's limits stays for replies.
_BULK_SHARE_OF_A_DAY, _BULK_SHARE_OF_A_MINUTE = 0.8, 0.6
PACED = AttemptResult(
    "deferred", "paced", stored_reason("Waiting its turn, to keep to the provider's limit a minute.")
)


class Count(Message):
    sends: int
    refund: str = ""
    """Tells a refund whose acknowledgement was lost from one that is still to be made."""


class Cap:
    """Counts the sends of each hour, or of each period of ten seconds."""

    def __init__(self, bus: Bus, name: str, *, brief: bool = False) -> None:
        self._counters = bus.bucket("counters", Count)
        self._name, self._brief = name, brief
        self._lock = asyncio.Lock()
        self._past: dict[str, int] = {}
        self._key, self._sends, self._revision = "", 0, 0

    async def full(self, cap: int, now: datetime) -> bool:
        """Whether the cap is used up.

        Asks the bus only if the count last seen is at the cap. `take` has the last word.
        """
        if self._key != self._key_at(now) or self._sends < cap:
            return False
        return await self.used(now) >= cap

    async def used(self, now: datetime) -> int:
        async with self._lock:
            await self._read(self._key_at(now))
            return self._sends

    async def used_today(self, now: datetime) -> int:
        """Counts the sends of the last 24 hours, and up to one more."""
        keys = [self._key_at(now - timedelta(hours=ago)) for ago in range(1, 25)]
        for key in set(keys) - self._past.keys():
            self._past[key] = (await self._counters.get(key) or Count(sends=0)).sends
        self._past = {key: self._past.get(key, 0) for key in keys}
        return sum(self._past.values()) + await self.used(now)

    async def take(self, cap: int, now: datetime) -> bool:
        """Takes one send, and says whether there was one left.

        Writes over the revision last seen, and reads only at the cap or after losing a race.
        """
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

    async def add(self, sends: int, now: datetime) -> None:
        await self._counters.change(
            self._key_at(now), lambda old: Count(sends=(old.sends if old else 0) + sends)
        )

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
        return f"{self._name}.{now:%Y%m%d%H}" + (f"{now:%M}{now.second // 10}" if self._brief else "")


class Limit(NamedTuple):
    cap: Cap
    sends: int
    reached: AttemptResult


class Caps:
    """Applies all caps to a mail.

    A mail counts against its mailbox's hourly cap, and its account's pace where the provider sets one.
    """

    def __init__(self, service: Service, outlets: Outlets) -> None:
        self._playbooks, self._outlets = service.playbooks, outlets
        self._cap = cache(partial(Cap, service.bus))

    def name(self, approved: Approved) -> str:
        return "bulk" if approved.parent else key_for("sends", self._outlets.of(approved.command).mailbox)

    async def reached(self, approved: Approved) -> AttemptResult | None:
        """Whether one is known to be used up."""
        for limit in self._limits(self.name(approved)):
            if await limit.cap.full(limit.sends, utc_now()):
                return limit.reached
        return None

    async def has_room(self, name: str) -> bool:
        return all([await limit.cap.used(utc_now()) < limit.sends for limit in self._limits(name)])

    async def reserve(self, approved: Approved, now: datetime) -> AttemptResult | None:
        """Takes one send from each, or says when to come back."""
        limits = self._limits(self.name(approved))
        for place, limit in enumerate(limits):
            if not await limit.cap.take(limit.sends, now):
                for taken in limits[:place]:
                    await taken.cap.refund(now)
                return limit.reached
        return None

    async def refund(self, approved: Approved, reserved_at: datetime) -> None:
        for limit in self._limits(self.name(approved)):
            await limit.cap.refund(reserved_at)

    def bulk_per_hour(self) -> int:
        """The playbook's pace for a send to several people, within the provider's."""
        own = self._playbooks.current.limits.bulk_sends_per_hour
        per_minute = self._outlets.at(MAIN_MAILBOX).smtp.provider.per_minute
        return min(own, int(60 * per_minute * _BULK_SHARE_OF_A_MINUTE)) if per_minute else own

    def bulk_per_day(self) -> int | None:
        per_day = self._outlets.at(MAIN_MAILBOX).smtp.provider.per_day
        return per_day and int(per_day * _BULK_SHARE_OF_A_DAY)

    async def bulk_room_today(self) -> int | None:
        """How many more mails sends to several people may have, so that room stays for replies."""
        if (share := self.bulk_per_day()) is None:
            return None
        sharing = (
            key_for("sends", one.mailbox) for one in self._outlets.all() if one.account == MAIN_MAILBOX
        )
        return max(
            share - sum([await self._cap(one).used_today(utc_now()) for one in ("opened", *sharing)]), 0
        )

    async def count_opened(self, members: int) -> None:
        """Counts members toward the day's share.

        A member counts toward the day before it is sent, or one step could pass the share.
        """
        if self.bulk_per_day():
            await self._cap("opened").add(members, utc_now())

    def _limits(self, name: str) -> list[Limit]:
        outlet = self._outlets.at(name.partition("-")[2] or MAIN_MAILBOX)
        limits = self._playbooks.current.at(outlet.mailbox).limits
        sends = limits.bulk_sends_per_hour if name == "bulk" else limits.sends_per_hour
        reason = f"The cap of {sends:,} sends an hour is reached."
        found = [Limit(self._cap(name), sends, AttemptResult("deferred", "capped", reason, next_hour()))]
        if per_minute := outlet.smtp.provider.per_minute:
            # Any minute touches up to seven periods.
            found.append(
                Limit(self._cap(key_for("paced", outlet.account), brief=True), per_minute // 7, PACED)
            )
        return found


def next_hour() -> datetime:
    return utc_now().replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)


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
