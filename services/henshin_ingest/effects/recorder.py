"""Writes effects into their case's trace. An erased case gets no new events."""

import re
from collections.abc import Mapping

from henshin_contracts import Case, Erased, Observed, Resolved, Settled
from henshin_contracts.events import Effect
from henshin_contracts.message import Scalar
from henshin_ingest.effects.clicks import scanner_sign
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.signing.links import UnsubscribeLink
from henshin_runtime.stores.send_controls import Suppression, Suppressions
from henshin_runtime.telemetry.tracing import event_envelope, span

# Counted apart for people and for scanners, so a scanner cannot use up a person's share.
CLICKS_KEPT = 5


class EffectRecorder:
    def __init__(self, bus: Bus) -> None:
        self._journal = bus.journal
        self._suppressions = Suppressions(bus)

    async def click(self, name: str, method: str, headers: Mapping[str, str], *, expired: bool) -> None:
        if (case := await self._case(name)) is None:
            return
        sends: list[Settled | Resolved] = [one for one in case.all(Settled) if one.result == "sent"]
        sends += [one for one in case.all(Resolved) if one.resolution == "was_sent"]
        sign = scanner_sign(method, headers, utc_now() - sends[0].at if sends else None)
        detail: dict[str, Scalar] = {"scanner": bool(sign), "expired": expired}
        if sign:
            detail["sign"] = sign
        for number in range(1, CLICKS_KEPT + 1):
            key = f"scanner{number}" if sign else str(number)
            taken = await self._journal.read(Observed, name, f"clicked-{key}")
            if not taken and await self._observe(case, "clicked", key, detail):
                return

    async def has_unsubscribed(self, link: UnsubscribeLink) -> bool:
        suppression = await self._suppressions.bucket.get(link.address_key)
        return suppression is not None and "unsubscribe" in suppression.causes

    async def unsubscribe(self, link: UnsubscribeLink) -> None:
        case = await self._case(link.case)

        def unsubscribed(old: Suppression | None) -> Suppression:
            if old is None:
                return Suppression(causes={"unsubscribe": link.case}, at=utc_now())
            causes = {**old.causes, "unsubscribe": old.causes.get("unsubscribe", link.case)}
            return old.model_copy(update={"causes": causes})

        await self._suppressions.bucket.change(link.address_key, unsubscribed)
        if case:
            await self._observe(case, "unsubscribed", "", {})

    async def confirm(self, name: str, detail: dict[str, Scalar]) -> bool:
        """Records the application's word that a mail had its effect. False for a repeat."""
        # The name becomes part of a subject, where a dot or a star has a meaning.
        case = await self._case(name) if re.fullmatch(r"[\w-]{1,128}", name, re.ASCII) else None
        if case is None:
            raise Refused("unknown_case", "There is no such case, or it was erased. Give its whole id.")
        return await self._observe(case, "confirmed", str(detail["name"]), detail)

    async def _case(self, name: str) -> Case | None:
        case = await self._journal.load(name)
        return None if case is None or case.latest(Erased) else case

    async def _observe(self, case: Case, effect: Effect, key: str, detail: dict[str, Scalar]) -> bool:
        with span(f"observe {effect}", parent=case.traceparent):
            observed = Observed(**event_envelope(case.id), effect=effect, key=key, detail=detail)
            return await self._journal.append(observed) == observed
