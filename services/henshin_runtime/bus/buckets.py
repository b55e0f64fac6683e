"""Key-value buckets of typed values, changed by compare-and-set."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable
from datetime import timedelta
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel

from henshin_runtime.bus.jetstream import Stream

T = TypeVar("T", bound=BaseModel)

BucketName = Literal[
    "controls",
    "playbook",
    "threads",
    "cursors",
    "answered",
    "filed",
    "suppressions",
    "counters",
    "conversations",
    "sessions",
    "drafts",
    "usage",
]
# How long a value is kept; None is for good.
BUCKETS: dict[BucketName, timedelta | None] = {
    "controls": None,
    "usage": None,
    "playbook": None,
    "threads": None,
    "cursors": None,
    "answered": timedelta(days=30),
    "filed": None,
    "suppressions": None,
    "counters": timedelta(days=3),
    "conversations": timedelta(days=30),
    "sessions": timedelta(days=30),
    "drafts": None,
}


class Bucket(Generic[T]):
    """Stores typed values by key.

    Keys hold letters, digits, `-`, `_` and `.`. Use `address_key` for an address.
    """

    def __init__(self, stream: Stream, kind: type[T]) -> None:
        self.stream = stream
        self._kind = kind
        self._root = f"$KV.{stream.name.removeprefix('KV_')}"

    async def get(self, key: str) -> T | None:
        return (await self.entry(key))[0]

    async def entry(self, key: str) -> tuple[T | None, int]:
        """The value and its revision, which is 0 for no value."""
        stored = await self.stream.get(f"{self._root}.{key}")
        if stored is None:
            return None, 0
        return self._kind.model_validate_json(stored.data) if stored.data else None, stored.sequence

    async def swap(self, key: str, value: T, revision: int) -> int | None:
        """Writes only over `revision`. Returns the new revision, or None where the key has changed."""
        return await self.stream.put(f"{self._root}.{key}", value.model_dump_json().encode(), after=revision)

    async def change(self, key: str, rule: Callable[[T | None], T | None]) -> T | None:
        """Stores and returns `rule(current)`; a rule that returns None changes nothing.

        The rule runs again after a lost race or a lost acknowledgement, so it may see its own result.
        """
        while True:
            current, revision = await self.entry(key)
            wanted = rule(current)
            if wanted is None or wanted == current or await self.swap(key, wanted, revision):
                return wanted
            await asyncio.sleep(random.uniform(0, 0.01))

    async def put(self, key: str, value: T) -> None:
        await self.change(key, lambda _: value)

    async def delete(self, key: str) -> bool:
        stored = await self.stream.get(f"{self._root}.{key}")
        if stored:
            await self.stream.delete(stored.sequence)
        return stored is not None

    async def items(self, keys: str = ">") -> AsyncIterator[tuple[str, T]]:
        async for stored in self.stream.walk(f"{self._root}.{keys}"):
            if stored.data:
                yield stored.subject[len(self._root) + 1 :], self._kind.model_validate_json(stored.data)
