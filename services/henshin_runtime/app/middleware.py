"""The consumer policy, as the one FastStream middleware that every event passes.

A message is acknowledged only after its handler returns. While it runs, heartbeats keep it from being
delivered again. A failure is retried after a growing delay and then parked, where a person sees it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, cast

import nats.errors
from faststream import BaseMiddleware, StreamMessage
from faststream.exceptions import NackMessage
from prometheus_client import Histogram

from henshin_contracts import Event
from henshin_runtime.app.consumer import HANDLED, EventMessage
from henshin_runtime.bus.jetstream import BusError, sequences
from henshin_runtime.clock import timings
from henshin_runtime.errors import Later

CallNext = Callable[[Any], Awaitable[Any]]

SECONDS = Histogram("henshin_handler_seconds", "Time in a handler", ["consumer"])


class ConsumerPolicy(BaseMiddleware[Any, Any]):
    async def consume_scope(self, call_next: CallNext, msg: StreamMessage[Any]) -> Any:
        if not isinstance(msg, EventMessage):
            return await call_next(msg)
        started, heartbeat = time.perf_counter(), asyncio.create_task(_heartbeat(msg))
        try:
            outcome, delay = await _attempt(call_next, msg)
        except BusError:
            outcome, delay = "interrupted", timings().ack_wait
        finally:
            heartbeat.cancel()
        HANDLED.labels(msg.consumer.name, outcome).inc()
        SECONDS.labels(msg.consumer.name).observe(time.perf_counter() - started)
        if delay is not None:
            raise NackMessage(delay=max(delay, 0.01))
        return None


async def _attempt(call_next: CallNext, message: EventMessage) -> tuple[str, float | None]:
    """How it went, and after how many seconds the message should come again."""
    consumer, raw = message.consumer, message.raw_message

    async def run() -> None:
        await consumer.handle(cast(Event, await message.decode()), sequence, lambda: call_next(message))

    sequence = sequences(raw)[0]
    outcome, wait = await consumer.attempt(raw.subject, sequence, run, repeated=consumer.may_be_repeated(raw))
    return outcome, await consumer.wait(raw.subject, wait) if isinstance(wait, Later) else wait


async def _heartbeat(message: EventMessage) -> None:
    while True:
        await asyncio.sleep(timings().ack_wait / 4)
        with suppress(nats.errors.Error):
            await message.in_progress()
