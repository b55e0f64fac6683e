"""Runs the real services in the test's own event loop, against real servers."""

import asyncio
import email
import email.policy
import inspect
import json
import os
import shutil
import smtplib
import sys
import time
from contextlib import suppress
from dataclasses import replace
from email.message import EmailMessage
from email.utils import make_msgid
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest

from henshin_cli.bootstrap import create_app, set_up
from henshin_cli.case_list import all_cases
from henshin_cli.commands.submit import submit_mail
from henshin_cli.local.servers import free_port
from henshin_cli.playbook.folder import read_playbook
from henshin_cli.sample import SAMPLE
from henshin_contracts.requests import GiveVerdict, ShowTrace
from henshin_contracts.subjects import SERVICES
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.requests import ask
from henshin_runtime.clock import Clock, using_clock
from henshin_runtime.settings import Settings

ROOT = Path(__file__).parents[2]
_QUESTIONS = {}


def shared(path):
    """Public test data beside the checkout. Skips the test without it."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"../shared/{path} is absent")
    return found


def installed(name):
    """A system program. CI must have it; elsewhere the test skips."""
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


async def eventually(condition, timeout=45):
    """The first true value of `condition()`, which may be async."""
    give_up = time.monotonic() + timeout
    while True:
        value = condition()
        value = await value if inspect.isawaitable(value) else value
        if value:
            return value
        assert time.monotonic() < give_up, (
            f"never came true: {inspect.getsource(getattr(condition, 'func', condition))}"
        )
        await asyncio.sleep(0.05)


def mail(text="What are your opening hours?", subject=None, sender="alex@example.org", **headers):
    """Raw bytes of a mail. `In_Reply_To=` gives the header In-Reply-To.

    Without a subject, a test's mails get "Question", "Question 2" and so on, and so stay apart.
    """
    message = EmailMessage()
    headers = {"Message_ID": make_msgid(domain="example.org"), **headers}
    if subject is None:
        number = _QUESTIONS.setdefault(headers["Message_ID"], len(_QUESTIONS) + 1)
        subject = "Question" if number == 1 else f"Question {number}"
    fields = {"From": sender, "To": "support@example.com", "Subject": subject}
    fields |= headers
    for name, value in fields.items():
        message[name.replace("_", "-")] = value
    message.set_content(text)
    return message.as_bytes(policy=email.policy.SMTP)


async def serve(app):
    """As `app.run`, but until cancelled: signal handlers would be the whole process's."""
    async with app.lifespan_context():
        try:
            await app.start()
            await asyncio.Future()
        finally:
            await app.stop()


class Box:
    """A real Mailpit."""

    def __init__(self, smtp_port, http_port):
        self.smtp_port, self.http_port = smtp_port, http_port
        self.smtp_url = f"smtp://127.0.0.1:{smtp_port}"
        self.url = f"mailpit+http://127.0.0.1:{http_port}"
        self.api = httpx.Client(base_url=f"http://127.0.0.1:{http_port}/api/v1", timeout=30)

    def emptied(self):
        self.api.delete("/messages")
        self.api.put("/chaos", json={})
        return self

    def deliver(self, raw):
        with smtplib.SMTP("127.0.0.1", self.smtp_port, local_hostname="localhost") as smtp:
            smtp.sendmail("sender@example.org", ["support@example.com"], raw)

    def messages(self):
        """Oldest first."""
        listed = self.api.get("/messages", params={"limit": 0}).json()["messages"]
        raws = (self.api.get(f"/message/{one['ID']}/raw").content for one in reversed(listed))
        return [email.message_from_bytes(raw, policy=email.policy.default) for raw in raws]


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


class Henshin:
    def __init__(self, folder, nats_url, outbox, prefix="henshin"):
        _QUESTIONS.clear()
        self.playbook = folder / "playbook"
        shutil.copytree(SAMPLE / "playbook", self.playbook)
        self.outbox = outbox
        self.ports = {name: free_port() for name in SERVICES}
        self.env = {
            "HENSHIN_PLAYBOOK": str(self.playbook),
            "HENSHIN_DATA": str(folder / "data"),
            "HENSHIN_NATS_URL": nats_url,
            "HENSHIN_PREFIX": prefix,
            "HENSHIN_SMTP_URL": outbox.smtp_url,
            "HENSHIN_SENT_URL": outbox.url,
            "HENSHIN_PUBLIC_URL": self.url("ingest"),
            "HENSHIN_CONSOLE_URL": self.url("approval"),
        }
        self.own_env = {name: {} for name in SERVICES}
        self.clock = Clock()
        """Shared by the services, so setting `clock.ahead` moves their time."""
        self.bus = None
        self.running = []

    def use_timings(self, **seconds):
        self.clock.timings = replace(self.clock.timings, **seconds)

    def url(self, service):
        return f"http://127.0.0.1:{self.ports[service]}"

    def edit_playbook(self, old="", new=""):
        """Replaces `old` in playbook.toml, or appends `new`."""
        path = self.playbook / "playbook.toml"
        text = path.read_text()
        assert old in text
        path.write_text(text.replace(old, new, 1) if old else f"{text}\n{new}\n")

    async def connect(self):
        self.bus = Bus(Settings.read(self.env), "test")
        await self.bus.connect()

    async def setup(self):
        """Also publishes a changed playbook, and waits until the running services have it."""
        if self.bus is None:
            await self.connect()
        with using_clock(self.clock):
            await set_up(self.bus, self.env, read_playbook(self.playbook))
        for service, _ in self.running:
            await service.playbooks.refresh()

    async def start(self, *names):
        """Starts these services, or all five. Naming one that runs adds a replica."""
        if self.bus is None:
            await self.setup()
        for name in names or SERVICES:
            replica = any(service.name == name for service, _ in self.running)
            port = free_port() if replica else self.ports[name]
            environment = self.env | self.own_env[name] | {"HENSHIN_HTTP_PORT": str(port)}
            await self.run(create_app(name, environment, self.clock))
        return self

    async def run(self, app):
        """Starts an application, and returns its service once it is ready."""
        service, task = app.context.get("service"), asyncio.create_task(serve(app))
        self.running.append((service, task))
        await eventually(lambda: task.result() if task.done() else not service.health.waiting_for)
        return service

    async def redeliver(self, service, consumer, event):
        """Hands an event to a subscriber's function, as the bus would."""
        with using_clock(self.clock):
            await service.consumers[consumer].handler(event)

    async def stop(self, *names):
        stopping = [pair for pair in self.running if not names or pair[0].name in names]
        self.running = [pair for pair in self.running if pair not in stopping]
        for _, task in stopping:
            task.cancel()
        for _, task in stopping:
            with suppress(asyncio.CancelledError):
                await task

    async def close(self):
        await self.stop()
        if self.bus:
            await self.bus.close()

    async def submit(self, raw=None):
        """The case id."""
        return (await submit_mail(self.bus, raw or mail())).case

    async def cases(self, state=None):
        return [case async for case in all_cases(self.bus, state)]

    async def reaches(self, case, state, *, round=None, timeout=45):
        """Waits for the state, and returns the case's summary."""
        give_up = time.monotonic() + timeout
        while True:
            found = next((one for one in await self.cases() if one.id == case), None)
            if found and found.state == state and round in (None, found.round):
                return found
            assert time.monotonic() < give_up, f"wanted {state}, but the case is {found}"
            await asyncio.sleep(0.05)

    async def waiting(self, raw=None):
        """Submits a mail, and returns its summary once it awaits approval."""
        return await self.reaches(await self.submit(raw), "awaiting_approval")

    async def give(self, summary, verdict="approved", **fields):
        request = GiveVerdict(case=summary.id, digest=summary.digest, verdict=verdict, user="test", **fields)
        return await ask(self.bus, request)

    async def sent(self, raw=None):
        """Submits, approves, and returns the summary once the reply is out."""
        summary = await self.waiting(raw)
        await self.give(summary)
        return await self.reaches(summary.id, "sent")

    async def trace(self, case):
        return await ask(self.bus, ShowTrace(id=case))

    async def cli(self, *arguments, stdin=""):
        """Runs the real command."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "henshin_cli", *map(str, arguments)),
            env=os.environ | self.env,
            **dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE),
        )
        out, err = await process.communicate(stdin.encode())
        return Ran(process.returncode, out.decode(), err.decode())
