"""Keeps one service's timers on the bus, where its replicas share them and a restart finds them."""

from contextlib import suppress
from typing import NamedTuple

from pydantic import AwareDatetime, ValidationError

from henshin_contracts.message import Message
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError, Stream
from henshin_runtime.errors import Later

_PAGE = 200


class Timer(Message):
    """Names its event and holds none of it, so erasure has nothing to find here."""

    consumer: str
    subject: str
    at: AwareDatetime
    or_when: tuple[str, ...] = ()
    """Conditions, any of which ends the wait sooner."""
    background: bool = False
    tries: int = 0
    """Runs in a row that failed or never ended."""

    @classmethod
    def of(cls, consumer: str, subject: str, later: Later) -> "Timer":
        return cls(
            consumer=consumer,
            subject=subject,
            at=later.until,
            or_when=later.or_when,
            background=later.background,
        )

    @property
    def key(self) -> str:
        return f"{self.consumer}.{self.subject.split('.', 2)[2]}"


class StoredTimer(NamedTuple):
    timer: Timer
    revision: int


class Changes(NamedTuple):
    timers: list[StoredTimer]
    anew: bool
    """The bucket is another than at the last look, so what was known of it is void."""
    more: bool


def timer_bucket(service: str) -> str:
    return f"timers-{service}"


class TimerStore:
    """Stores one service's timers.

    Not part of a backup: a restored bus delivers every event again, which sets the timers anew.
    """

    def __init__(self, bus: Bus, service: str) -> None:
        bucket = f"{bus.prefix}-{timer_bucket(service)}"
        self.stream, self.root = Stream(bus.client, f"KV_{bucket}"), f"$KV.{bucket}"
        self._created, self._seen = "", 0

    async def put(self, timer: Timer) -> StoredTimer:
        revision = 0
        while not (stored := await self.swap(timer, revision)):
            found = await self.stream.get(f"{self.root}.{timer.key}")
            revision = found.sequence if found else 0
        return stored

    async def swap(self, timer: Timer, revision: int) -> StoredTimer | None:
        """Writes the timer, only over `revision`."""
        data = timer.model_dump_json().encode()
        written = await self.stream.put(f"{self.root}.{timer.key}", data, after=revision)
        return StoredTimer(timer, written) if written else None

    async def delete(self, revision: int) -> None:
        """Deletes one revision of a timer.

        A timer that was set again meanwhile stays. One that is left by mistake only fires once more.
        """
        with suppress(BusError):
            await self.stream.api("STREAM.MSG.DELETE", {"seq": revision, "no_erase": True})

    async def changes(self) -> Changes:
        """The timers that any replica has written since the last call."""
        info = await self.stream.api("STREAM.INFO")
        anew = info["created"] != self._created
        seen, last = 0 if anew else self._seen, info["state"]["last_seq"]
        found: list[StoredTimer] = []
        while seen < last and len(found) < _PAGE:
            stored = await self.stream.after(seen)
            seen = stored.sequence if stored else last
            if stored:
                with suppress(ValidationError):
                    found.append(StoredTimer(Timer.model_validate_json(stored.data), stored.sequence))
        self._created, self._seen = info["created"], seen
        return Changes(found, anew, seen < last)
