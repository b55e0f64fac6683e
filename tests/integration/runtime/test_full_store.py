import asyncio
import shutil
from contextlib import suppress
from itertools import count

import httpx
import pytest

from henshin_cli.doctor import examine
from henshin_cli.local import servers
from henshin_contracts import Decided
from henshin_contracts.requests import Erase, ListParked
from henshin_runtime.app.consumer import HANDLED
from henshin_runtime.bus.jetstream import StoreFull
from henshin_runtime.bus.requests import ask, replies
from henshin_runtime.errors import Refused
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.stores.thread_heads import Head
from tests.support.cluster import start_cluster, try_setup
from tests.support.console import Approver
from tests.support.harness import Henshin, eventually, mail
from tests.support.small_store import FILLER, fill, small_nats
from tests.support.standins.slack_fixture import slack_fixture  # noqa: F401


@pytest.fixture
async def henshin(request, tmp_path, outbox):
    port = servers.free_port()
    server = small_nats(tmp_path, port, megabytes=16, quota=getattr(request, "param", "") == "quota")
    system = Henshin(tmp_path, f"nats://127.0.0.1:{port}", outbox)
    yield system
    await system.close()
    server.stop()


async def readiness(henshin, service):
    async with httpx.AsyncClient() as http:
        return (await http.get(f"{henshin.url(service)}/readyz")).json()


async def test_a_store_that_fills_up_is_warned_of_then_reported_then_called_off(henshin, slack):
    def alerts():
        return [message["text"] for message in slack.messages]

    async def doctor():
        return (await examine(henshin.env))[0]

    async def not_ready():
        return all([(await readiness(henshin, name))["troubles"] for name in ("approval", "notifier")])

    await henshin.start("approval", "notifier")
    assert (await henshin.bus.room.usage()).limit == pytest.approx(16 * 2**20, rel=0.01)
    assert (await doctor()).status == "ok"

    await fill(henshin.bus, until=0.82)
    await eventually(lambda: alerts() == ["The bus's store is over 80% full."])
    answer = await readiness(henshin, "approval")
    assert answer["ready"]
    assert "of 16 MB" in answer["warnings"]["store"]
    assert "running out of room" in (await doctor()).detail

    async with Approver(henshin) as approver:
        await approver.sign_in()
        await fill(henshin.bus)
        await eventually(not_ready)
        assert "store is full" in (await approver.get("/")).text("#notices")
    await eventually(lambda: "store is full" in alerts()[-1])
    finding = await doctor()
    assert (finding.status, "max_file_store" in finding.detail) == ("failed", True)

    await henshin.bus.files.delete(FILLER)
    await eventually(lambda: "has room again" in alerts()[-1])
    assert (await readiness(henshin, "notifier"))["ready"]


async def test_a_full_store_parks_and_loses_nothing_and_work_goes_on_when_there_is_room(henshin, inbox):
    henshin.env["HENSHIN_INBOX_URL"] = inbox.url
    henshin.use_timings(retry_delays=(0.01,), ack_wait=1)
    await henshin.start("ingest")
    accepted = await henshin.submit()
    await fill(henshin.bus)
    inbox.deliver(mail(sender="kim@example.org"))
    with pytest.raises(Refused, match="store is full"):
        await henshin.submit(mail(sender="lee@example.org"))
    waits = HANDLED.labels("decision-agent-received", "interrupted")._value
    before = waits.get()
    await henshin.start("decision-agent", "executor", "approval")
    await eventually(lambda: waits.get() >= before + 3)
    assert await henshin.bus.journal.read(Decided, accepted, 1) is None

    await henshin.bus.files.delete(FILLER)

    async def both_wait_for_a_person():
        return len(await henshin.cases("awaiting_approval")) == 2

    await eventually(both_wait_for_a_person)
    assert [one async for one in replies(henshin.bus, ListParked())] == []


@pytest.mark.parametrize("henshin", ["server", "quota"], indirect=True)
async def test_a_write_that_finds_no_room_leaves_the_old_value(henshin):
    await henshin.setup()
    threads = henshin.bus.bucket("threads", Head)
    await threads.put("thread", Head(case="old"))
    await fill(henshin.bus)
    for size in (50_000, 1000):
        with suppress(StoreFull):
            for number in count():
                await henshin.bus.files.put(FILLER, str(number).encode().ljust(size))
    with pytest.raises(StoreFull):
        await threads.put("thread", Head(case="new" * 1000))
    assert await threads.get("thread") == Head(case="old")


@pytest.mark.parametrize("henshin", ["server", "quota"], indirect=True)
async def test_pause_and_erase_work_again_and_again_in_a_full_store(henshin):
    await henshin.start("ingest", "approval")
    cases = [await henshin.submit(mail(sender=f"p{number}@example.org")) for number in range(3)]
    switch = StopSwitch(henshin.bus)
    for number, case in enumerate(cases):
        await fill(henshin.bus)
        await switch.set(paused=number != 1, by="test")
        assert bool(await switch.paused()) == (number != 1)
        await fill(henshin.bus)
        assert (await ask(henshin.bus, Erase(address=f"p{number}@example.org"))).cases == (case,)


async def test_a_burst_stops_short_of_a_clusters_quota_and_leaves_room_to_pause(tmp_path, outbox):
    nodes, urls = start_cluster(tmp_path / "nats", megabytes=340)
    henshin = Henshin(tmp_path, urls, outbox)
    henshin.env["HENSHIN_REPLICAS"] = "3"
    try:
        await eventually(lambda: try_setup(henshin), 60)
        await fill(henshin.bus)
        await asyncio.sleep(2)  # Until each node has reported its use.
        usage = await henshin.bus.room.usage()
        assert usage.full
        assert usage.used < usage.limit
        with pytest.raises(StoreFull):
            await henshin.bus.files.put(FILLER, b"new and small")
        await StopSwitch(henshin.bus).set(paused=True, by="test")
        assert await StopSwitch(henshin.bus).paused()
    finally:
        await henshin.close()
        for node in nodes.values():
            node.child.kill()
            node.child.wait()
        shutil.rmtree(tmp_path / "nats")
