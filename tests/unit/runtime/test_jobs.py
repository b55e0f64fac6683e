import asyncio
from functools import partial

from henshin_runtime.app.jobs import background, every
from henshin_runtime.bus.jetstream import BusError


async def test_a_failed_job_starts_again_whatever_kind_of_callable_it_is():
    failed, done, started = set(), asyncio.Queue(), asyncio.Event()

    async def job(name="plain"):
        if name not in failed:
            failed.add(name)
            raise BusError("no bus", 0)
        done.put_nowait(name)

    started.set()
    jobs = (job, partial(job, "partial"), lambda: job("lambda"), every(60, partial(job, "every")))
    async with background(*jobs, after=started), asyncio.timeout(10):
        assert {await done.get() for _ in jobs} == {"plain", "partial", "lambda", "every"}
