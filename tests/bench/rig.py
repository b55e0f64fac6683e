"""What all contenders share: the SMTP server, the model, the span collector, the load and the meters."""

import asyncio
import os
import re
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from aiohttp import web

from tests.bench.workload import UNUSUAL
from tests.support.standins.gemini import Gemini, by_keywords, call, decide
from tests.support.standins.smtp import SmtpServer

IN_FLIGHT = 64
PATIENCE = 120


class Load(NamedTuple):
    rate: float
    """Mails a second."""
    cpu: dict[str, float]
    """Milliseconds a mail, for each process."""
    model_calls: float
    sent_to_model: float
    """Characters of the requests' JSON, a mail."""

    @property
    def total(self):
        return sum(self.cpu.values())


def cpu_seconds(pids):
    def of(pid):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    return {name: of(pid) for name, pid in pids.items()}


def megabytes(pids, field="VmRSS"):
    def of(pid):
        return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6

    return {name: of(pid) for name, pid in pids.items()}


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.smtp = SmtpServer(on_accept=self._arrived)
        self.gemini = Gemini(keep=False)
        self.gemini.otherwise = self._model
        self.model_calls = self.sent_to_model = self.span_bytes = 0
        self._replies = Counter()
        self._waiting = defaultdict(asyncio.Future)

    def arrival(self, letter):
        return self._waiting[letter.sender]

    async def approved(self, contender, letter, card):
        """Gives the verdict, and returns once the right reply is at the SMTP server."""
        arrival = self.arrival(letter)
        await contender.approve(card)
        reply = await arrival
        assert letter.order.encode() in reply.raw or letter.order in reply.message.get_body().get_content()

    async def load(self, contender, letters, in_flight=IN_FLIGHT):
        queue = iter(letters)

        async def customer():
            for letter in queue:
                async with asyncio.timeout(PATIENCE):
                    await self.approved(contender, letter, await contender.card(letter))

        self._replies.clear()
        self.sent_to_model = 0
        before, calls, start = cpu_seconds(contender.pids), self.model_calls, time.perf_counter()
        await asyncio.gather(*(customer() for _ in range(in_flight)))
        seconds, count = time.perf_counter() - start, len(letters)
        # The last results, the views and the spans are still on their way, and their CPU counts.
        await asyncio.sleep(1.1)
        cpu = {name: (now - before[name]) / count * 1000 for name, now in cpu_seconds(contender.pids).items()}
        assert self._replies == {letter.sender: 1 for letter in letters}, "not exactly one reply for each"
        assert not self.gemini.rejected, self.gemini.rejected[0]
        return Load(count / seconds, cpu, (self.model_calls - calls) / count, self.sent_to_model / count)

    async def collect(self, request):
        body = await request.read()
        self.span_bytes += len(body)
        return web.Response(content_type="application/x-protobuf")

    def _arrived(self, mail):
        self.smtp.accepted.clear()
        self._replies.update(mail.recipients)
        if waiting := self._waiting.pop(mail.recipients[0], None):
            waiting.set_result(mail)

    def _model(self, request):
        self.model_calls += 1
        self.sent_to_model += len(request.text)
        if "decide" in request.tools and UNUSUAL in request.prompt:
            return decide("send_opening_hours")
        if "decide" in request.tools:
            return by_keywords(request)
        if "Triage" in request.tools:
            return call("Triage", reason="It fits.", route="respond")
        order = re.search(r"A-\d{4}", request.prompt)
        return call("send_order_status", order_id=order[0]) if order else call("send_opening_hours")


@asynccontextmanager
async def rigged():
    async with AsyncExitStack() as stack:
        rig = Rig(Path(stack.enter_context(TemporaryDirectory(prefix="henshin-bench-"))))
        await stack.enter_async_context(rig.smtp)
        await stack.enter_async_context(rig.gemini)
        collector = web.Application(client_max_size=2**26)
        collector.router.add_post("/v1/traces", rig.collect)
        runner = web.AppRunner(collector, access_log=None)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        rig.collector = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield rig
