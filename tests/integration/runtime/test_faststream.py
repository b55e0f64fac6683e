"""The services as FastStream's own tools and clients meet them, each in a process of its own."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager

import httpx
import pytest
from faststream.nats import NatsBroker

from henshin_cli.bootstrap import create_app
from henshin_cli.local import servers
from henshin_contracts import Decided, Mail, Received
from henshin_contracts.subjects import SERVICES
from henshin_runtime.telemetry.tracing import event_envelope
from tests.bench.rig import cpu_seconds
from tests.support.harness import Henshin, eventually


@asynccontextmanager
async def faststream_run(henshin, name):
    target = f"henshin_{name.replace('-', '_')}.app:create_app"
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "faststream", "run", target, "--factory"),
        env=os.environ | henshin.env | {"HENSHIN_HTTP_PORT": str(henshin.ports[name])},
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def status(henshin, name, path="/readyz"):
    try:
        async with httpx.AsyncClient() as http:
            return (await http.get(henshin.url(name) + path)).status_code
    except httpx.TransportError:
        return None


async def answers(henshin, name, code):
    async def does():
        return await status(henshin, name) == code

    await eventually(does, 90)


async def test_faststream_run_serves_a_mail_and_stops_cleanly(henshin, outbox):
    await henshin.start(*(name for name in SERVICES if name != "executor"))
    async with faststream_run(henshin, "executor") as process:
        await answers(henshin, "executor", 200)
        await henshin.sent()
        process.terminate()
        _, log = await process.communicate()
    assert (process.returncode, len(outbox.messages())) == (0, 1)
    assert b'"message": "Started"' in log and b"Traceback" not in log


async def test_sigterm_ends_a_service_that_still_waits_for_setup(henshin):
    async with faststream_run(henshin, "notifier") as process:
        await answers(henshin, "notifier", 503)
        process.terminate()
        assert await process.wait() == 0


async def test_an_event_from_a_faststream_publisher_is_handled_and_gets_no_reply(henshin):
    await henshin.start("decision-agent")
    replies = await henshin.bus.client.subscribe("somewhere")
    async with NatsBroker(henshin.env["HENSHIN_NATS_URL"]) as broker:
        await broker.publish(
            Received(**event_envelope("c1"), trigger=Mail(text="When are you open?")),
            f"{henshin.bus.prefix}.received.c1.0",
            reply_to="somewhere",
            stream=henshin.bus.journal.stream.name,
        )
    await eventually(lambda: henshin.bus.journal.read(Decided, "c1", 1))
    await henshin.stop()
    await henshin.bus.client.flush()
    assert replies.pending_msgs == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
async def test_a_lost_journal_a_lost_bus_and_a_refused_login_spin_no_core_and_all_pass(tmp_path, outbox):
    port = servers.free_port()
    server = servers.nats(tmp_path, port)
    henshin = Henshin(tmp_path, f"nats://127.0.0.1:{port}", outbox)

    async def stays_quiet(process):
        await answers(henshin, "executor", 503)
        before = cpu_seconds({"it": process.pid})["it"]
        await asyncio.sleep(2.5)
        assert cpu_seconds({"it": process.pid})["it"] - before < 0.4

    try:
        await henshin.setup()
        async with faststream_run(henshin, "executor") as process:
            await answers(henshin, "executor", 200)
            await henshin.bus.journal.stream.api("STREAM.DELETE")
            await stays_quiet(process)
            await henshin.setup()
            await answers(henshin, "executor", 200)

            server.stop()
            command = [servers.program("nats-server"), "-a", "127.0.0.1", "-p", str(port), "--auth", "secret"]
            locked = servers.Process("nats", command, tmp_path / "locked.log")
            try:
                locked.wait_for(port)
                await stays_quiet(process)
            finally:
                locked.stop()
            server.start()
            await answers(henshin, "executor", 200)

            server.stop()
            await stays_quiet(process)
            process.terminate()
            assert await process.wait() == 0
    finally:
        await henshin.close()
        server.stop()


async def test_faststream_documents_a_service_under_the_released_names(henshin):
    await henshin.setup()
    document = create_app("executor", henshin.env).schema.to_specification().to_jsonable()
    assert {"executor-reads-reviewed", "executor-writes-claimed"} <= document["channels"].keys()
    assert "verdict" in document["components"]["schemas"]["Reviewed"]["properties"]
