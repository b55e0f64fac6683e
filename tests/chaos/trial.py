"""One run: mail flows while faults strike, and the system comes to rest."""

import asyncio
import time
from collections import defaultdict

from henshin_contracts import Case, decode
from henshin_runtime.signing.verdicts import Verifier
from tests.chaos.faults import FULL_STORE, Striker
from tests.chaos.judge import DOUBT_SECONDS, Evidence, at_rest
from tests.chaos.people import People
from tests.support.harness import eventually


async def trial(stack, faults, *, seed, mails, rate, say=print):
    """Customers write `mails` mails, and go on for as long as faults remain."""
    people = People(stack)
    striker = Striker(stack, people, seed, say)
    await people.announce()
    async with asyncio.TaskGroup() as group:
        approver = group.create_task(people.work())
        striking = group.create_task(striker.run(faults, mails / rate))
        await people.write(rate, lambda written: written >= mails and striking.done())
        say("waiting for the cases to come to rest")
        await _rest(people)
        approver.cancel()
    for process in (*stack.services, *stack.nodes.values()):
        process.check_alive()
    return Evidence(
        arrivals=stack.arrivals,
        people=people,
        cases=await _journal(stack.bus.journal.stream, refused_writes=FULL_STORE in faults),
        listed=await eventually(people.cases),
        striker=striker,
        verifier=Verifier(stack.folder / "data"),
    )


async def _rest(people):
    """Doubts are answered only now, when no frozen executor is left that could still send."""
    give_up = time.monotonic() + DOUBT_SECONDS + 30
    while time.monotonic() < give_up:
        cases = await people.cases() or ()
        if len(cases) > len(people.accepted) + len(people.stack.members) and all(map(at_rest, cases)):
            return
        for case in cases:
            if case.state == "delivery_unknown" and case.id in people.shown_unknown:
                await people.resolve(case)
        await asyncio.sleep(1)


async def _journal(stream, *, refused_writes):
    """Every case, read from the stream itself and not from a service's view."""
    last = (await stream.api("STREAM.INFO"))["state"]["last_seq"]
    events = defaultdict(list)
    for start in range(1, last + 1, 100):
        for stored in await asyncio.gather(*map(stream.at, range(start, min(start + 100, last + 1)))):
            # A write that a full store refuses can use up a sequence. The judge finds what is really lost.
            assert stored or refused_writes, f"the journal has a gap after sequence {start - 1}"
            if stored:
                event = decode(stored.subject, stored.data)
                events[event.case].append(event)
    return [Case(case, tuple(found)) for case, found in events.items()]
