"""Runs the five real services on a real bus, with a clock and an SMTP server that the test steers."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from unittest.mock import patch

from henshin_contracts.subjects import SERVICES
from henshin_contracts.transitions import STATES
from henshin_runtime.app.middleware import ConsumerPolicy
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.bus.requests import ask
from henshin_runtime.clock import using_clock
from henshin_runtime.errors import Refused
from tests.protocol.promises import Promises
from tests.support.standins.gemini import Gemini
from tests.support.standins.smtp import SmtpServer

CUSTOMERS = 200
CLOSED = "its case was closed"


class World:
    def __init__(self, henshin):
        self.henshin, self.promises = henshin, Promises()
        self.keys = henshin.playbook.parent / "data/keys"
        self.cases = []
        """As listed after the last step."""
        self.unfiled = []
        """Mail that has gone out and is not in the sent mailbox yet."""
        self.files_late = False
        self.backup, self.sent_at_backup = None, 0
        self.untrusted = {}
        """Public keys that the executor has not been given."""
        self._began, self._handlers = {}, 0

    @asynccontextmanager
    async def running(self):
        henshin, real = self.henshin, ConsumerPolicy.consume_scope

        async def counted(*arguments):
            self._handlers += 1
            try:
                return await real(*arguments)
            finally:
                self._handlers -= 1

        async with AsyncExitStack() as stack:
            stack.enter_context(patch.object(ConsumerPolicy, "consume_scope", counted))
            stack.enter_context(using_clock(henshin.clock))
            self.smtp = await stack.enter_async_context(SmtpServer(on_accept=self._arrived))
            self.smtp.fault = self._note_step
            gemini = await stack.enter_async_context(Gemini(keep=False))
            stack.push_async_callback(henshin.stop)
            henshin.env |= gemini.env | {"HENSHIN_SMTP_URL": self.smtp.url}
            henshin.edit_playbook(
                "[actions.send_opening_hours]", '[actions.send_opening_hours]\nask = "never"'
            )
            with (henshin.playbook / "data/orders.csv").open("a") as orders:
                for n in range(CUSTOMERS):
                    print(f"A-{2000 + n},C-{2000 + n},customer{n}@example.org,Teapot,6800,paid,", file=orders)
            # With no grace, a stop cuts running handlers off as a crash does.
            henshin.use_timings(
                shutdown_grace=0.001, ack_wait=2, claim=4, send_backoff=(0.2,), fresh_message=0
            )
            await henshin.start()
            yield self

    def having(self, *states):
        """The letters whose cases are in these states, each with its summary."""
        pairs = ((self.promises.letter_of(case.id), case) for case in self.cases if case.state in states)
        return [(letter, case) for letter, case in pairs if letter]

    async def ask(self, request):
        """None where Henshin refuses, which a person can always be told."""
        with suppress(Refused):
            return await ask(self.henshin.bus, request)
        return None

    async def crash(self, name):
        for service, _ in self.henshin.running:
            if service.name == name:
                await service.bus.close()
        await self.henshin.stop(name)
        await self.henshin.start(name)

    def file_copies(self):
        while self.unfiled:
            self.henshin.outbox.deliver(self.unfiled.pop(0).raw)

    async def settle(self):
        """Waits until nothing moves, for a while at most: the promises must hold mid-flight too."""
        stream, before, give_up = self.henshin.bus.journal.stream, None, time.monotonic() + 5
        while time.monotonic() < give_up:
            last = (await stream.api("STREAM.INFO"))["state"]["last_seq"]
            if last == before and self._handlers <= self.smtp.hanging and not await self._undelivered():
                break
            before = last
            await asyncio.sleep(0.04)
        self.cases = await self.henshin.cases()
        self.promises.stored.rounds |= {letter.number: case.round for letter, case in self.having(*STATES)}
        for letter, _ in self.having("closed"):
            self.promises.forbid(letter, CLOSED)
        # A closing verdict that the executor cannot trust brings the case back to a person.
        for letter, _ in self.having("escalated"):
            if self.promises.stored.forbidden.get(letter.number, (0, ""))[1] == CLOSED:
                del self.promises.stored.forbidden[letter.number]

    async def _undelivered(self):
        with suppress(BusError):
            listed = await self.henshin.bus.journal.stream.api("CONSUMER.LIST")
            return any(one["num_pending"] for one in listed["consumers"] if one["name"].startswith(SERVICES))
        return True

    def _note_step(self, step):
        if step == "rcpt":
            self._began[asyncio.current_task()] = self.promises.tick()

    def _arrived(self, mail):
        self.promises.arrived(mail, self._began.pop(asyncio.current_task(), None) or self.promises.tick())
        self.unfiled.append(mail)
        if not self.files_late:
            self.file_copies()
