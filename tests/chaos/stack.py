"""What the faults strike: a three-node cluster, two processes of each service, and the world outside."""

import asyncio
import os
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from types import SimpleNamespace

import httpx

from henshin_cli.local import servers
from henshin_contracts.subjects import SERVICES
from henshin_runtime.bus.jetstream import BusError, call
from henshin_runtime.clock import Timings
from tests.chaos.launcher import SHORT
from tests.chaos.proxy import Proxy
from tests.support.campaigns import add_club, members
from tests.support.cluster import start_cluster, try_setup
from tests.support.dovecot import Authority, Dovecot
from tests.support.harness import ROOT, Henshin, eventually
from tests.support.standins.gemini import Gemini
from tests.support.standins.oauth import OAuthServer
from tests.support.standins.slack import APPROVER, Slack
from tests.support.standins.smtp import SmtpServer

PATIENCE = 150


def number_of(address):
    """Each mail has a sender of its own, so the envelope alone says which one a reply answers."""
    return int(address.partition("@")[0].removeprefix("customer").removeprefix("member"))


def is_customer(address):
    """The others are the members of the club, who get one send to several people."""
    return address.startswith("customer")


class Stack:
    def __init__(self, folder, *, short):
        self.folder, self.short = folder, short
        self.claim_seconds = (SHORT if short else Timings()).claim
        self.armed = folder / "armed"
        self.nodes, self.replicas, self.ports = {}, {}, {}
        self.arrivals = []
        """The time and the mail, for all that the SMTP server kept."""
        self.members = members(8 if short else 300)
        self.links = {}
        """Each process's proxies, one for each node."""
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

    async def elected(self):
        """Whether the journal has a leader."""
        with suppress(BusError):
            return bool((await self.bus.journal.stream.api("STREAM.INFO"))["cluster"].get("leader"))
        return False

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
            dovecot = stack.enter_context(Dovecot(Authority(self.folder), stack.enter_context(OAuthServer())))
            self.account, self.imap = (
                dovecot.account(),
                await stack.enter_async_context(Proxy(dovecot.plain_port)),
            )
            self.nodes, urls = start_cluster(self.folder / "nats", megabytes=48 if self.short else 200)
            stack.callback(self._kill_all)
            imap = self.account.url(scheme="imap", port=self.imap.port)
            # The SMTP server files the copies, as Gmail does.
            outbox = SimpleNamespace(smtp_url=self.smtp.url, url=f"{imap}?copy=no")
            self.henshin = henshin = Henshin(self.folder, urls, outbox)
            stack.push_async_callback(henshin.close)
            henshin.env |= self.gemini.env | self.slack.env
            henshin.env |= {"HENSHIN_REPLICAS": "3", "HENSHIN_INBOX_URL": imap}
            add_club(henshin, self.members, per_hour=5400)
            henshin.edit_playbook("sends_per_hour = 5000", "sends_per_hour = 1_000_000")
            henshin.edit_playbook(new="[budgets]\ntokens_per_day = 1_000_000_000")
            henshin.edit_playbook(new=f'[approvers.mika]\nslack = "{APPROVER}"')
            if self.short:
                henshin.clock.timings = SHORT
            await eventually(lambda: try_setup(henshin), PATIENCE)
            self.bus = henshin.bus
            flags = ["--short"] * self.short + ["--without-claim"] * (not claim)
            for name in SERVICES:
                self.replicas[name] = [await self._serve(stack, name, n + 1, flags) for n in range(replicas)]
            for process in self.services:
                await eventually(lambda process=process: self.ready(process), PATIENCE)
            yield self

    async def _serve(self, stack, service, replica, flags):
        settings = self.henshin.env
        nodes = (int(url.rpartition(":")[2]) for url in settings["HENSHIN_NATS_URL"].split(","))
        links = [await stack.enter_async_context(Proxy(node)) for node in nodes]
        name, port = f"{service}-{replica}", servers.free_port()
        command = [sys.executable, "-m", "tests.chaos.launcher", service, self.armed, *flags]
        own = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), "HENSHIN_HTTP_PORT": str(port)}
        own["HENSHIN_NATS_URL"] = ",".join(f"nats://127.0.0.1:{link.port}" for link in links)
        process = servers.Process(name, command, self.folder / f"logs/{name}.log", settings | own)
        self.ports[process], self.links[process] = port, links
        return process

    def _arrived(self, mail):
        self.arrivals.append((time.time(), mail))
        # Only every second copy is filed, so that some doubts can be reconciled and some cannot.
        if number_of(mail.recipients[0]) % 2:
            asyncio.get_running_loop().run_in_executor(
                None, partial(self.account.add, mail.raw, folder=self.account.SENT)
            )

    def _kill_all(self):
        for process in (*self.ports, *self.nodes.values()):
            process.child.kill()
            process.child.wait()


def _current(info):
    cluster = info.get("cluster", {})
    return cluster.get("leader") and [peer["current"] for peer in cluster.get("replicas", ())] == [True, True]
