import asyncio
from datetime import timedelta

from henshin_contracts import Parked
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Later
from henshin_runtime.timers.store import TimerStore
from tests.support.harness import eventually
from tests.support.probe import application_with, probe, receive, timers_are

HOUR = timedelta(hours=1)


def sleeper(woken, calls=None):
    async def handler(event):
        if calls is not None:
            calls.append(event.case)
        if utc_now() < event.at + HOUR:
            raise Later(event.at + HOUR)
        woken.append(event.case)

    return handler


async def test_a_wait_is_acknowledged_survives_a_restart_and_follows_the_clock(henshin):
    woken, calls = [], []
    await probe(henshin, sleeper(woken, calls))
    await receive(henshin, "c1")
    await timers_are(henshin, "notifier", 1)
    await henshin.stop()
    info = await henshin.bus.journal.stream.api("CONSUMER.INFO", of="notifier-received")
    assert info["num_ack_pending"] == 0

    await probe(henshin, sleeper(woken, calls))
    henshin.clock.ahead = HOUR
    await timers_are(henshin, "notifier", 0)
    assert (woken, calls) == (["c1"], ["c1", "c1"])


async def test_replicas_fire_each_timer_once_whoever_set_it(henshin):
    woken, cases = [], [f"c{number:02}" for number in range(30)]
    await probe(henshin, sleeper(woken))
    for case in cases:
        await receive(henshin, case)
    await timers_are(henshin, "notifier", 30)
    await henshin.stop()
    for _ in range(2):
        await henshin.run(application_with(henshin, sleeper(woken), replica=True))
    henshin.clock.ahead = HOUR
    await timers_are(henshin, "notifier", 0)
    assert sorted(woken) == cases


async def test_a_met_condition_wakes_only_those_that_wait_for_it(henshin):
    opened, calls = set(), []

    async def handler(event):
        calls.append(event.case)
        if event.case not in opened:
            raise Later(3600, or_when=(f"door:{event.case}", "of-a-newer-release"))

    async def is_open(door):
        return door in opened

    service = await probe(henshin, handler)
    service.timers.conditions["door"] = is_open
    for case in ("a", "b"):
        await receive(henshin, case)
    await timers_are(henshin, "notifier", 2)
    opened.add("b")
    await timers_are(henshin, "notifier", 1)
    assert sorted(calls) == ["a", "b", "b"]


async def test_overdue_background_timers_run_one_at_a_time_and_hold_up_no_other(henshin):
    looking, woken, answered = [], [], asyncio.Event()

    async def handler(event):
        if event.case == "urgent":
            return await sleeper(woken)(event)
        if utc_now() < event.at + HOUR / 2:
            raise Later(event.at + HOUR / 2, background=True)
        looking.append(event.case)
        return await answered.wait()

    await probe(henshin, handler)
    for case in (*"abcdefgh", "urgent"):
        await receive(henshin, case)
    await timers_are(henshin, "notifier", 9)
    await henshin.stop()
    await probe(henshin, handler)
    henshin.clock.ahead = HOUR
    await eventually(lambda: woken and looking)
    assert looking == ["a"]
    answered.set()
    await timers_are(henshin, "notifier", 0)
    assert sorted(looking) == [*"abcdefgh"]


async def test_a_timer_whose_process_stopped_in_the_handler_fires_again(henshin):
    henshin.use_timings(shutdown_grace=0.01)
    started, woken = asyncio.Event(), []

    async def hangs(event):
        await sleeper([])(event)
        started.set()
        await asyncio.Future()

    await probe(henshin, hangs)
    await receive(henshin, "c1")
    await timers_are(henshin, "notifier", 1)
    henshin.clock.ahead = HOUR
    await started.wait()
    await henshin.stop()
    await probe(henshin, sleeper(woken))
    henshin.clock.ahead = 2 * HOUR
    assert await eventually(lambda: woken) == ["c1"]


async def test_a_handler_that_fails_after_its_wait_is_retried_and_parked(henshin):
    henshin.use_timings(retry_delays=(0.01, 0.01))
    failures = []

    async def fails(event):
        await sleeper(failures)(event)
        raise ValueError("it broke")

    await probe(henshin, fails)
    await receive(henshin, "c1")
    await timers_are(henshin, "notifier", 1)
    henshin.clock.ahead = HOUR
    await timers_are(henshin, "notifier", 0)
    parked = await henshin.bus.journal.read(Parked, "c1", "notifier-received-1-1")
    assert (parked.reason, len(failures)) == ("ValueError: it broke", 3)


async def test_a_wait_still_ends_on_a_bus_that_was_not_set_up_for_timers(henshin):
    calls = []

    async def handler(event):
        calls.append(event.case)
        if len(calls) == 1:
            raise Later(3600)

    henshin.use_timings(ack_wait=1)
    await probe(henshin, handler)
    await TimerStore(henshin.bus, "notifier").stream.api("STREAM.DELETE")
    await receive(henshin, "c1")
    await eventually(lambda: len(calls) == 2)
