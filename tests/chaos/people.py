"""Customers who write, and an approver who answers. Both try again when Henshin does not."""

import asyncio
import time
from contextlib import suppress
from itertools import count

import nats.errors

from henshin_contracts import Received, Signal
from henshin_contracts.requests import GiveVerdict, ListCases, Resolve, Submit
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.bus.requests import ask, replies
from henshin_runtime.errors import Refused
from henshin_runtime.telemetry.tracing import event_envelope
from tests.chaos.stack import is_customer, number_of
from tests.support.harness import mail

# A service at work gives a sign of life every two seconds.
SILENCE = 3


def verdict_for(address):
    """A tenth are denied and a tenth get no verdict, so that there is mail which must not go out."""
    if not is_customer(address):
        return "approved"
    return {3: "denied", 8: None}.get(number_of(address) % 10, "approved")


class People:
    def __init__(self, stack):
        self.stack = stack
        self.written = {}
        """When each mail was first handed over."""
        self.accepted = set()
        self.approved = {}
        """When the approver first said yes, and to which digest."""
        self.shown_unknown = {}
        """When each case first stood in the list of unknown deliveries."""
        self._answering = set()

    async def write(self, rate, enough):
        async with asyncio.TaskGroup() as group:
            start = time.monotonic()
            for number in count():
                if enough(number):
                    return
                group.create_task(self._hand_over(number))
                await asyncio.sleep(start + (number + 1) / rate - time.monotonic())

    async def announce(self):
        """Starts the send to the club. Its pace spreads it over the faults."""
        while True:
            with suppress(BusError):
                return await self.stack.bus.journal.append(
                    Received(**event_envelope("news"), trigger=Signal(name="news", event_id="news"))
                )

    async def work(self):
        """Runs until cancelled. One list that hangs does not hold up the next."""
        async with asyncio.TaskGroup() as group:
            while True:
                group.create_task(self._look(group))
                await asyncio.sleep(0.5)

    async def cases(self, state=None):
        """None where approval did not answer."""
        with suppress(Refused, nats.errors.Error):
            pages = replies(self.stack.bus, ListCases(state=state), patience=SILENCE)
            return [case async for page in pages for case in page.cases]
        return None

    async def resolve(self, case):
        """Asks the recipient, as a careful person would, before sending again."""
        arrived = any(case.address in one.recipients for _, one in self.stack.arrivals)
        await self._ask(
            Resolve(case=case.id, resolution="was_sent" if arrived else "send_again", user="mika")
        )

    async def _hand_over(self, number):
        """Through the inbox, through `submit`, or both at once."""
        text = "What are your opening hours?" if number % 3 else "営業時間を教えてください。"
        raw = mail(text, f"Question {number}", f"customer{number}@example.org")
        self.written[number] = time.time()
        if number % 7 < 2:
            await asyncio.to_thread(self.stack.account.add, raw)
        while number % 7 and not await self._ask(Submit(raw=raw)):
            await asyncio.sleep(0.5)
        self.accepted.add(number)

    async def _look(self, group):
        for case in await self.cases("awaiting_approval") or ():
            if verdict_for(case.address) and case.id not in self._answering:
                self._answering.add(case.id)
                group.create_task(self._answer(case))
        for case in await self.cases("delivery_unknown") or ():
            self.shown_unknown.setdefault(case.id, time.time())

    async def _answer(self, case):
        verdict = verdict_for(case.address)
        if verdict == "approved":
            self.approved.setdefault(case.id, (time.time(), case.digest))
        if not await self._ask(GiveVerdict(case=case.id, digest=case.digest, verdict=verdict, user="mika")):
            self._answering.discard(case.id)

    async def _ask(self, request):
        with suppress(Refused, nats.errors.Error):
            return await ask(self.stack.bus, request, patience=SILENCE)
        return None
