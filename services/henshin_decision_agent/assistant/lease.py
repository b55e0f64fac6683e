"""Lets one replica at a time do a piece of work. The lease of a replica that died runs out."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from henshin_contracts.message import Message
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import timings
from henshin_runtime.errors import Refused


class Lease(Message):
    holder: str = ""
    beat: int = 0


@asynccontextmanager
async def lease(bus: Bus, key: str) -> AsyncIterator[None]:
    """Waits for its turn. Work whose lease cannot be renewed stops before another may take it."""
    leases, me, clock = bus.bucket("counters", Lease), secrets.token_hex(8), asyncio.get_running_loop().time
    seconds = timings().workflow_lease
    # Each side times a silence by its own clock, so the replicas' clocks need not agree.
    seen, since = -1, clock()
    while True:
        held, revision = await leases.entry(key)
        if held and held.holder == me:
            break
        if revision != seen:
            seen, since = revision, clock()
        if held and held.holder and clock() - since < seconds:
            await asyncio.sleep(0.1)
        else:
            await leases.swap(key, Lease(holder=me), revision)

    def next_beat(held: Lease | None) -> Lease | None:
        return Lease(holder=me, beat=held.beat + 1) if held and held.holder == me else None

    async def renew(limit: asyncio.Timeout) -> None:
        while True:
            await asyncio.sleep(seconds / 8)
            asked = clock()
            with suppress(BusError):
                limit.reschedule(asked + 0.75 * seconds if await leases.change(key, next_beat) else asked)

    limit = asyncio.timeout(0.75 * seconds)
    renewing = asyncio.create_task(renew(limit))
    try:
        async with limit:
            yield
    except TimeoutError:
        if not limit.expired():
            raise
        raise Refused(
            "interrupted", "The bus was out of reach, so the work stopped. Confirm again."
        ) from None
    finally:
        renewing.cancel()
        with suppress(BusError):
            await leases.change(key, lambda held: Lease() if held and held.holder == me else None)
