"""The one policy under which every service consumes events.

A message is acknowledged only after its handler returns. While it runs, heartbeats keep it from being
delivered again. A failure is retried after a growing delay and then parked, where a person sees it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Generic, TypeVar, cast

import nats.errors
from nats.aio.msg import Msg
from opentelemetry.trace import SpanKind
from prometheus_client import Counter, Gauge, Histogram

from henshin_contracts import Erased, Event, Parked, Received, Retried, Unreadable, decode
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.bus.provision import ACK_WAIT, NO_CONSUMER, create_consumer
from henshin_runtime.errors import Later, Refused
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import event_envelope, messaging, span
from henshin_runtime.views.pull import Puller, sequences

E = TypeVar("E", bound=Event)

RETRY_DELAYS = (0.5, 2, 5, 15, 30)
GRACE = 20
# No person can have given up a message this young, which spares the usual one a read.
FRESH = timedelta(seconds=2)

HANDLED = Counter("henshin_messages", "Messages handled, by how it went", ["consumer", "outcome"])
SECONDS = Histogram("henshin_handler_seconds", "Time in a handler", ["consumer"])
LAG = Gauge("henshin_consumer_lag", "Messages not yet delivered", ["consumer"])


class Consumer(Generic[E]):
    def __init__(
        self,
        bus: Bus,
        name: str,
        kind: type[E],
        handler: Callable[[E], Awaitable[None]],
        *,
        workers: int,
        blocking: bool,
    ) -> None:
        self.name = name
        self.kind = kind
        self._bus = bus
        self._handler = handler
        self._workers = workers
        self._blocking = blocking
        self._running: dict[asyncio.Task[None], Msg] = {}
        # The server's delivery count includes waits, so failures are counted here.
        self._failures: dict[int, int] = {}

    async def run(self) -> None:
        """Consumes until cancelled, then lets running handlers finish."""
        heartbeats = asyncio.create_task(self._beat())
        try:
            async with Puller(self._bus.journal.stream, self.name).listening() as puller:
                await self._ensure()
                while True:
                    await self._take(puller)
        finally:
            if self._running:
                _, late = await asyncio.wait(self._running, timeout=GRACE)
                for task in late:
                    task.cancel()
            heartbeats.cancel()

    async def check(self) -> None:
        """Raises unless the consumer exists on the server."""
        info = await self._bus.journal.stream.api("CONSUMER.INFO", of=self.name)
        LAG.labels(self.name).set(info["num_pending"])

    async def handle(self, subject: str, data: bytes, sequence: int = 0) -> None:
        """Runs the handler on one message, inside its case's trace."""
        event = cast(E, decode(subject, data))
        if sequence and datetime.now(UTC) - event.at >= FRESH and await self._given_up(event.case, sequence):
            return
        destination = f"{self._bus.prefix}.{event.name}"
        attributes = messaging("process", destination, event.case)
        attributes["messaging.consumer.group.name"] = self.name
        later = None
        with span(f"process {destination}", attributes, kind=SpanKind.CONSUMER, parent=event.traceparent):
            try:
                await self._handler(event)
            except Later as wait:
                later = wait
            except Exception:
                log.exception("A handler failed", extra={"consumer": self.name, "case": event.case})
                raise
        if later:
            raise later

    async def _given_up(self, case: str, sequence: int) -> bool:
        """A replay must not revive a parked message that a person dismissed."""
        turns = count(1)
        while retried := await self._bus.journal.read(Retried, case, f"{self.name}-{sequence}-{next(turns)}"):
            if retried.dismissed:
                return True
        return False

    async def _take(self, puller: Puller) -> None:
        while len(self._running) >= self._workers:
            await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
        try:
            message = await puller.next(self._workers - len(self._running))
        except (BusError, nats.errors.Error):
            await asyncio.sleep(0.2)
            await self._ensure()
            return
        if message:
            task = asyncio.create_task(self._settle(message))
            self._running[task] = message
            task.add_done_callback(self._running.pop)

    async def _ensure(self) -> None:
        """Makes a missing consumer again. It starts from the beginning, which handlers do not mind."""
        try:
            await self.check()
        except BusError as error:
            if error.code == NO_CONSUMER:
                with suppress(BusError):
                    await create_consumer(self._bus, self.name, self.kind)

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(ACK_WAIT / 4)
            for message in list(self._running.values()):
                with suppress(nats.errors.Error):
                    await message.in_progress()

    async def _settle(self, message: Msg) -> None:
        sequence = sequences(message)[0]
        started = time.perf_counter()
        try:
            outcome, delay = await self._try(message, sequence)
            await (message.ack() if delay is None else message.nak(max(delay, 0.01)))
        except (BusError, nats.errors.Error):
            # Unacknowledged, so it comes again.
            outcome = "interrupted"
        HANDLED.labels(self.name, outcome).inc()
        SECONDS.labels(self.name).observe(time.perf_counter() - started)

    async def _try(self, message: Msg, sequence: int) -> tuple[str, float | None]:
        """How it went, and after how many seconds the message should come again."""
        failures = self._failures.pop(sequence, 0)
        try:
            await self.handle(message.subject, message.data, sequence)
        except Later as later:
            return "later", (later.until - datetime.now(UTC)).total_seconds()
        except Exception as error:
            if failures < len(RETRY_DELAYS) and not isinstance(error, Unreadable | Refused):
                self._failures[sequence] = failures + 1
                return "retried", RETRY_DELAYS[failures]
            await self.park(message.subject, sequence, error)
            return "parked", None
        return "done", None

    async def park(self, subject: str, sequence: int, error: Exception, turn: int = 1) -> None:
        journal = self._bus.journal
        case = subject.split(".")[2][:128]
        log.error("Parked a message", extra={"consumer": self.name, "case": case, "sequence": sequence})
        received = None
        with suppress(Unreadable):
            if await journal.read(Erased, case):
                return
            received = await journal.read(Received, case)
        if self.kind is Parked:
            # Parking a parked message would feed this consumer without end.
            return
        named = isinstance(error, Unreadable | Refused)
        with span("park", parent=received.traceparent if received else None), suppress(Unreadable):
            await journal.append(
                Parked(
                    **event_envelope(case),
                    consumer=self.name,
                    sequence=sequence,
                    turn=turn,
                    subject=subject,
                    reason=(str(error) if named else f"{type(error).__name__}: {error}")[:500],
                    blocking=self._blocking,
                )
            )
