"""The faults and their seeded plan. Each returns only once it has really struck."""

import asyncio
import random
import signal
import time
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from henshin_contracts.subjects import SERVICES
from henshin_runtime.bus.jetstream import BusError
from tests.chaos.launcher import STEPS
from tests.chaos.stack import PATIENCE, is_customer, number_of
from tests.support.harness import eventually
from tests.support.small_store import FILLER, fill
from tests.support.standins import gemini
from tests.support.standins.smtp import DROP


class Fault(NamedTuple):
    kind: str
    target: str

    def __str__(self):
        return f"{self.kind} {self.target}"

    @property
    def lane(self):
        """Lanes overlap. Within one, a fault waits until the last has ended and any restart is timed."""
        if self.kind == "crash" or self.target == "executor":
            return "executor"
        return "processes" if self.kind.startswith(("kill", "stall", "fill")) else self.kind


def _each(kind, *targets):
    return [Fault(kind, target) for target in targets]


CRASHES = _each("crash", *STEPS)
FREEZES = _each("freeze", "after_last_look", "in_data", "after_data")
KILLS = [*_each("kill", *SERVICES), Fault("kill_leader", "journal")]
OUTAGES = _each("kill_both", *SERVICES)
STALLS = _each("stall", *SERVICES)
FULL_STORE = Fault("fill", "store")
OUTSIDE = [
    *_each("imap", "cut", "stall"),
    *_each("smtp", "mail", "rcpt", "data", "body", "end", "accepted"),
    *_each("model", "hang", "429", "500"),
    *_each("slack", "hang", "429", "500"),
]
EVERY_KIND = [*CRASHES, *FREEZES, *KILLS, *OUTAGES, *STALLS, FULL_STORE, *OUTSIDE]


def plan(seed, size):
    """Every kind once, as far as `size` allows, and then any. A freeze or a full store comes only once."""
    chance = random.Random(seed)
    faults = chance.sample(EVERY_KIND, min(size, len(EVERY_KIND)))
    faults += chance.choices([*CRASHES, *KILLS, *KILLS, KILLS[-1], *STALLS, *OUTSIDE], k=size - len(faults))
    chance.shuffle(faults)
    return faults


class Restart(NamedTuple):
    fault: Fault
    ready: float
    """Seconds until the process was ready."""
    flowing: float
    """Seconds until a mail written after the restart had its reply at the SMTP server."""
    number: int
    """That mail's."""
    since: float


class Outage(NamedTuple):
    """A time in which these faults together left no way for any mail to flow."""

    faults: frozenset[Fault]
    start: float
    end: float


class Striker:
    def __init__(self, stack, people, seed, say):
        self.stack, self.people, self.seed, self.say = stack, people, seed, say
        self.done, self.restarts, self.outages = [], [], []
        self._out, self._none_since = [], {}

    async def run(self, faults, seconds):
        """Spreads each lane's faults over about `seconds`."""
        async with asyncio.TaskGroup() as group:
            for lane in {fault.lane for fault in faults}:
                group.create_task(self._lane([one for one in faults if one.lane == lane], seconds))

    async def _lane(self, faults, seconds):
        chance, start = random.Random(f"{self.seed} {faults[0].lane}"), time.monotonic()
        for index, fault in enumerate(faults):
            due = start + (index + chance.random() / 3) * seconds / len(faults)
            await asyncio.sleep(due - time.monotonic())
            self.say(f"{fault}")
            await getattr(self, fault.kind)(fault, chance)
            self.done.append(fault)

    async def kill(self, fault, chance):
        first, second = chance.sample(self.stack.replicas[fault.target], 2)
        await self._restart(fault, second if first in self.stack.struck else first)

    async def kill_both(self, fault, _):
        """A frozen executor is spared, or it would never wake."""
        await self._restart(fault, *set(self.stack.replicas[fault.target]) - self.stack.struck)

    async def kill_leader(self, fault, chance):
        # A node that is still catching up would make this a loss of two.
        give_up = time.monotonic() + 15
        while (lagging := await self.stack.lagging()) and time.monotonic() < give_up:
            await asyncio.sleep(0.5)
        if lagging:
            self.say(f"not every copy is current before the kill: {lagging}")
        node = await eventually(self.stack.leader, PATIENCE)
        node.child.kill()
        node.child.wait()
        election = asyncio.create_task(self._election(fault))
        # Back before the election has ended, or well after it.
        await asyncio.sleep(1 if self.stack.short else chance.choice((1, 4, 20)))
        node.start()
        since = time.time()
        await eventually(self.stack.leader, PATIENCE)
        await self._measure(fault, since, time.time())
        await election

    async def _election(self, fault):
        start = time.time()
        await eventually(self.stack.elected, PATIENCE)
        self._note_outage([fault], start)

    async def crash(self, fault, _):
        if fault.target == "reconciling":
            self.stack.smtp.script("accepted", DROP)
        await self._restart(fault, await self._spring(signal.SIGKILL, fault.target), dying=True)

    async def freeze(self, fault, _):
        """Wakes only after its claim has run out and the other executor has ruled on the doubt."""
        process = await self._spring(signal.SIGSTOP, fault.target)
        self.stack.struck.add(process)
        frozen = process.child
        with self._out_of_work(fault, process):
            await asyncio.sleep(self.stack.claim_seconds * 1.2 + 1)
        frozen.send_signal(signal.SIGCONT)
        self.stack.struck.discard(process)

    async def stall(self, fault, chance):
        """For less than a heartbeat's patience, for more, or until the client gives the connection up."""
        process = chance.choice(self.stack.replicas[fault.target])
        for link in self.stack.links[process]:
            link.stall()
        with self._out_of_work(fault, process):
            await asyncio.sleep(3 if self.stack.short else chance.choice((4, 13, 25)))
        for link in self.stack.links[process]:
            link.flow()

    async def fill(self, fault, _):
        async def done(work):
            # A stream may still be electing its leader after an earlier fault.
            with suppress(BusError):
                await work()
                return True

        await eventually(partial(done, partial(fill, self.stack.bus)), PATIENCE)
        full = time.time()
        self.say("the store is full")
        await asyncio.sleep(2 if self.stack.short else 30)
        await eventually(partial(done, partial(self.stack.bus.files.delete, FILLER)), PATIENCE)
        self._note_outage([fault], full)
        await eventually(partial(self._flowing, time.time()), PATIENCE)

    async def imap(self, fault, _):
        proxy = self.stack.imap
        proxy.stall()
        await asyncio.sleep(20 if fault.target == "stall" and not self.stack.short else 1)
        if fault.target == "cut":
            proxy.cut()
        proxy.flow()

    async def smtp(self, fault, _):
        smtp, step = self.stack.smtp, fault.target
        before = smtp.seen[step]
        smtp.script(step, DROP, DROP)
        await eventually(lambda: smtp.seen[step] >= before + 2, PATIENCE)

    async def model(self, fault, _):
        """A hang holds three requests. An error answers every request for a second."""
        server, hit = self.stack.gemini, []

        def answer(request):
            hit.append(request.at)
            if fault.target == "hang":
                return gemini.by_keywords(request)._replace(delay=3 if self.stack.short else 3600)
            return gemini.rate_limited(1) if fault.target == "429" else gemini.error(500)

        if fault.target == "hang":
            server.script(answer, answer, answer)
        else:
            server.otherwise = answer
        await eventually(lambda: hit, PATIENCE)
        await asyncio.sleep(1)
        server.otherwise = gemini.by_keywords

    async def slack(self, fault, _):
        server = self.stack.slack
        before = len(server.calls)
        server.outage = fault.target if fault.target == "hang" else int(fault.target)
        await eventually(lambda: len(server.calls) > before, PATIENCE)
        await asyncio.sleep(0.1 if self.stack.short else 3)
        server.outage = None

    async def _spring(self, number, step):
        """Arms a step, and returns the executor that ran into it."""
        path = self.stack.armed / f"{number.name}-{step}"
        path.touch()
        (sprung,) = await eventually(lambda: list(path.parent.glob(f"{path.name}.*")), PATIENCE)
        sprung.unlink()
        executors = {process.child.pid: process for process in self.stack.replicas["executor"]}
        return executors[int(sprung.suffix[1:])]

    async def _restart(self, fault, *processes, dying=False):
        for process in processes:
            if dying:
                await eventually(lambda process=process: process.child.poll())
            else:
                process.check_alive()
            process.child.kill()
            process.child.wait()
            process.start()
        since = time.time()

        async def start_up(process):
            with self._out_of_work(fault, process):
                await eventually(lambda: process in self.stack.struck or self.stack.ready(process), PATIENCE)

        await asyncio.gather(*map(start_up, processes))
        await self._measure(fault, since, time.time())

    @contextmanager
    def _out_of_work(self, fault, process):
        """Notes an outage for as long as this leaves a service on the mail's way without any replica."""
        service = next(name for name, replicas in self.stack.replicas.items() if process in replicas)

        def causes():
            out = [(one, cause) for one, cause in self._out if one in self.stack.replicas[service]]
            none_left = service != "notifier" and len(dict(out)) == len(self.stack.replicas[service])
            return [cause for _, cause in out] if none_left else []

        self._out.append((process, fault))
        if causes():
            self._none_since.setdefault(service, (causes(), time.time()))
        yield
        self._out.remove((process, fault))
        if not causes() and (began := self._none_since.pop(service, None)):
            self._note_outage(*began)

    def _note_outage(self, faults, start):
        """It ends now, or where a mail got through all the same."""
        end, _ = self._flowing(start) or (time.time(), None)
        self.outages.append(Outage(frozenset(faults), start, end))

    async def _measure(self, fault, since, ready):
        flowing, number = await eventually(lambda: self._flowing(since), PATIENCE)
        self.restarts.append(Restart(fault, ready - since, flowing - since, number, since))

    def _flowing(self, since):
        """When the first reply to a mail written after `since` arrived, and that mail's number."""
        first = None
        for at, mail in reversed(self.stack.arrivals):
            if at < since:
                break
            number = number_of(mail.recipients[0])
            if is_customer(mail.recipients[0]) and self.people.written[number] >= since:
                first = at, number
        return first
