"""The measurements. Each part yields rows of the table."""

import asyncio
import sys
import time
from statistics import median, quantiles
from typing import NamedTuple

from henshin_contracts.subjects import SERVICES
from tests.bench import contenders, history
from tests.bench.rig import cpu_seconds, megabytes
from tests.bench.workload import letter
from tests.support.console import Approver
from tests.support.harness import eventually
from tests.support.standins.slack import Slack

WARM_UP = 100
FLAT = 0.1


class Row(NamedTuple):
    measure: str
    result: str
    target: str = ""
    met: bool | None = None


def at_most(measure, value, limit, unit, detail=""):
    return Row(measure, f"{_number(value)} {unit}{detail}", f"≤ {limit} {unit}", value <= limit)


def at_least(measure, value, limit, unit, detail=""):
    return Row(measure, f"{_number(value)} {unit}{detail}", f"≥ {limit} {unit}", value >= limit)


def _number(value):
    return f"{value:.2f}" if value < 10 else f"{value:,.0f}"


def _each(values, digits=1):
    return ", ".join(f"{name} {value:.{digits}f}" for name, value in values.items())


def _letters(start, count):
    return [letter(number) for number in range(start, start + count)]


def _note(text):
    print(f"{time.strftime('%T')} {text}", file=sys.stderr, flush=True)


async def _warm_load(rig, contender, count, **options):
    await rig.load(contender, _letters(0, WARM_UP))
    return await rig.load(contender, _letters(WARM_UP, count), **options)


def _load_row(name, load):
    _note(f"{name}: {load.total:.1f} ms of CPU a mail, {load.rate:.0f} mails/s")
    shares = f" ({_each(load.cpu)})" if len(load.cpu) > 1 else ""
    return Row(name, f"{load.rate:.0f} mails/s; {load.total:.1f} ms of CPU a mail{shares}")


def _memory_rows(model, memory):
    others = {name: memory[name] for name in SERVICES if name != "decision-agent"}
    detail = f" ({_each(others, 0)})"
    yield at_most(f"Memory with {model}, largest other service", max(others.values()), 150, "MB", detail)
    yield at_most(f"Memory with {model}, the agent", memory["decision-agent"], 300, "MB")


async def compare(rig):
    """Henshin, the baseline and the floor; model calls; a model that takes 1 s."""
    async with contenders.baseline(rig) as graph:
        baseline = await _warm_load(rig, graph, 400)
    yield _load_row("Baseline: LangGraph", baseline)
    async with contenders.floor(rig) as relay:
        floor = await _warm_load(rig, relay, 3000)
    yield _load_row("Floor: bare nats-py", floor)
    async with contenders.henshin(rig) as services:
        local = await _warm_load(rig, services, 1000)
    yield _load_row("Henshin with `local`", local)
    async with contenders.henshin(rig, **rig.gemini.env) as services:
        gemini = await _warm_load(rig, services, 600)
        yield _load_row("Henshin with Gemini", gemini)

        calls = rig.model_calls
        for number in range(1000, 1020):
            case = await services.henshin.submit(letter(number, "Auto-Submitted: auto-replied").raw)
        await services.henshin.reaches(case, "ignored")
        # The agent takes mail in order, so this one's reply comes after it has seen the others.
        await rig.load(services, [letter(1020)])
        automatic = rig.model_calls - calls - 1

        rig.gemini.latency = 1
        slow = await rig.load(services, _letters(2000, 400), in_flight=128)
        rig.gemini.latency = 0
        memory = megabytes(services.pids)

    yield at_most("CPU a mail with `local`, against the baseline", local.total / baseline.total, 0.5, "×")
    yield at_most("CPU a mail with Gemini, against the baseline", gemini.total / baseline.total, 1.0, "×")
    yield at_least("Throughput with `local`, against the baseline", local.rate / baseline.rate, 2, "×")
    yield at_least("Throughput with `local`, against the floor", local.rate / floor.rate, 0.3, "×")
    result = f"{gemini.model_calls:g} (the baseline makes {baseline.model_calls:g})"
    yield Row("Model calls for a template reply", result, "1", gemini.model_calls == 1)
    yield Row("Model calls for 20 automatic mails", str(automatic), "0", automatic == 0)
    yield at_least("One agent replica, with a model that takes 1 s", slow.rate, 25, "mails/s")
    for row in _memory_rows("Gemini", memory):
        yield row


async def idle(rig, samples=20):
    """Latency and CPU of a quiet system that has Slack."""
    async with Slack() as slack, contenders.henshin(rig, **slack.env) as services:
        to_card, to_smtp = [], []
        for one in _letters(0, samples + 2):
            posts, start = len(slack.called("chat.postMessage")), time.monotonic()
            card = await services.card(one)
            posted = await eventually(lambda posts=posts: slack.called("chat.postMessage")[posts:])
            to_card.append(posted[0] - start)
            await asyncio.sleep(0.1)
            start = time.monotonic()
            await rig.approved(services, one, card)
            to_smtp.append(time.monotonic() - start)
            # Slack allows a channel one post a second, and the result is a post too.
            await asyncio.sleep(2.1)
        before, start = cpu_seconds(services.pids), time.monotonic()
        await asyncio.sleep(10)
        seconds = time.monotonic() - start
        shares = {
            name: (now - before[name]) / seconds * 100 for name, now in cpu_seconds(services.pids).items()
        }
    for name, times in (("Received to Slack card", to_card[2:]), ("Verdict to SMTP", to_smtp[2:])):
        p95 = quantiles(times, n=20, method="inclusive")[-1] * 1000
        yield at_most(f"{name} when idle, p95", p95, 100, "ms", f" (median {median(times) * 1000:.0f} ms)")
    yield at_most("Idle CPU, share of one core", sum(shares.values()), 2, "%", f" ({_each(shares)})")


async def _median_ms(action):
    times = []
    for _ in range(9):
        start = time.perf_counter()
        await action()
        times.append((time.perf_counter() - start) * 1000)
    return median(times)


async def growth(rig, mails=10_000, cases=100_000):
    """Memory over 10,000 mails, then a history of 100,000 cases against those 10,000."""
    async with contenders.henshin(rig) as services:
        henshin, recordings = services.henshin, []
        await rig.load(services, _letters(0, mails // 5))
        early = megabytes(services.pids)
        await rig.load(services, _letters(mails // 5, mails * 7 // 10))
        short = await rig.load(services, _letters(mails * 9 // 10, mails // 10))
        late = megabytes(services.pids)
        _note(f"{mails:,} mails are answered")
        for one in _letters(0, 4):
            recordings.append(await history.record(henshin, await henshin.submit(one.raw), one))
        await services.stop()
        await history.write(henshin, recordings, cases - mails)
        _note(f"The journal holds {cases:,} cases")
        start = time.monotonic()
        await services.start()
        await history.in_view(henshin, cases - mails)
        rebuilt = time.monotonic() - start
        await rig.load(services, _letters(mails, WARM_UP))
        long = await rig.load(services, _letters(mails + WARM_UP, mails // 10))
        for one in _letters(12_000, 100):
            await services.card(one)
        # The queue page does not wait for the view, and `trace` does.
        await henshin.trace(letter(12_099).sender)
        async with Approver(henshin) as approver:
            assert "100" in (await approver.sign_in()).text("#tabs")
            page = await _median_ms(lambda: approver.get("/"))
        trace = await _median_ms(lambda: henshin.trace(letter(mails).sender))
        largest = megabytes(services.pids)

    for row in _memory_rows("`local`", {name: max(late[name], largest[name]) for name in late}):
        yield row
    grown = {name: late[name] - early[name] for name in SERVICES}
    most = max(grown[name] / early[name] for name in SERVICES)
    yield Row(
        "Memory growth from mail 2,000 to 10,000, MB", _each(grown), f"flat: ≤ {FLAT:.0%}", most <= FLAT
    )
    detail = f" ({long.total:.1f} ms against {short.total:.1f} ms)"
    yield at_most("CPU a mail at 100,000 cases, against 10,000", long.total / short.total, 1.2, "×", detail)
    yield at_most("Queue page at 100,000 cases", page, 200, "ms")
    yield at_most("`trace` by address at 100,000 cases", trace, 200, "ms")
    yield Row("Start, with 90,000 cases to add to the views", f"{rebuilt:.0f} s")
    yield Row("NATS's memory at 10,000 and 100,000 cases", f"{late['NATS']:.0f} and {largest['NATS']:.0f} MB")


PARTS = {part.__name__: part for part in (compare, idle, growth)}
