"""Indexes a source's rows in a temporary SQLite file, so that a large one takes disk and not memory."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence

from pydantic_core import from_json, to_json

from henshin_contracts.playbook import Source
from henshin_runtime.sources.csv_tables import Cells, Row, column_name


class RowIndex:
    def __init__(self, source: Source, columns: Sequence[str], rows: Iterable[list[str]]) -> None:
        self._columns = columns
        key, owner = (columns.index(column_name(name)) for name in (source.key, source.owner))
        # SQLite unlinks a file without a name at once, so no copy outlives the process.
        self._db = db = sqlite3.connect("", check_same_thread=False)
        db.executescript("PRAGMA journal_mode = OFF; CREATE TABLE rows (key TEXT, owner TEXT, cells BLOB)")
        with db:
            values = ((cells[key], cells[owner].lower(), to_json(cells)) for cells in rows)
            db.executemany("INSERT INTO rows VALUES (?, ?, ?)", values)
            db.execute("CREATE INDEX by_key ON rows (key)")
            db.execute("CREATE INDEX by_owner ON rows (owner)")
            # A row that was pasted twice is one row.
            db.execute(
                "DELETE FROM rows WHERE rowid NOT IN (SELECT min(rowid) FROM rows GROUP BY key, cells)"
            )

    def find(self, **wanted: str) -> Iterator[Row]:
        """The rows with this `key` and `owner`, in the file's order."""
        where = " AND ".join(f"{name} = :{name}" for name in wanted) or "true"
        for (cells,) in self._db.execute(f"SELECT cells FROM rows WHERE {where} ORDER BY rowid", wanted):
            yield Cells(zip(self._columns, from_json(cells), strict=True))
