"""The day's token budget, shared by all replicas.

A replica takes a share by compare-and-set and spends from it, so most requests cost no bus write.
"""

import asyncio
import secrets
from contextlib import suppress
from datetime import date
from zoneinfo import ZoneInfo

from henshin_contracts import Usage
from henshin_contracts.message import Message
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.stores.model_use import ModelUse


class Shares(Message):
    taken: dict[str, int] = {}
    """Tokens that each process has used or set aside."""


def with_share(shares: Shares | None, holder: str, needed: int, limit: int) -> Shares | None:
    """Sets a holder's share of the budget, or returns None where too little is free.

    Takes a hundredth of the budget beyond the need, which is all that a crash can waste.
    """
    others = {other: amount for other, amount in (shares.taken if shares else {}).items() if other != holder}
    free = limit - sum(others.values())
    return Shares(taken=others | {holder: min(needed + limit // 100, free)}) if needed <= free else None


class DailyTokenBudget:
    def __init__(self, service: Service) -> None:
        self._playbooks = service.playbooks
        self._shares = service.bus.bucket("counters", Shares)
        self._besides = ModelUse(service.bus)
        self._holder = secrets.token_hex(6)
        self._turn = asyncio.Lock()
        self._day = date.min
        self._limit = self._held = self._used = 0

    async def reserve(self, tokens: int) -> date:
        """Sets tokens aside.

        Returns the day that the tokens count for. Raises `Refused` if it has too few left.
        """
        async with self._turn:
            playbook = self._playbooks.current
            day, limit = (
                utc_now().astimezone(ZoneInfo(playbook.mailbox.timezone)).date(),
                playbook.budgets.tokens_per_day,
            )
            if day != self._day:
                self._day, self._held, self._used = day, 0, 0
            needed = self._used + tokens
            if needed > self._held or limit != self._limit:
                shares = await self._shares.change(
                    f"tokens.{day}", lambda shares: with_share(shares, self._holder, needed, limit)
                )
                if shares is None:
                    reason = f"Today's model budget is used up (budgets.tokens_per_day = {limit:,})."
                    raise Refused("over_budget", reason)
                self._held, self._limit = shares.taken[self._holder], limit
            self._used += tokens
            return day

    async def note_besides_cases(self, usage: Usage) -> None:
        """Records use outside cases, for the statistics. What a case's decision used is in its `decided`."""
        await self._besides.add(self._day, usage)

    def settle(self, day: date, *, reserved: int, used: int) -> None:
        if day == self._day:
            self._used += used - reserved

    async def aclose(self) -> None:
        """Gives back what was set aside and not used."""

        def only_used(shares: Shares | None) -> Shares:
            return Shares(taken=(shares.taken if shares else {}) | {self._holder: self._used})

        if self._held:
            with suppress(BusError, TimeoutError):
                await asyncio.wait_for(self._shares.change(f"tokens.{self._day}", only_used), 2)
