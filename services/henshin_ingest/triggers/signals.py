"""Opens a signal's case, once. Every step can be repeated."""

import json

from opentelemetry import trace

from henshin_contracts import Erased, Received, Signal
from henshin_contracts.identity import case_id
from henshin_contracts.message import Message, digest
from henshin_contracts.requests import Accepted
from henshin_runtime.bus.connection import Bus
from henshin_runtime.errors import Refused
from henshin_runtime.telemetry.tracing import event_envelope, span


class FirstUse(Message):
    """What an event id stood for. With `once_per`, the journal holds only the first id of a case."""

    case: str
    fields: str
    """A digest, so there is nothing to erase."""


def case_of(signal: Signal, once_per: tuple[str, ...]) -> str:
    if once_per:
        return case_id("once", signal.name, *(str(signal.fields[name]) for name in sorted(once_per)))
    return case_id("event", signal.name, signal.event_id)


class Signals:
    def __init__(self, bus: Bus) -> None:
        self._journal = bus.journal
        self._ids = bus.bucket("cursors", FirstUse)

    async def event(self, signal: Signal, once_per: tuple[str, ...]) -> Accepted:
        declared = digest(json.dumps(signal.fields, sort_keys=True), *signal.customer_ids)
        use = FirstUse(case=case_of(signal, once_per), fields=declared[:32])
        first = use
        if signal.event_id:
            key = f"event.{digest(signal.name, signal.event_id)[:32]}"
            if not await self._ids.swap(key, use, 0):
                first = await self._ids.get(key) or use
        if first.fields != use.fields:
            raise Refused("conflict", "This event id was used before, with other fields. Use a new id.")
        return await self._open(first.case, signal)

    async def tick(self, signal: Signal) -> Accepted:
        return await self._open(case_id("tick", signal.name, signal.event_id), signal)

    async def _open(self, case: str, signal: Signal) -> Accepted:
        # In this order, because erasure writes its tombstone before it removes anything.
        if await self._journal.read(Received, case) or await self._journal.read(Erased, case):
            return Accepted(case=case, new=False)
        # The trace id is the secret part of our Message-ID, so a caller's traceparent must not set it.
        with trace.use_span(trace.INVALID_SPAN), span("receive signal", {"henshin.trigger": signal.name}):
            received = Received(**event_envelope(case), trigger=signal)
            return Accepted(case=case, new=await self._journal.append(received) == received)
