import asyncio
import json
import logging

import httpx
import pytest

from henshin_cli.local import servers
from henshin_contracts import Mail, Notified, Parked, Received
from henshin_contracts.requests import ListParked, Retry
from henshin_runtime.app import consumer
from henshin_runtime.bus.files import CHUNK
from henshin_runtime.bus.requests import ask, replies
from henshin_runtime.errors import Later, Misconfigured, Refused
from henshin_runtime.telemetry.logs import JsonFormatter
from henshin_runtime.telemetry.tracing import event_envelope
from tests.support.harness import Henshin, eventually, serve
from tests.support.probe import application_with, probe, receive


async def parked(henshin):
    return [event async for event in replies(henshin.bus, ListParked())]


async def test_the_first_of_many_writers_wins_a_slot(henshin):
    await henshin.setup()
    rivals = [
        Notified(**event_envelope("c1"), what="card", where="x", reference={"n": str(n)}) for n in range(30)
    ]
    stored = await asyncio.gather(*map(henshin.bus.journal.append, rivals))
    assert sum(one == rival for one, rival in zip(stored, rivals, strict=True)) == 1
    assert all(one == stored[0] for one in stored)

    subject = f"{henshin.bus.prefix}.notified.c1.card-x"
    assert b"error" in (await henshin.bus.client.request(subject, b"without the header")).data
    assert await henshin.bus.journal.read(Notified, "c1", "card-x") == stored[0]


async def test_files_of_any_length_come_back_whole_until_deleted(henshin):
    await henshin.setup()
    files = henshin.bus.files
    for size in (0, 1, CHUNK, 2 * CHUNK + 1):
        name = await files.put("c1", b"x" * size)
        assert await files.get("c1", name) == b"x" * size
    await files.delete("c1")
    with pytest.raises(Refused, match="not on the bus"):
        await files.get("c1", name)


async def test_a_failing_message_is_retried_then_parked_then_retried_by_a_person(henshin):
    henshin.use_timings(retry_delays=(0.01, 0.01))
    calls, broken = [], True

    async def handler(event):
        calls.append(event.case)
        if broken and event.case == "poison":
            raise ValueError("it broke")

    await probe(henshin, handler)
    await henshin.start("approval")
    for case in ("poison", "fine"):
        await receive(henshin, case)
    (event,) = await eventually(lambda: parked(henshin))
    assert (event.case, event.reason) == ("poison", "ValueError: it broke")
    assert (calls.count("poison"), calls.count("fine")) == (3, 1)

    await ask(henshin.bus, Retry(case="poison", user="ann"))
    await eventually(lambda: henshin.bus.journal.read(Parked, "poison", event.slot[:-1] + "2"))
    broken = False
    assert (await henshin.cli("retry", "--all")).code == 0
    await eventually(lambda: calls.count("poison") == 5)
    assert await parked(henshin) == []


async def test_waiting_messages_do_not_block_fresh_ones(henshin):
    handled = []

    async def handler(event):
        if event.case != "fresh":
            raise Later(3600)
        handled.append(event.case)

    await probe(henshin, handler, workers=2)
    for number in range(1100):
        await receive(henshin, f"waiting{number}")
    await receive(henshin, "fresh")
    assert await eventually(lambda: handled) == ["fresh"]


async def test_a_slow_handler_runs_once_and_finishes_through_a_stop(henshin):
    henshin.use_timings(ack_wait=2)
    steps = []

    async def handler(event):
        steps.append("start")
        await asyncio.sleep(3)
        steps.append("past the wait for an acknowledgement")
        await asyncio.sleep(0.5)
        steps.append("end")

    await probe(henshin, handler)
    await receive(henshin, "slow")
    await eventually(lambda: len(steps) >= 2)
    await henshin.stop()
    assert steps == ["start", "past the wait for an acknowledgement", "end"]
    info = await henshin.bus.journal.stream.api("CONSUMER.INFO", of="notifier-received")
    assert (info["num_ack_pending"], info["num_pending"]) == (0, 0)


async def test_a_malformed_message_is_parked_with_its_cause_and_work_goes_on(henshin):
    await henshin.start()
    future = (
        Received(**event_envelope("future"), trigger=Mail())
        .model_dump_json()
        .replace('version":1', 'version":9')
    )
    for case, body in (("junk", "{not json"), ("future", future)):
        await henshin.bus.client.request(f"{henshin.bus.prefix}.received.{case}.0", body.encode())
    assert "not a valid received event" in (await henshin.reaches("junk", "parked")).reason
    assert "schema_version" in (await henshin.reaches("future", "parked")).reason
    await henshin.sent()
    await ask(henshin.bus, Retry(case="junk", user="ann", dismiss=True))
    await henshin.reaches("junk", "closed")


async def test_readiness_follows_the_consumer_and_a_lost_one_is_made_again(henshin, monkeypatch):
    handled = []

    async def handler(event):
        handled.append(event.case)

    service = await probe(henshin, handler)
    await eventually(lambda: _is_ready(service))
    async with httpx.AsyncClient(base_url=henshin.url("notifier")) as http:
        assert (await http.get("/healthz")).status_code == 200
        with monkeypatch.context() as patch:
            patch.setattr(consumer, "create_consumer", lambda *_: asyncio.sleep(0))
            await henshin.bus.journal.stream.api("CONSUMER.DELETE", of="notifier-received")
            response = await http.get("/readyz")
        assert (response.status_code, list(response.json()["troubles"])) == (503, ["notifier-received"])
        await receive(henshin, "after")
        assert await eventually(lambda: handled) == ["after"]
        assert 'henshin_messages_total{consumer="notifier-received"' in (await http.get("/metrics")).text


async def _is_ready(service):
    return not await service.health.failing_checks()


async def test_work_and_its_trace_go_on_after_the_bus_and_the_services_restart(tmp_path, outbox):
    port = servers.free_port()
    server = servers.nats(tmp_path, port)
    henshin = Henshin(tmp_path, f"nats://127.0.0.1:{port}", outbox)
    try:
        await henshin.start()
        waiting = await henshin.waiting()
        await henshin.stop("approval")
        server.child.kill()
        server.child.wait()
        executor = next(service for service, _ in henshin.running if service.name == "executor")
        await eventually(lambda: not executor.bus.client.is_connected)
        assert "bus" in await executor.health.failing_checks()
        server.start()
        await henshin.start("approval")
        await eventually(lambda: henshin.bus.client.is_connected)
        await henshin.give(waiting)
        await henshin.reaches(waiting.id, "sent")
        assert [mail["X-Henshin-Trace-Id"] for mail in outbox.messages()] == [waiting.trace_id]
    finally:
        await henshin.close()
        server.stop()


async def test_a_port_in_use_is_named(henshin):
    await henshin.start("notifier")
    with pytest.raises(Misconfigured, match=f"{henshin.ports['notifier']}.*in use.*HENSHIN_HTTP_PORT"):
        await serve(application_with(henshin))


async def test_logs_are_json_with_the_trace_id_and_without_the_mail(henshin, monkeypatch):
    henshin.use_timings(retry_delays=())
    lines = []
    sink = logging.Handler()
    sink.emit = lambda record: lines.append(JsonFormatter("notifier").format(record))
    monkeypatch.setattr(logging.getLogger("henshin"), "handlers", [sink])

    async def handler(event):
        raise ValueError("my card number")

    await probe(henshin, handler)
    event = await receive(henshin, "c1")
    (line,) = await eventually(lambda: [line for line in lines if "handler failed" in line])
    assert json.loads(line)["trace_id"] == event.trace_id
    assert "card number" not in "".join(lines)
