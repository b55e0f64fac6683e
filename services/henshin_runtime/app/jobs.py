"""Runs a service's background jobs for the length of its lifespan."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial, wraps

from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import until_beat
from henshin_runtime.errors import Refused
from henshin_runtime.telemetry.logs import log

Job = Callable[[], Awaitable[object]]

# Seconds. A longer interval is kept in full, since its job may rest on the gap.
_SHORT = 2


def every(seconds: float, job: Job) -> Job:
    @wraps(job)
    async def repeat() -> None:
        while True:
            await job()
            await asyncio.sleep(until_beat(seconds) if seconds <= _SHORT else seconds)

    return repeat


@asynccontextmanager
async def background(*jobs: Job, after: asyncio.Event) -> AsyncIterator[None]:
    """Starts the jobs once `after` is set, and starts one again whenever it fails."""
    tasks = [asyncio.create_task(_keep_running(job, after)) for job in jobs]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _keep_running(job: Job, after: asyncio.Event) -> None:
    name = getattr(job.func if isinstance(job, partial) else job, "__name__", "A job")
    await after.wait()
    while True:
        try:
            await job()
            return
        except (BusError, Refused) as error:
            log.warning("%s is interrupted: %s", name, error)
        except Exception:
            log.exception("%s failed and starts again", name)
        await asyncio.sleep(1)
