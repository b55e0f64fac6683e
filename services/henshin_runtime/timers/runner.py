"""Hands an event to its handler again when its timer is due, or a condition that it waits for is met.

Every replica knows all timers. One wins a due timer by moving it a little ahead, so a crash loses none.
Like any delivery this is at least once: a handler must look for itself whether its time has come.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Protocol

from prometheus_client import Gauge

from henshin_contracts import Event, decode
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError, Stored
from henshin_runtime.clock import timings, until_beat, utc_now
from henshin_runtime.errors import Later
from henshin_runtime.telemetry.logs import log
from henshin_runtime.timers.schedule import Schedule
from henshin_runtime.timers.store import StoredTimer, Timer, TimerStore

Condition = Callable[[str], Awaitable[bool]]
"""Whether a wait is over. It is given what follows the colon in `or_when`, such as `b` of `a:b`."""

TIMERS = Gauge("henshin_timers", "Messages that wait for a time or a condition", ["consumer"])

# In real seconds: how soon a met condition or a jump of the clock is noticed, and another replica's timer.
_TICK, _READ = 1, 4
# For each consumer. Few, so that a backlog leaves room for fresh messages.
_WORKERS = 4


class TimedConsumer(Protocol):
    name: str
    workers: int
    handler: Callable[[Event], Awaitable[object]]

    async def handle(self, event: Event, sequence: int, call: Callable[[], Awaitable[object]]) -> None: ...
    async def attempt(
        self, subject: str, sequence: int, run: Callable[[], Awaitable[object]], *, repeated: bool
    ) -> tuple[str, Later | float | None]: ...


class _Queue:
    """One consumer's background timers, or its others, and the handlers that they are running."""

    def __init__(self) -> None:
        self.schedule = Schedule()
        self.running: set[asyncio.Task[None]] = set()


class Timers:
    def __init__(self, bus: Bus, service: str, consumers: Mapping[str, TimedConsumer]) -> None:
        self.conditions: dict[str, Condition] = {}
        """By name. Each is asked once a second while any timer waits for it, however many do."""
        self._journal, self._consumers = bus.journal, consumers
        self._store = TimerStore(bus, service)
        self._queues: defaultdict[tuple[str, bool], _Queue] = defaultdict(_Queue)
        self._look_again = asyncio.Event()

    async def set(self, consumer: str, subject: str, later: Later) -> None:
        self._add(await self._store.put(Timer.of(consumer, subject, later)))
        self._look_again.set()

    async def run(self) -> None:
        next_read = 0.0
        while self._consumers:
            self._look_again.clear()
            if time.monotonic() >= next_read:
                next_read = time.monotonic() + (0 if await self._read_changes() else until_beat(_READ))
            seconds = min(next_read - time.monotonic(), until_beat(_TICK))
            for consumer in self._consumers.values():
                usual, background = self._queues[consumer.name, False], self._queues[consumer.name, True]
                TIMERS.labels(consumer.name).set(len(usual.schedule) + len(background.schedule))
                for queue, workers in ((usual, min(consumer.workers, _WORKERS)), (background, 1)):
                    seconds = min(seconds, await self._start_due(consumer, queue, workers))
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._look_again.wait()

    async def finish(self) -> None:
        """Gives the handlers that are running as long as a stop gives any."""
        if tasks := [task for queue in self._queues.values() for task in queue.running]:
            await asyncio.wait(tasks, timeout=timings().shutdown_grace)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _read_changes(self) -> bool:
        changes = await self._store.changes()
        if changes.anew:
            for queue in self._queues.values():
                queue.schedule = Schedule()
        for stored in changes.timers:
            self._add(stored)
        return changes.more

    def _add(self, stored: StoredTimer) -> None:
        """Schedules a timer. An older revision in the other queue does no harm: nobody can win it."""
        self._queues[stored.timer.consumer, stored.timer.background].schedule.add(stored)

    async def _start_due(self, consumer: TimedConsumer, queue: _Queue, workers: int) -> float:
        """Returns the seconds until there may be more to start."""
        schedule, running = queue.schedule, queue.running
        while len(running) < workers and (stored := schedule.take_due(utc_now())):
            self._start(consumer, queue, stored)
        for condition in schedule.conditions:
            if len(running) < workers and await self._met(condition):
                while len(running) < workers and (stored := schedule.take_waiting_for(condition)):
                    self._start(consumer, queue, stored)
        at = schedule.next_time()
        return (at - utc_now()).total_seconds() if at and len(running) < workers else _TICK

    async def _met(self, condition: str) -> bool:
        """Whether the condition is met.

        One that only a newer release knows is left to that release, or to the timer's time.
        """
        name, _, argument = condition.partition(":")
        return name in self.conditions and await self.conditions[name](argument)

    def _start(self, consumer: TimedConsumer, queue: _Queue, stored: StoredTimer) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            queue.running.discard(task)
            self._look_again.set()

        task = asyncio.create_task(self._fire(consumer, stored))
        queue.running.add(task)
        task.add_done_callback(ended)

    async def _fire(self, consumer: TimedConsumer, stored: StoredTimer) -> None:
        timer = stored.timer.model_copy(update={"or_when": (), "tries": stored.timer.tries + 1})
        lease = _Lease(self._store, timer, stored.revision)
        try:
            if not await lease.renew():
                return
            handling = asyncio.ensure_future(self._handle(consumer, timer))
            try:
                while not (await asyncio.wait([handling], timeout=timings().ack_wait / 4))[0]:
                    with suppress(BusError):
                        await lease.renew()
            finally:
                handling.cancel()
            if again := handling.result():
                if written := await self._store.swap(again, lease.revision):
                    self._add(written)
            else:
                await self._store.delete(lease.revision)
        except Exception as error:
            log.warning("A timer is interrupted, and fires again: %s", error)
            await asyncio.sleep(_TICK)
            self._add(stored)

    async def _handle(self, consumer: TimedConsumer, timer: Timer) -> Timer | None:
        """The consumer policy, for a message that came by timer. Returns the timer that follows, if any."""
        message: Stored | None = await self._journal.stream.get(timer.subject)
        if message is None:
            return None

        async def run() -> None:
            event = decode(message.subject, message.data)
            await consumer.handle(event, message.sequence, lambda: consumer.handler(event))

        _, wait = await consumer.attempt(message.subject, message.sequence, run, repeated=timer.tries > 1)
        if isinstance(wait, Later):
            return Timer.of(timer.consumer, timer.subject, wait)
        return None if wait is None else _in(wait, timer)


class _Lease:
    """Keeps other replicas from a timer while its handler runs."""

    def __init__(self, store: TimerStore, timer: Timer, revision: int) -> None:
        self._store, self._timer, self.revision = store, timer, revision

    async def renew(self) -> bool:
        if written := await self._store.swap(_in(timings().ack_wait, self._timer), self.revision):
            self.revision = written.revision
        return written is not None


def _in(seconds: float, timer: Timer) -> Timer:
    return timer.model_copy(update={"at": utc_now() + timedelta(seconds=seconds)})
