"""The journal: every case's events, each subject written once."""

import asyncio
from itertools import count
from typing import TypeVar, cast

from henshin_contracts import (
    Case,
    Claimed,
    Decided,
    Erased,
    Event,
    Moved,
    Observed,
    Prepared,
    Received,
    Resolved,
    Reviewed,
    Settled,
    decode,
    event_subject,
)
from henshin_contracts.transitions import WITHDRAWALS
from henshin_runtime.bus.jetstream import Stream
from henshin_runtime.errors import Refused

E = TypeVar("E", bound=Event)


class Journal:
    def __init__(self, stream: Stream, prefix: str) -> None:
        self.stream = stream
        self.prefix = prefix

    async def append(self, event: E) -> E:
        """Writes an event, unless its slot is taken.

        Returns what the slot holds afterwards: `event`, or the one that came first.
        """
        subject = event_subject(self.prefix, event.name, event.case, event.slot)
        if await self.stream.put(subject, event.model_dump_json().encode()):
            return event
        return await self.require(type(event), event.case, event.slot)

    async def read(self, kind: type[E], case: str, slot: str | int = 0) -> E | None:
        stored = await self.stream.get(event_subject(self.prefix, kind.name, case, slot))
        return cast(E, decode(stored.subject, stored.data)) if stored else None

    async def require(self, kind: type[E], case: str, slot: str | int = 0) -> E:
        event = await self.read(kind, case, slot)
        if event is None:
            raise Refused("event_missing", f"The journal has no {kind.name} event {slot} for case {case}.")
        return event

    async def withdrawal(self, case: str) -> Observed | None:
        """Why the case must no longer be answered, if there is a reason."""
        seen = await asyncio.gather(*(self.read(Observed, case, effect) for effect in WITHDRAWALS))
        return next(filter(None, seen), None)

    async def load(self, case: str) -> Case | None:
        """A case's trigger, rounds, attempts, moves and withdrawal, by exact reads.

        Events whose slots cannot be counted (effects, posts, parked messages) are only in a view.
        """
        found: dict[int, Event] = {}

        async def take(*slots: tuple[type[Event], str | int]) -> bool:
            subjects = (event_subject(self.prefix, kind.name, case, slot) for kind, slot in slots)
            stored = await asyncio.gather(*map(self.stream.get, subjects))
            found.update({one.sequence: decode(one.subject, one.data) for one in stored if one})
            return stored[-1] is not None

        withdrawals = ((Observed, effect) for effect in WITHDRAWALS)
        if await take((Erased, 0), (Moved, 1), *withdrawals, (Received, 0)):
            turn = 1
            if any(isinstance(one, Moved) for one in found.values()):
                while await take((Moved, turn := turn + 1)):
                    pass
            for number in count(1):
                if not await take((Decided, number), (Prepared, number), (Reviewed, number)):
                    break
            # An attempt needs a verdict, on this case or on its manifest.
            if number > 1 or any(isinstance(one, Prepared) and one.approved_in for one in found.values()):
                for number in count(1):
                    if not await take((Resolved, number), (Settled, number), (Claimed, number)):
                        break
        return Case(case, tuple(found[sequence] for sequence in sorted(found))) if found else None
