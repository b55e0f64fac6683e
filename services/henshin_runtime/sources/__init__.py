"""The playbook's sources of customer data."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from henshin_contracts.playbook import Source
from henshin_runtime.errors import Refused
from henshin_runtime.settings import Environment
from henshin_runtime.sources.csv_tables import Row, Table, parse_table, read_table_text

# The source in which a customer id leads to an address.
CUSTOMERS = "customers"

_ADVICE = 'Save it as CSV UTF-8, or give the source its encoding, such as encoding = "cp932".'


def read_source(folder: Path, source: Source) -> Table:
    path, columns = folder / source.csv, (source.key, source.owner)
    return parse_table(read_table_text(path, columns, source.encoding, _ADVICE), columns, str(path))


class _Index:
    def __init__(self, source: Source, rows: Iterable[Row]) -> None:
        # A row that was pasted twice is one row.
        self.rows = list({tuple(row.items()): row for row in rows}.values())
        self.by_key: dict[str, list[Row]] = {}
        self.by_owner: dict[str, list[Row]] = {}
        for row in self.rows:
            if key := row[source.key]:
                self.by_key.setdefault(key, []).append(row)
            if owner := row[source.owner]:
                self.by_owner.setdefault(owner.lower(), []).append(row)


def _at_most_one(rows: list[Row], source: Source) -> list[Row]:
    if len(rows) > 1:
        raise Refused(
            "ambiguous",
            f"{source.csv or 'The source'} has {len(rows)} different rows with this {source.key}, "
            "so none is used. Keep one of them.",
        )
    return rows


class Sources:
    """A source that cannot be read raises `Refused`, with the cause. So does a key that two rows share."""

    def __init__(self, folder: Path, environment: Environment = os.environ) -> None:
        self._folder = folder
        self._environment = environment
        self._files: dict[Source, tuple[object, _Index]] = {}
        self._loading = asyncio.Lock()

    async def owned_by(self, source: Source, address: str, key: str | None = None) -> list[Row]:
        """The address's own rows, or its row with that key. Another person's row looks like none."""
        if not address or key == "":
            return []
        wanted = {source.owner: address} | ({} if key is None else {source.key: key})
        # An endpoint may ignore what it is asked, so its rows are filtered like a file's.
        rows = (await self._index(source, wanted)).by_owner.get(address.lower(), [])
        if key is None:
            return list(rows)
        return _at_most_one([row for row in rows if row[source.key] == key], source)

    async def with_key(self, source: Source, key: str) -> Row | None:
        """Not bound to an address: only for resolving a scope's recipients, never for a decider."""
        rows = (await self._index(source, {source.key: key})).by_key.get(key, [])
        return next(iter(_at_most_one(rows, source)), None)

    async def all(self, source: Source) -> list[Row]:
        """Not bound to an address: only for resolving a segment, never for a decider."""
        return list((await self._index(source, {})).rows)

    async def _index(self, source: Source, wanted: dict[str, str]) -> _Index:
        if source.url:
            from henshin_runtime.sources.http import fetch_rows

            return _Index(source, await fetch_rows(source, wanted, self._environment))
        async with self._loading:
            state = None
            with suppress(OSError):
                found = (self._folder / source.csv).stat()
                state = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
            if source not in self._files or self._files[source][0] != state:
                self._files[source] = state, await asyncio.to_thread(self._load, source)
            return self._files[source][1]

    def _load(self, source: Source) -> _Index:
        return _Index(source, read_source(self._folder, source).rows.values())
