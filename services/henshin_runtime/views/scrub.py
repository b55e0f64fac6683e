"""Rewrites a view's file after an erasure.

`secure_delete` wipes a deleted row, but not the copies that moving rows between pages left behind, nor
the words in a search index, nor the log while somebody reads.
"""

import asyncio
import sqlite3
import time
from contextlib import closing
from pathlib import Path

# Lets the tombstones of one erasure arrive, so that they cost one rewrite.
_QUIET = 0.5
# The view stands still meanwhile, so a file that takes this long is rewritten once an hour at most.
_SLOW, _HOUR = 2, 3600
_READERS_SECONDS = 30


def rewrite(path: Path) -> None:
    with closing(sqlite3.connect(path, timeout=_READERS_SECONDS, isolation_level=None)) as db:
        db.execute("PRAGMA secure_delete = ON")
        indexes = db.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%fts5%'")
        for (name,) in indexes.fetchall():
            db.execute(f"INSERT INTO {name} ({name}) VALUES ('optimize')")
        db.execute("VACUUM")
        if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise sqlite3.OperationalError("a reader holds on to the log")
        db.execute("DELETE FROM unscrubbed")


class Scrubber:
    def __init__(self, writing: asyncio.Lock) -> None:
        self.wanted = asyncio.Event()
        self._writing = writing
        self._not_before = 0.0

    async def due(self) -> None:
        await self.wanted.wait()
        await asyncio.sleep(max(_QUIET, self._not_before - time.monotonic()))

    async def scrub(self, path: Path) -> None:
        async with self._writing:
            if self.wanted.is_set():
                began = time.monotonic()
                self._not_before = began + _READERS_SECONDS
                took = await asyncio.to_thread(_timed_rewrite, path)
                self._not_before = began + _HOUR if took > _SLOW else 0.0
                self.wanted.clear()


def _timed_rewrite(path: Path) -> float:
    """Rewrites the file and returns the CPU seconds, which a busy machine does not inflate."""
    began = time.thread_time()
    rewrite(path)
    return time.thread_time() - began
