"""One durable consumer of the journal, and what Henshin records about its messages."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import Any

from faststream.nats.message import NatsMessage
from nats.aio.msg import Msg
from prometheus_client import Counter, Gauge

from henshin_contracts import Erased, Event, Parked, Received, Retried, Unreadable, decode
from henshin_runtime.app.attempts import Attempts, Crashes
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError, StoreFull, deliveries, sequences
from henshin_runtime.bus.provision import NO_CONSUMER, create_consumer
from henshin_runtime.clock import timings, utc_now
from henshin_runtime.errors import Later, NotReady, Refused
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import event_envelope, in_trace, span
from henshin_runtime.timers.runner import Timers

# Seconds that the server may as well count itself.
_SHORT_WAIT = 1

HANDLED = Counter("henshin_messages", "Messages handled, by how it went", ["consumer", "outcome"])
LAG = Gauge("henshin_consumer_lag", "Messages not yet delivered", ["consumer"])


class EventMessage(NatsMessage):
    """A message of the journal, which knows the consumer that it came through."""

    def __init__(self, raw: Msg, consumer: "Consumer") -> None:
        super().__init__(raw, raw.data)
        self.consumer = consumer


class Consumer:
    handler: Callable[[Any], Awaitable[object]]
    """The subscriber's function. Set when the application is put together."""

    def __init__(
        self,
        bus: Bus,
        timers: Timers,
        attempts: Attempts,
        name: str,
        kind: type[Event],
        *,
        only: Callable[[Any], object] | None,
        workers: int,
        blocking: bool,
    ) -> None:
        self.name = name
        self.kind = kind
        self.workers = workers
        self._bus = bus
        self._timers = timers
        self._attempts = attempts
        self._only = only
        self._blocking = blocking
        self._next_look = 0.0
        self._delivered_before = 0

    async def parse(self, raw: Msg) -> EventMessage:
        """Wraps a raw message.

        Ignores headers: an event is whole in its body, and nats-py may give their values as lists.
        """
        return EventMessage(raw, self)

    async def check(self) -> None:
        """Raises unless the consumer exists on the server."""
        info = await self._bus.journal.stream.api("CONSUMER.INFO", of=self.name)
        LAG.labels(self.name).set(info["num_pending"])
        self._delivered_before = info["delivered"]["stream_seq"] + info["num_ack_pending"]

    def passes_over(self, raw: Msg) -> bool:
        """Whether the handler has no use for the message. One that cannot be judged goes on, to be parked."""
        LAG.labels(self.name).set(sequences(raw)[2])
        with suppress(Exception):
            if self._only and not self._only(decode(raw.subject, raw.data)):
                HANDLED.labels(self.name, "done").inc()
                return True
        return False

    def may_be_repeated(self, raw: Msg) -> bool:
        """Whether the message may have been delivered before.

        nats-server 2.9 steps back and calls a redelivery new, where it met a dead process's pull.
        """
        return deliveries(raw) > 1 or sequences(raw)[0] <= self._delivered_before

    async def create_if_missing(self) -> None:
        """Creates the consumer where the server lacks it.

        Looks once a second at most. A new one starts from the beginning, which handlers do not mind.
        """
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + 1
        try:
            await self.check()
        except BusError as error:
            if error.code == NO_CONSUMER:
                with suppress(BusError):
                    await create_consumer(self._bus, self.name, self.kind)

    async def attempt(
        self, subject: str, sequence: int, run: Callable[[], Awaitable[object]], *, repeated: bool
    ) -> tuple[str, Later | float | None]:
        """The policy for one delivery: how it went, and any wait or delay before the next."""
        room, delays = self._bus.room, timings().retry_delays
        try:
            if room.was_full:
                # Before the handler pays for work, such as a model's, whose result it could not store.
                await room.check()
            async with self._attempts.attempt(self.name, subject, repeated=repeated) as attempt:
                try:
                    await run()
                except Later as later:
                    return "later", later
                except StoreFull:
                    raise
                except Exception as error:
                    if attempt.earlier_failures < len(delays) and not isinstance(error, Unreadable | Refused):
                        attempt.try_again = True
                        return "retried", delays[attempt.earlier_failures]
                    await self.park(subject, sequence, error)
                    return "parked", None
        except StoreFull:
            room.was_full = True
            raise
        except Crashes as crashes:
            await self._park_crashing(subject, sequence, crashes)
            await self._attempts.clear(self.name, subject)
            return "parked", None
        return "done", None

    async def handle(self, event: Event, sequence: int, call: Callable[[], Awaitable[object]]) -> None:
        """Runs `call` inside the case's trace, unless a person has given the message up."""
        if self._only and not self._only(event):
            return
        fresh = (utc_now() - event.at).total_seconds() < timings().fresh_message
        if not fresh and await self._given_up(event.case, sequence):
            return
        with in_trace(event.traceparent):
            try:
                await call()
            except (Later, StoreFull):
                raise
            except NotReady:
                raise Later(timings().ack_wait) from None
            except Exception:
                log.exception("A handler failed", extra={"consumer": self.name, "case": event.case})
                with span("handler failed", {"messaging.consumer.group.name": self.name}, case=event.case):
                    raise

    async def wait(self, subject: str, later: Later) -> float | None:
        """Sets a timer for the message. Without one, returns the seconds after which it must come again."""
        seconds = (later.until - utc_now()).total_seconds()
        if seconds > _SHORT_WAIT:
            with suppress(BusError):
                await self._timers.set(self.name, subject, later)
                return None
        return min(seconds, timings().ack_wait)

    async def retry(self, retried: Retried) -> None:
        """Handles a parked message again at a person's request, and parks it anew if that fails."""
        parked = await self._bus.journal.require(Parked, retried.case, retried.slot)
        stored = await self._bus.journal.stream.get(parked.subject)
        if stored is None:
            return
        try:
            event = decode(stored.subject, stored.data)
            await self.handle(event, parked.sequence, lambda: self.handler(event))
        except (Later, BusError):
            raise
        except Exception as error:
            await self.park(stored.subject, parked.sequence, error, retried.turn + 1)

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

    async def _park_crashing(self, subject: str, sequence: int, crashes: Crashes) -> None:
        """Parks a message that keeps killing the process.

        Where a person's retry is what kills the process, the message that they retried is parked anew.
        """
        _, _, case, slot = subject.split(".")
        if self.kind is Retried and (parked := await self._bus.journal.read(Parked, case, slot)):
            anew = {"at": utc_now(), "turn": parked.turn + 1, "reason": crashes.reason}
            await self._bus.journal.append(parked.model_copy(update=anew))
        else:
            await self.park(subject, sequence, crashes)

    async def _given_up(self, case: str, sequence: int) -> bool:
        """Whether a person has dismissed the parked message.

        A replay must not revive a parked message that a person dismissed.
        """
        turns = count(1)
        while retried := await self._bus.journal.read(Retried, case, f"{self.name}-{sequence}-{next(turns)}"):
            if retried.dismissed:
                return True
        return False


async def decode_event(message: NatsMessage) -> Event:
    return decode(message.raw_message.subject, message.body)
