"""What the faults strike: a three-node cluster, two processes of each service, and the world outside."""

import asyncio
import os
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import httpx

from henshin_cli.local import servers
from henshin_contracts.subjects import SERVICES
from henshin_runtime.bus.jetstream import BusError, call
from henshin_runtime.clock import Timings
from tests.chaos.launcher import SHORT
from tests.support.cluster import start_cluster
from tests.support.harness import ROOT, Box, Henshin, eventually
from tests.support.standins.gemini import Gemini
from tests.support.standins.slack import APPROVER, Slack
from tests.support.standins.smtp import SmtpServer

PATIENCE = 150


def number_of(address):
    """Each mail has a sender of its own, so the envelope alone says which one a reply answers."""
    return int(address.partition("@")[0].removeprefix("customer"))


class Stack:
    def __init__(self, folder, *, short):
        self.folder, self.short = folder, short
        self.claim_seconds = (SHORT if short else Timings()).claim
        self.armed = folder / "armed"
        self.nodes, self.replicas, self.ports = {}, {}, {}
        self.arrivals = []
        """The time and the mail, for all that the SMTP server kept."""
        self.struck = set()
        """Processes that a fault holds dead or frozen."""

    @property
    def services(self):
        return [process for replicas in self.replicas.values() for process in replicas]

    async def ready(self, process):
        process.check_alive()
        with suppress(httpx.HTTPError):
            return (await self._http.get(f"http://127.0.0.1:{self.ports[process]}/readyz")).is_success
        return False

    async def leader(self):
        """The journal's leader, once all three copies are current."""
        with suppress(BusError):
            if _current(info := await self.bus.journal.stream.api("STREAM.INFO")):
                return self.nodes[info["cluster"]["leader"]]
        return None

    async def lagging(self):
        """The streams and consumers without three current copies. Each of them elects on its own."""
        journal = self.bus.journal.stream
        try:
            streams = await call(self.bus.client, "$JS.API.STREAM.LIST")
            # CONSUMER.LIST would wait for the consumers of views, which die with their node.
            names = (await journal.api("CONSUMER.NAMES"))["consumers"]
            consumers = {
                one: await journal.api("CONSUMER.INFO", of=one) for one in names if one.startswith(SERVICES)
            }
        except BusError as error:
            return {"cluster": str(error)}
        groups = {one["config"]["name"]: one for one in streams["streams"]} | consumers
        missing = dict.fromkeys(streams.get("missing") or (), "no leader")
        return missing | {name: one.get("cluster") for name, one in groups.items() if not _current(one)}

    @asynccontextmanager
    async def running(self, *, claim=True, replicas=2):
        self.armed.mkdir(parents=True)
        async with AsyncExitStack() as stack:
            self._http = await stack.enter_async_context(httpx.AsyncClient(trust_env=False))
            self.smtp = await stack.enter_async_context(SmtpServer(on_accept=self._arrived))
            self.gemini = await stack.enter_async_context(Gemini(keep=False))
            self.slack = await stack.enter_async_context(Slack())
            self.inbox, self.sent = (self._mailpit(stack, name) for name in ("inbox", "sent"))
            self.nodes, urls = start_cluster(self.folder / "nats")
            stack.callback(self._kill_all)
            henshin = Henshin(self.folder, urls, self.sent)
            stack.push_async_callback(henshin.close)
            henshin.env |= self.gemini.env | self.slack.env
            henshin.env |= {
                "HENSHIN_REPLICAS": "3",
                "HENSHIN_SMTP_URL": self.smtp.url,
                "HENSHIN_INBOX_URL": self.inbox.url,
            }
            henshin.edit_playbook("sends_per_hour = 5000", "sends_per_hour = 1_000_000")
            henshin.edit_playbook(new="[budgets]\ntokens_per_day = 1_000_000_000")
            henshin.edit_playbook(new=f'[approvers.mika]\nslack = "{APPROVER}"')
            if self.short:
                henshin.clock.timings = SHORT
            await eventually(lambda: _set_up(henshin), PATIENCE)
            self.bus = henshin.bus
            flags = ["--short"] * self.short + ["--without-claim"] * (not claim)
            for name in SERVICES:
                self.replicas[name] = [self._serve(name, n + 1, henshin.env, flags) for n in range(replicas)]
            for process in self.services:
                await eventually(lambda process=process: self.ready(process), PATIENCE)
            yield self

    def _serve(self, service, replica, settings, flags):
        name, port = f"{service}-{replica}", servers.free_port()
        command = [sys.executable, "-m", "tests.chaos.launcher", service, self.armed, *flags]
        own = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), "HENSHIN_HTTP_PORT": str(port)}
        process = servers.Process(name, command, self.folder / f"logs/{name}.log", settings | own)
        self.ports[process] = port
        return process

    def _mailpit(self, stack, name):
        box = Box(servers.free_port(), servers.free_port())
        stack.callback(servers.mailpit(self.folder, name, box.smtp_port, box.http_port).stop)
        stack.callback(box.api.close)
        return box

    def _arrived(self, mail):
        self.arrivals.append((time.time(), mail))
        # Only every second copy is filed, so that some doubts can be reconciled and some cannot.
        if number_of(mail.recipients[0]) % 2:
            asyncio.get_running_loop().run_in_executor(None, self.sent.deliver, mail.raw)

    def _kill_all(self):
        for process in (*self.ports, *self.nodes.values()):
            process.child.kill()
            process.child.wait()


def _current(info):
    cluster = info.get("cluster", {})
    return cluster.get("leader") and [peer["current"] for peer in cluster.get("replicas", ())] == [True, True]


async def _set_up(henshin):
    """False while the cluster has no leader yet."""
    with suppress(BusError):
        await henshin.setup()
        return True
    return False
