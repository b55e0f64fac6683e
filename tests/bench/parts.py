"""The measurements. Each part yields rows of the table."""

import asyncio
import os
import sys
import time
from functools import partial
from itertools import count, islice
from statistics import median, quantiles
from typing import NamedTuple

from henshin_contracts.subjects import SERVICES
from henshin_runtime.stores.send_controls import StopSwitch
from tests.bench import contenders, history
from tests.bench.rig import cpu_seconds, megabytes
from tests.bench.workload import MOST, letter
from tests.support.console import Approver
from tests.support.harness import eventually
from tests.support.standins.slack import Slack

WARM_UP = 100
FLAT = 0.1
CASES = int(os.environ.get("CASES", "100000"))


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


def _letters(start, size):
    return [letter(number) for number in range(start, start + size)]


def _note(text):
    print(f"{time.strftime('%T')} {text}", file=sys.stderr, flush=True)


async def _warm_load(rig, contender, size, **options):
    await rig.load(contender, _letters(0, WARM_UP))
    return await rig.load(contender, _letters(WARM_UP, size), **options)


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
    async with contenders.henshin(rig, HENSHIN_CASCADE="true", **rig.gemini.env) as services:
        cascade = await rig.load(services, [letter(n, unusual=n % 3 == 0) for n in range(150)])

    yield at_most("CPU a mail with `local`, against the baseline", local.total / baseline.total, 0.7, "×")
    yield at_most("CPU a mail with Gemini, against the baseline", gemini.total / baseline.total, 1.3, "×")
    yield at_least("Throughput with `local`, against the baseline", local.rate / baseline.rate, 2, "×")
    yield at_least("Throughput with `local`, against the floor", local.rate / floor.rate, 0.3, "×")
    result = f"{gemini.model_calls:g} (the baseline makes {baseline.model_calls:g})"
    yield Row("Model calls for a template reply", result, "1", gemini.model_calls == 1)
    yield at_most("With the cascade, where two thirds is routine", cascade.model_calls, 0.5, "calls a mail")
    sizes = {"cascade": cascade, "model alone": gemini, "baseline": baseline}
    yield Row(
        "Characters sent to the model, a mail", _each({k: v.sent_to_model for k, v in sizes.items()}, 0)
    )
    yield Row("Model calls for 20 automatic mails", str(automatic), "0", automatic == 0)
    yield at_least("One agent replica, with a model that takes 1 s", slow.rate, 30, "mails/s")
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
        # The decider learns from those verdicts after a rest of up to half a minute, which is not idling.
        await asyncio.sleep(40)
        before, start = cpu_seconds(services.pids), time.monotonic()
        await asyncio.sleep(30)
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


def _disk(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


async def _held_reply(services, one):
    """Approves a reply while sending is paused."""
    await StopSwitch(services.henshin.bus).set(paused=True, by="bench")
    card = await services.card(one)
    await services.approve(card)
    await services.henshin.reaches(card.id, "scheduled")


async def growth(rig, mails=10_000, cases=CASES):
    """Memory over 10,000 mails, then a history of 100,000 cases, or of $CASES, against those 10,000."""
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
        await _held_reply(services, held := letter(13_000))
        await services.stop()
        await history.write(henshin, recordings, cases - mails)
        _note(f"The journal holds {cases:,} cases")
        await StopSwitch(henshin.bus).set(paused=False, by="bench")
        start, left = time.monotonic(), rig.arrival(held)
        starting = asyncio.create_task(services.start())
        await asyncio.wait([left, starting], return_when=asyncio.FIRST_COMPLETED)
        first_send = time.monotonic() - start if left.done() else None
        await starting
        await history.in_view(henshin, cases - mails)
        rebuilt = time.monotonic() - start
        _note(f"The views are rebuilt after {rebuilt:.0f} s")
        await rig.load(services, _letters(mails, WARM_UP))
        long = await rig.load(services, _letters(mails + WARM_UP, mails // 10))
        for one in _letters(12_000, 100):
            card = await services.card(one)
        # The pages do not wait for the view, and `trace` does.
        await henshin.trace(letter(12_099).sender)
        async with Approver(henshin) as approver:
            assert "100" in (await approver.sign_in()).text("#tabs")
            paths = {"Queue page": "/", "Conversation page": f"/cases/{card.id}"}
            pages = {name: await _median_ms(partial(approver.get, path)) for name, path in paths.items()}
            words = ("earlier77777@example.org", "teapot", "営業時間", "返品")
            searches = {one: await _median_ms(partial(approver.get, "/", tab="all", q=one)) for one in words}
        pages["`trace` by address"] = await _median_ms(lambda: henshin.trace(letter(mails).sender))
        largest = megabytes(services.pids)
        await services.stop()
        views = {
            one.stem[:-2]: one.stat().st_size for one in (services.folder / "data/views").glob("*.sqlite")
        }
        store = _disk(services.folder / "nats")

    for row in _memory_rows("`local`", {name: max(late[name], largest[name]) for name in late}):
        yield row
    grown = {name: late[name] - early[name] for name in SERVICES}
    most = max(grown[name] / early[name] for name in SERVICES)
    yield Row(
        "Memory growth from mail 2,000 to 10,000, MB", _each(grown), f"flat: ≤ {FLAT:.0%}", most <= FLAT
    )
    at, detail = f"at {cases:,} cases", f" ({long.total:.1f} ms against {short.total:.1f} ms)"
    yield at_most(f"CPU a mail {at}, against 10,000", long.total / short.total, 1.2, "×", detail)
    for name, milliseconds in pages.items():
        yield at_most(f"{name} {at}", milliseconds, 200, "ms")
    yield at_most(f"Slowest search {at}", max(searches.values()), 500, "ms", f" ({_each(searches, 0)})")
    yield at_least("Rebuilding the views", (cases - mails) / rebuilt, 2800, "cases/s", f" ({rebuilt:.0f} s)")
    sent = "not before the views" if first_send is None else f"{first_send:.0f} s after the start"
    yield Row("An approved mail leaves during the rebuild", sent, "yes", first_send is not None)
    each = {name: size / cases / 1000 for name, size in views.items()}
    yield at_most("Disk in views for a case", sum(each.values()), 5, "KB", f" ({_each(each)})")
    yield Row(f"Disk {at}", f"NATS {store / 1e6:,.0f} MB, views {sum(views.values()) / 1e6:,.0f} MB")
    yield Row(
        f"NATS's memory at 10,000 and {cases:,} cases", f"{late['NATS']:.0f} and {largest['NATS']:.0f} MB"
    )


async def source(rig, rows=500_000):
    """The executor's peak memory with a large source, which then changes."""

    def peak():
        return megabytes(services.pids, "VmHWM")["executor"]

    async with contenders.henshin(rig) as services:
        await rig.load(services, _letters(0, WARM_UP))
        before, orders = peak(), services.henshin.playbook / "data/orders.csv"
        more = (f"B-{n},C-{n},b{n}@example.org,Cast iron teapot,12400,shipped,2027-01-08\n" for n in count())
        for start, added in ((200, rows - MOST // 2), (204, 1)):
            with orders.open("a") as file:
                file.writelines(islice(more, added))
            seconds = 4 / (await rig.load(services, _letters(start, 4))).rate
        detail = f" ({seconds:.1f} s to read it)"
        yield at_most(
            f"More memory for a source of {rows:,} rows, reload included", peak() - before, 100, "MB", detail
        )


PARTS = {part.__name__: part for part in (compare, idle, growth, source)}
