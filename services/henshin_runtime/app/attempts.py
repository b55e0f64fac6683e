"""Counts how often a message has failed, and how often the process died while handling it.

The counts are on the bus, so they outlive the process. A first delivery costs nothing. A later one is
marked while it runs, and a mark that another process left standing means that it died there. Several
messages are in flight at a death, so each of them next runs alone, and only a death then is its fault.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from henshin_contracts.message import Message, digest
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import timings
from henshin_runtime.errors import Refused

MOST_DEATHS = 3


class Crashes(Refused):
    def __init__(self) -> None:
        super().__init__("crashes", "The service stopped each time that it handled this message.")


class Count(Message):
    failures: int = 0
    suspect: bool = False
    """It was in flight at a death."""
    deaths: int = 0
    """While it ran alone."""
    running_in: str = ""


class Attempt:
    def __init__(self, failures: int) -> None:
        self.earlier_failures = failures
        self.try_again = False
        """Set it after a failure. Otherwise the message has ended or waits, and its count is cleared."""


class Attempts:
    """Counts each message's failures and crashes. There is one for each process."""

    def __init__(self, bus: Bus) -> None:
        self._counts = bus.bucket("counters", Count)
        self._process = secrets.token_hex(6)
        self._one_suspect = asyncio.Lock()
        self._open, self._idle = asyncio.Event(), asyncio.Event()
        self._open.set()
        self._idle.set()
        self._running = 0

    @asynccontextmanager
    async def attempt(self, consumer: str, subject: str, *, repeated: bool) -> AsyncIterator[Attempt]:
        """Runs one attempt at a message, and records how it went.

        Raises `Crashes` in place of running a message that keeps killing the process.
        """
        key = _key(consumer, subject)
        count = (await self._counts.get(key) if repeated else None) or Count()
        if count.running_in not in ("", self._process):
            count = Count(failures=count.failures, suspect=True, deaths=count.deaths + count.suspect)
        if count.deaths >= MOST_DEATHS:
            raise Crashes
        attempt = Attempt(count.failures)
        async with self._alone() if count.suspect else self._beside_others():
            if repeated:
                await self._counts.put(key, count.model_copy(update={"running_in": self._process}))
            try:
                yield attempt
            finally:
                if attempt.try_again:
                    await self._counts.put(key, Count(failures=count.failures + 1))
                elif repeated:
                    await self.clear(consumer, subject)

    async def clear(self, consumer: str, subject: str) -> None:
        with suppress(BusError):
            await self._counts.put(_key(consumer, subject), Count())

    @asynccontextmanager
    async def _beside_others(self) -> AsyncIterator[None]:
        while not self._open.is_set():
            await self._open.wait()
        self._running += 1
        self._idle.clear()
        try:
            yield
        finally:
            self._running -= 1
            if not self._running:
                self._idle.set()

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Runs a suspect message alone.

        Other messages wait only so long, and it only so long for them. Two suspects never meet.
        """
        async with self._one_suspect:
            self._open.clear()
            patience = timings().ack_wait
            reopen = asyncio.get_running_loop().call_later(2 * patience, self._open.set)
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(patience):
                        await self._idle.wait()
                yield
            finally:
                reopen.cancel()
                self._open.set()


def _key(consumer: str, subject: str) -> str:
    return f"attempts.{digest(consumer, subject)[:32]}"
