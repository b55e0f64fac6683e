"""When a template lost its right to approval by policy. Approval writes it, and the executor obeys it."""

import asyncio
from collections.abc import AsyncIterator

from henshin_contracts.message import Message, digest
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import unix_time


class Setback(Message):
    """When a denial or a complaint last made a template's count start again."""

    at: float


class Right(Message):
    """A right that policy has used. Edits or a higher threshold can end it without a setback."""

    template: str
    decider: str
    held: bool
    lost_at: float = 0


def right_key(template: str, decider: str) -> str:
    return digest(template, decider)[:32]


class Rights:
    def __init__(self, bus: Bus) -> None:
        self._setbacks = bus.bucket("controls", Setback)
        self._rights = bus.bucket("controls", Right)

    async def lost_at(self, key: str) -> float:
        """When the right was last lost, or 0 for never."""
        setback, right = await asyncio.gather(self.setback(key), self._rights.get(f"right.{key}"))
        return max(setback, right.lost_at if right else 0)

    async def setback(self, key: str) -> float:
        found = await self._setbacks.get(f"setback.{key}")
        return found.at if found else 0

    async def note_setback(self, key: str, at: float) -> None:
        await self._setbacks.change(f"setback.{key}", lambda old: Setback(at=max(at, old.at if old else 0)))

    async def held(self) -> AsyncIterator[Right]:
        async for _, right in self._rights.items("right.*"):
            if right.held:
                yield right

    async def note(self, template: str, decider: str, *, held: bool) -> None:
        def rule(old: Right | None) -> Right | None:
            if held == bool(old and old.held):
                return None
            lost_at = (old.lost_at if old else 0) if held else unix_time()
            return Right(template=template, decider=decider, held=held, lost_at=lost_at)

        await self._rights.change(f"right.{right_key(template, decider)}", rule)
