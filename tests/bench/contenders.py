"""Starts each contender as real processes. Each has `pids`, `card(letter)` and `approve(card)`."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from types import SimpleNamespace

import httpx
import nats
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

from henshin_cli.local import servers
from henshin_contracts.subjects import SERVICES
from tests.bench.floor import HOPS
from tests.bench.workload import orders_csv
from tests.support.harness import ROOT, Henshin, eventually
from tests.support.standins.gemini import KEY, MODEL
from tests.support.standins.slack import APPROVER

HERE = Path(__file__).parent
BASELINE_PYTHON = ROOT / ".venv-baseline/bin/python"
# Nothing of the caller's keys, proxies or tracing may reach a contender.
CLEAN = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}


def _nats(folder, stack):
    port = servers.free_port()
    server = servers.nats(folder, port)
    stack.callback(server.stop)
    return f"nats://127.0.0.1:{port}", server.child.pid


async def _spawn(stack, *command, **environment):
    # Linux shares the cores out by session, and Henshin's processes have one each too.
    process = await asyncio.create_subprocess_exec(
        *map(str, command), stdin=PIPE, stdout=PIPE, env=CLEAN | environment, start_new_session=True
    )

    async def stop():
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()

    stack.push_async_callback(stop)
    return process


async def _watch(client, subject, callback):
    config = ConsumerConfig(ack_policy=AckPolicy.NONE, deliver_policy=DeliverPolicy.NEW)
    return await client.jetstream().subscribe(subject, cb=callback, config=config, manual_ack=True)


class Services:
    """Henshin's five processes. Mail enters as by `henshin submit`, and verdicts as by `henshin approve`."""

    def __init__(self, henshin, folder, nats_pid):
        self.henshin, self.folder = henshin, folder
        self.pids, self._processes = {"NATS": nats_pid}, []
        self._cards = defaultdict(asyncio.Future)

    async def start(self):
        self._watching = await _watch(self.henshin.bus.client, "henshin.prepared.*.*", self._prepared)
        for name in SERVICES:
            environment = CLEAN | self.henshin.env | {"HENSHIN_HTTP_PORT": str(self.henshin.ports[name])}
            command = (sys.executable, "-m", "henshin_cli", "serve", name)
            self._processes.append(servers.Process(name, command, self.folder / f"{name}.log", environment))
            self.pids[name] = self._processes[-1].child.pid
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:

            async def ready(process):
                process.check_alive()
                with suppress(httpx.TransportError):
                    return (await http.get(f"{self.henshin.url(process.name)}/readyz")).is_success

            for process in self._processes:
                await eventually(lambda process=process: ready(process), 3600)

    async def stop(self):
        for process in self._processes:
            process.child.terminate()
        while self._processes:
            await asyncio.to_thread(self._processes.pop().stop)
        with suppress(nats.errors.BadSubscriptionError):
            await self._watching.unsubscribe()

    async def card(self, letter):
        case = await self.henshin.submit(letter.raw)
        prepared = await self._cards[case]
        del self._cards[case]
        assert prepared["outcome"].get("to") == letter.sender, prepared["outcome"]
        return SimpleNamespace(id=case, digest=prepared["digest"])

    async def approve(self, card):
        await self.henshin.give(card)

    async def _prepared(self, message):
        prepared = json.loads(message.data)
        self._cards[prepared["case"]].set_result(prepared)


@asynccontextmanager
async def henshin(rig, **environment):
    folder, spans_before = Path(mkdtemp(dir=rig.folder)), rig.span_bytes
    async with AsyncExitStack() as stack:
        url, nats_pid = _nats(folder, stack)
        system = Henshin(folder, url, SimpleNamespace(smtp_url=rig.smtp.url, url=""))
        stack.push_async_callback(system.close)
        system.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": rig.collector, **environment}
        (system.playbook / "data/orders.csv").write_text(orders_csv())
        system.edit_playbook("sends_per_hour = 5000", "sends_per_hour = 1000000")
        system.edit_playbook(new=f'[approvers.mika]\nslack = "{APPROVER}"')
        await system.setup()
        services = Services(system, folder, nats_pid)
        stack.push_async_callback(services.stop)
        await services.start()
        yield services
    assert rig.span_bytes > spans_before, "no spans were exported"


@asynccontextmanager
async def baseline(rig):
    folder, cards = Path(mkdtemp(dir=rig.folder)), defaultdict(asyncio.Future)
    (folder / "orders.csv").write_text(orders_csv())
    async with AsyncExitStack() as stack:
        rig.gemini.private = False
        stack.callback(setattr, rig.gemini, "private", True)
        arguments = (folder, rig.smtp.port, rig.gemini.url, MODEL)
        # -P keeps this folder's modules from hiding a library's.
        command = (BASELINE_PYTHON, "-P", HERE / "baseline.py", *arguments)
        process = await _spawn(stack, *command, GOOGLE_API_KEY=KEY)

        async def read_cards():
            async for line in process.stdout:
                cards.pop(thread := json.loads(line)["id"]).set_result(thread)

        async def card(letter):
            process.stdin.write(
                f"{json.dumps({'id': letter.sender, 'mail': letter.raw.decode()})}\n".encode()
            )
            return await cards[letter.sender]

        async def approve(thread):
            process.stdin.write(f"{json.dumps({'id': thread, 'verdict': 'approved'})}\n".encode())

        stack.callback(asyncio.create_task(read_cards()).cancel)
        yield SimpleNamespace(pids={"LangGraph": process.pid}, card=card, approve=approve)


@asynccontextmanager
async def floor(rig):
    cards = defaultdict(asyncio.Future)
    async with AsyncExitStack() as stack:
        url, nats_pid = _nats(Path(mkdtemp(dir=rig.folder)), stack)
        client = await nats.connect(url)
        stack.push_async_callback(client.close)
        await client.jetstream().add_stream(name="floor", subjects=["floor.>"])
        command = (sys.executable, "-P", HERE / "floor.py")
        hops = {hop: await _spawn(stack, *command, hop, url, rig.smtp.port) for hop in HOPS}
        for process in hops.values():
            assert await process.stdout.readline() == b"ready\n"

        async def prepared(message):
            case = message.subject.rpartition(".")[2]
            cards.pop(case).set_result((case, message.data))

        async def card(letter):
            waiting = cards[case := letter.sender.partition("@")[0]]
            await client.request(f"ask.submit.{case}", letter.raw, timeout=30)
            return await waiting

        async def approve(card):
            await client.request(f"ask.verdict.{card[0]}", card[1], timeout=30)

        await _watch(client, "floor.prepared.*", prepared)
        pids = {"NATS": nats_pid} | {hop: process.pid for hop, process in hops.items()}
        yield SimpleNamespace(pids=pids, card=card, approve=approve)
