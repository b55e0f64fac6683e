"""Bytes too large for an event: raw mail, attachments, sent copies and playbook snapshots.

A file is named by its digest and lies under an owner, usually a case, in write-once chunks. Against
JetStream's object store this takes one round trip for a usual mail, cannot be overwritten, and can be
erased for real.
"""

import asyncio
from collections.abc import AsyncIterator
from itertools import count

from henshin_contracts.message import digest
from henshin_runtime.bus.jetstream import Stream
from henshin_runtime.errors import Refused

CHUNK = 512 * 1024
UPLOADS = "uploads"
RESERVE = "reserve"


class Files:
    def __init__(self, stream: Stream, root: str) -> None:
        self.stream = stream
        self._root = root

    async def put(self, owner: str, data: bytes) -> str:
        name = digest(data)
        # The last chunk is always short, even empty: that is how a reader knows the end.
        for index, start in enumerate(range(0, len(data) + 1, CHUNK)):
            await self.stream.put(f"{self._root}.{owner}.{name}.{index}", data[start : start + CHUNK])
        return name

    async def get(self, owner: str, name: str) -> bytes:
        chunks = []
        for index in count():
            stored = await self.stream.get(f"{self._root}.{owner}.{name}.{index}")
            chunks.append(stored.data if stored else b"")
            if len(chunks[-1]) < CHUNK:
                break
        data = b"".join(chunks)
        if digest(data) != name:
            raise Refused("file_missing", f"File {name[:12]} of {owner} is not on the bus, or not whole.")
        return data

    async def listed(self) -> AsyncIterator[tuple[str, str]]:
        """Each file's owner and name, whole or not."""
        offset = 0
        while True:
            page = await self.stream.api(
                "STREAM.INFO", {"subjects_filter": f"{self._root}.*.*.0", "offset": offset}
            )
            subjects = page["state"].get("subjects") or {}
            for number, subject in enumerate(subjects):
                _, owner, name, _ = subject.split(".")
                yield owner, name
                if not number % 1000:
                    await asyncio.sleep(0)
            offset += len(subjects)
            if not subjects or offset >= page.get("total", 0):
                return

    async def holds(self, owner: str, name: str, text: bytes) -> bool:
        """Whether a file, or with `*` any of an owner's, holds this lower-case text in any letter case."""
        tail = b""
        async for chunk in self.stream.walk(f"{self._root}.{owner}.{name}.*"):
            if text in (tail + chunk.data).lower():
                return True
            tail = chunk.data[-len(text) :]
        return False

    async def delete(self, owner: str, name: str = "*") -> None:
        """Deletes one file, or all of an owner's."""
        if name == "*":
            async for stored in self.stream.walk(f"{self._root}.{owner}.*.*"):
                await self.stream.delete(stored.sequence)
            return
        # Exact reads, since a wildcard scans the stream. Last chunk first, so a second try finds the rest.
        sequences: list[int] = []
        while chunk := await self.stream.get(f"{self._root}.{owner}.{name}.{len(sequences)}"):
            sequences.append(chunk.sequence)
        for sequence in reversed(sequences):
            await self.stream.delete(sequence)
