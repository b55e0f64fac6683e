"""Pulls a consumer's messages for all of its subscribers together, and never more than are idle.

A message that waited here would get no heartbeat. Pulls come in periods, and all of a period's expire
together, so one that the bus has lost is forgotten at the period's end.
"""

import asyncio
import time
from collections import deque
from contextlib import suppress

import nats.errors
from nats.aio.msg import Msg
from pydantic_core import to_json

from henshin_runtime.app.consumer import Consumer
from henshin_runtime.bus.jetstream import Stream, header
from henshin_runtime.bus.provision import SECOND
from henshin_runtime.clock import until_beat

# In seconds. A pull that a cluster has lost with its leader is made again after one period.
_PERIOD = 4
_LATE = 0.5
_AFTER_REFUSAL = 0.2
_EXPIRED = "408"


class SharedPull:
    """Stands in for nats-py's pull subscription, which costs a request and three tasks for each message."""

    def __init__(self, stream: Stream, consumer: Consumer) -> None:
        self._client, self._consumer = stream.client, consumer
        self._subject = f"$JS.API.CONSUMER.MSG.NEXT.{stream.name}.{consumer.name}"
        self._idle: deque[asyncio.Future[Msg]] = deque()
        self._subscribers = self._owed = 0
        self._reply, self._period_end = "", 0.0
        self._statuses: asyncio.Queue[str | None] = asyncio.Queue()

    async def subscribe(self) -> "SharedPull":
        self._subscribers += 1
        if self._subscribers == 1:
            await self._consumer.create_if_missing()
            inbox = self._client.new_inbox()
            self._subscription = await self._client.subscribe(f"{inbox}.*", cb=self._arrived)
            self._periods = asyncio.create_task(self._run_periods(inbox))
        return self

    async def unsubscribe(self) -> None:
        self._subscribers -= 1
        if not self._subscribers:
            self._periods.cancel()
            await self._subscription.unsubscribe()

    async def fetch(self, **_: object) -> list[Msg]:
        """Waits for one message, for as long as it takes."""
        self._idle.append(waiting := asyncio.get_running_loop().create_future())
        try:
            await self._ask()
            return [await waiting]
        finally:
            if waiting in self._idle:
                self._idle.remove(waiting)

    async def _ask(self) -> None:
        """Asks for more once half of the idle subscribers are owed nothing."""
        wanted, seconds = len(self._idle) - self._owed, self._period_end - time.monotonic()
        if wanted >= max(self._owed, 1) and seconds > 0:
            self._owed += wanted
            request = to_json({"batch": wanted, "expires": int(seconds * SECOND) + 1})
            with suppress(nats.errors.Error):
                await self._client.publish(self._subject, request, reply=self._reply)

    async def _arrived(self, message: Msg) -> None:
        if not message.reply:
            if message.subject == self._reply:
                self._statuses.put_nowait(header(message, "Status"))
            return
        self._owed = max(self._owed - 1, 0)
        while self._idle and self._idle[0].cancelled():
            self._idle.popleft()
        if self._consumer.passes_over(message):
            await message.ack()
        elif self._idle:
            self._idle.popleft().set_result(message)
        else:
            await message.nak()
        await self._ask()

    async def _run_periods(self, inbox: str) -> None:
        while True:
            seconds = until_beat(_PERIOD)
            self._reply, self._period_end = f"{inbox}.{time.monotonic_ns()}", time.monotonic() + seconds
            self._owed, self._statuses = 0, asyncio.Queue()
            await self._ask()
            status = None
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds + _LATE * bool(self._owed)):
                    status = await self._statuses.get()
            if status != _EXPIRED:
                # nats-server 2.9 answers a pull on a missing consumer with silence.
                await asyncio.sleep(_AFTER_REFUSAL if status else 0)
                await self._consumer.create_if_missing()
