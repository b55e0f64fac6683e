"""Measures how full the bus's store is, and keeps a reserve in it so that `pause` and `erase` always work."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal, NamedTuple, TypeVar

from nats.aio.client import Client
from pydantic_core import to_json

from henshin_contracts.message import Message
from henshin_runtime.bus.buckets import Bucket
from henshin_runtime.bus.files import RESERVE, Files
from henshin_runtime.bus.jetstream import (
    MAKE_ROOM,
    BusError,
    StoreFull,
    Stream,
    call,
    may_use_margin,
    refuse_near_quota,
)

T = TypeVar("T")
Level = Literal["ok", "low", "full"]

PROBE_KEY = "store-probe"
_LIMIT_KEY = "store-limit"
_LOW = 0.8
# The server takes any one message while it is under its limit, so it can end up a megabyte over.
_RESERVE_BYTES = 2 * 2**20
_PIECE = 64 * 1024
_RESERVE_WHEN_FREE = 2**30
_PROBE_SECONDS = 1
_CANNOT_RESERVE = 10047


class Limit(Message):
    bytes: int = 0


class Usage(NamedTuple):
    used: int
    limit: int
    """0 where it is not known."""
    full: bool

    @property
    def level(self) -> Level:
        return "full" if self.full else "low" if self.used > _LOW * self.limit > 0 else "ok"

    @property
    def warning(self) -> str:
        how = "full, so all mail waits" if self.full else "running out of room"
        return f"The bus's store is {how} ({self}). {MAKE_ROOM}"

    def __str__(self) -> str:
        of = f" of {self.limit / 2**20:,.0f}" if self.limit else ""
        return f"{self.used / 2**20:,.0f}{of} MB"


class Room:
    def __init__(self, client: Client, prefix: str, files: Files) -> None:
        self._client, self._prefix, self._files = client, prefix, files
        self._limits = Bucket(Stream(client, f"KV_{prefix}-cursors"), Limit)
        self.was_full = False
        """Whether the last write that we know of was refused."""
        self._next_probe = 0.0

    async def check(self) -> None:
        if await self.is_full():
            raise StoreFull

    async def is_full(self) -> bool:
        """Whether the store is full. Only a write can tell."""
        if time.monotonic() >= self._next_probe:
            self._next_probe = time.monotonic() + _PROBE_SECONDS
            try:
                await refuse_near_quota(self._client)
                await call(self._client, f"$KV.{self._prefix}-counters.{PROBE_KEY}", b"{}")
                self.was_full = False
            except StoreFull:
                self.was_full = True
            except BusError:
                return False
        return self.was_full

    async def usage(self, *, server_limit: int | None = None) -> Usage:
        """Measures the store's use and limit.

        Without `server_limit`, that is the one which `henshin setup` found.
        """
        account = await call(self._client, "$JS.API.INFO")
        used, quota = account["storage"], max(account["limits"]["max_storage"], 0)
        if server_limit is None:
            server_limit = (await self._limits.get(_LIMIT_KEY) or Limit()).bytes
        return Usage(used, min(filter(None, (quota, server_limit)), default=0), await self.is_full())

    async def server_limit(self) -> int:
        """The server's `max_file_store`, to a hundredth, or 0 where it does not tell, as in a cluster.

        No call reports it. But the server refuses a stream that would reserve more, and does so before it
        notices that the stream's subjects are taken. So these requests never make one.
        """

        async def fits(size: int) -> bool:
            name = f"{self._prefix}-limit"
            config = {"name": name, "subjects": [f"{self._prefix}_files.>"], "max_bytes": size}
            reply = await self._client.request(f"$JS.API.STREAM.CREATE.{name}", to_json(config), timeout=3)
            return f'"err_code":{_CANNOT_RESERVE}'.encode() not in reply.data

        await self._files.stream.api("STREAM.INFO")
        low, high = 2**10, 2**60
        if await fits(high) or not await fits(low):
            return 0
        while high > low * 1.01:
            middle = int((low * high) ** 0.5)
            low, high = (middle, high) if await fits(middle) else (low, middle)
        return low

    async def set_up(self) -> None:
        limit = Limit(bytes=await self.server_limit())
        await self.using_reserve(lambda: self._limits.put(_LIMIT_KEY, limit))
        await self.keep_reserve()

    async def keep_reserve(self) -> None:
        """Fills the reserve, as far as there is room. A store with plenty of room needs none yet."""
        usage = await self.usage()
        if usage.limit - usage.used < _RESERVE_WHEN_FREE:
            size = min(_RESERVE_BYTES, usage.limit // 4 or _RESERVE_BYTES)
            await self._fill(list(range(size // _PIECE)))

    async def using_reserve(self, write: Callable[[], Awaitable[T]]) -> T:
        """Lets `write` use the quota's margin, and gives up more of the reserve each time it is refused."""
        allowed = may_use_margin.set(True)
        pieces, given = iter(range(_RESERVE_BYTES // _PIECE)), []
        try:
            while True:
                try:
                    return await write()
                except StoreFull:
                    for piece in pieces:
                        if stored := await self._files.stream.get(self._subject(piece)):
                            await self._files.stream.delete(stored.sequence)
                            given.append(piece)
                            break
                    else:
                        raise
        finally:
            # At once, or the mail that waits would take the room.
            await self._fill(given)
            may_use_margin.reset(allowed)

    async def _fill(self, pieces: list[int]) -> None:
        with suppress(BusError):
            for subject in map(self._subject, pieces):
                if not await self._files.stream.get(subject):
                    await self._files.stream.put(subject, bytes(_PIECE))

    def _subject(self, piece: int) -> str:
        return f"{self._prefix}_files.{RESERVE}.{piece}.0"
