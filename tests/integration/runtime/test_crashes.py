import asyncio
import os
import signal
import subprocess
import sys

from henshin_contracts import Parked
from henshin_runtime.errors import Later
from tests.integration.runtime.test_runtime import parked, probe, receive
from tests.support.harness import ROOT, eventually


async def test_a_message_that_kills_the_process_is_parked_and_those_beside_it_are_not(henshin, tmp_path):
    await henshin.start("approval")
    for case in ("before", "poison", "after"):
        await receive(henshin, case)
    environment = os.environ | henshin.env | {"HENSHIN_HTTP_PORT": str(henshin.ports["notifier"])}
    command = [sys.executable, "-m", "tests.support.fragile_service"]
    with subprocess.Popen(command, env=environment, cwd=ROOT, start_new_session=True) as process:
        try:
            (event,) = await eventually(lambda: parked(henshin), timeout=120)
            await eventually(lambda: all((tmp_path / "data" / case).exists() for case in ("before", "after")))
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert (event.case, "stopped each time" in event.reason) == ("poison", True)
    assert await parked(henshin) == [event]


async def test_failures_add_up_across_restarts(henshin):
    henshin.use_timings(retry_delays=(1, 1))
    calls = []

    async def handler(event):
        calls.append(event.case)
        raise ValueError

    await henshin.setup()
    await receive(henshin, "failing")
    for number in (1, 2, 3):
        await probe(henshin, handler)
        await eventually(lambda number=number: len(calls) >= number)
        await henshin.stop()
        # The retry falls due while no replica runs.
        await asyncio.sleep(1.5)
    assert await henshin.bus.journal.read(Parked, "failing", "notifier-received-1-1")
    assert len(calls) == 3


async def test_waits_are_not_failures(henshin):
    henshin.use_timings(retry_delays=())
    calls = []

    async def handler(event):
        calls.append(event.case)
        raise Later(0.01)

    await henshin.setup()
    await receive(henshin, "waiting")
    for _ in range(5):
        await probe(henshin, handler)
        await eventually(lambda: len(calls) >= 3)
        await henshin.stop()
        calls.clear()
    assert await henshin.bus.journal.read(Parked, "waiting", "notifier-received-1-1") is None
