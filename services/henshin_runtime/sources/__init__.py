"""Reads the playbook's sources of customer data."""

import asyncio
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from henshin_contracts.playbook import Source
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.settings import Environment
from henshin_runtime.sources.csv_tables import Lines, Row, Table, open_table, stream_table, table_of
from henshin_runtime.sources.index import RowIndex

# The source in which a customer id leads to an address.
CUSTOMERS = "customers"

_ADVICE = 'Save it as CSV UTF-8, or give the source its encoding, such as encoding = "cp932".'


@contextmanager
def _opened(folder: Path, source: Source) -> Iterator[tuple[tuple[str, ...], Lines]]:
    path, columns = folder / source.csv, (source.key, source.owner)
    with open_table(path, columns, source.encoding, _ADVICE) as lines:
        yield stream_table(lines, columns, str(path))


def read_source(folder: Path, source: Source, most: int | None = None) -> Table:
    """Holds the rows in memory: all of them, or the first `most`."""
    with _opened(folder, source) as (names, rows):
        return table_of(names, islice(rows, most))


def _at_most_one(rows: list[Row], source: Source) -> list[Row]:
    if len(rows) > 1:
        raise Refused(
            "ambiguous",
            f"{source.csv or 'The source'} has {len(rows)} different rows with this {source.key}, "
            "so none is used. Keep one of them.",
        )
    return rows


class Sources:
    """Looks up rows in files and HTTP endpoints.

    A source that cannot be read raises `Refused`, with the cause. So does a key that two rows share.
    """

    def __init__(self, folder: Path, environment: Environment = os.environ) -> None:
        self._folder = folder
        self._environment = environment
        self._files: dict[Source, tuple[object, RowIndex]] = {}
        self._loading = asyncio.Lock()

    async def owned_by(self, source: Source, address: str, key: str | None = None) -> list[Row]:
        """The address's own rows, or its row with that key. Another person's row looks like none."""
        if not address or key == "":
            return []
        if key is None:
            return list(await self._find(source, owner=address))
        return _at_most_one(list(await self._find(source, owner=address, key=key)), source)

    async def with_key(self, source: Source, key: str) -> Row | None:
        """The row with this key, whoever owns it. Only for a scope's recipients, never for a decider."""
        rows = list(await self._find(source, key=key)) if key else []
        return next(iter(_at_most_one(rows, source)), None)

    async def all(self, source: Source) -> Iterator[Row]:
        """Every row, whoever owns it. Only for a segment, never for a decider."""
        return await self._find(source)

    async def _find(self, source: Source, **wanted: str) -> Iterator[Row]:
        if source.url:
            from henshin_runtime.sources.http import fetch_rows

            query = {getattr(source, name): value for name, value in wanted.items()}
            rows = {tuple(row.items()): row for row in await fetch_rows(source, query, self._environment)}
            # An endpoint may ignore what it is asked, so its rows are filtered like a file's.
            return (
                row
                for row in rows.values()
                if row[source.key] == wanted.get("key", row[source.key])
                and row[source.owner].lower() == wanted.get("owner", row[source.owner]).lower()
            )
        if "owner" in wanted:
            wanted["owner"] = wanted["owner"].lower()
        return (await self._index(source)).find(**wanted)

    async def _index(self, source: Source) -> RowIndex:
        async with self._loading:
            state = None
            with suppress(OSError):
                found = (self._folder / source.csv).stat()
                state = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
            if source not in self._files or self._files[source][0] != state:
                self._files[source] = state, await asyncio.to_thread(self._load, source)
            return self._files[source][1]

    def _load(self, source: Source) -> RowIndex:
        try:
            with _opened(self._folder, source) as (names, rows):
                return RowIndex(source, names, (cells for _, cells in rows))
        except sqlite3.OperationalError as error:
            raise Misconfigured(f"{source.csv} cannot be indexed: {error}. Check TMPDIR.") from None
