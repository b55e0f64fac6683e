"""Pulls the journal in batches for a view. It takes every event in order and acknowledges none."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress

import nats.errors
from nats.aio.msg import Msg

from henshin_runtime.bus.jetstream import BusError, Stream, header

_WAIT = 4


class Puller:
    """Pulls a consumer's messages in order.

    nats-py's own `fetch` holds a batch back until it is full or has timed out.
    """

    def __init__(self, stream: Stream, consumer: str) -> None:
        self._stream = stream
        self._subject = f"$JS.API.CONSUMER.MSG.NEXT.{stream.name}.{consumer}"
        self._inbox = stream.client.new_inbox()
        self._arrived: asyncio.Queue[Msg] = asyncio.Queue()
        self._owed = 0

    @asynccontextmanager
    async def listening(self) -> AsyncIterator["Puller"]:
        subscription = await self._stream.client.subscribe(self._inbox, cb=self._arrived.put)
        try:
            yield self
        finally:
            with suppress(nats.errors.Error):
                await subscription.unsubscribe()

    async def next(self, room: int) -> Msg | None:
        """The next message, or None after a few idle seconds. `room` is how many the caller can take."""
        if self._owed <= 0 and self._arrived.empty():
            self._owed = room
            request = json.dumps({"batch": room, "expires": _WAIT * 10**9}).encode()
            await self._stream.client.publish(self._subject, request, reply=self._inbox)
        try:
            async with nullcontext() if self.ready() else asyncio.timeout(_WAIT + 1):
                message = await self._arrived.get()
        except TimeoutError:
            # A live consumer answers an expired pull. Silence means a restart, or no consumer.
            self._owed = 0
            raise BusError("The consumer did not answer a pull.") from None
        if message.reply:
            self._owed -= 1
            return message
        self._owed = 0
        status = header(message, "Status")
        if status != "408":
            raise BusError(f"A pull was refused: {status} {header(message, 'Description')}")
        return None

    def ready(self) -> bool:
        """Whether `next` has something at hand."""
        return not self._arrived.empty()
