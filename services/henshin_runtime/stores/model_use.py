"""Counts by day what models were used for besides cases: the assistant, and trials."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from henshin_contracts import Usage
from henshin_contracts.message import Message
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError


class Spent(Message):
    tokens: int = 0
    cost_usd: float = 0

    def plus(self, other: "Spent") -> "Spent":
        return Spent(tokens=self.tokens + other.tokens, cost_usd=self.cost_usd + other.cost_usd)


class ModelUse:
    def __init__(self, bus: Bus) -> None:
        self._days = bus.bucket("usage", Spent)

    async def add(self, day: date, usage: Usage) -> None:
        """A figure that cannot be kept must not fail the answer that it is about."""
        spent = Spent(tokens=usage.input_tokens + usage.output_tokens, cost_usd=usage.cost_usd or 0)
        if usage.requests:
            with suppress(BusError):
                await self._days.change(str(day), lambda old: spent.plus(old or Spent()))

    async def on(self, days: Iterable[date]) -> list[Spent]:
        return [one or Spent() for one in await asyncio.gather(*(self._days.get(str(day)) for day in days))]
