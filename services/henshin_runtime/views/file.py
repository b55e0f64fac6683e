"""Opens a view's SQLite file, and makes it anew when it is damaged or from other code."""

import fcntl
import sqlite3
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

SCHEMA = """
-- The first release reads every column of this table before it looks at the version.
CREATE TABLE position (identity TEXT, sequence INTEGER);
-- It has a row while the file may still hold erased text.
CREATE TABLE unscrubbed (sequence INTEGER);
-- `names` maps each event's sequence to its name and slot, such as `decided.1`.
CREATE TABLE bodies (case_id TEXT NOT NULL UNIQUE, names TEXT, packed BLOB);
CREATE VIEW events AS
    SELECT case_id, CAST(key AS INTEGER) AS sequence, value AS name FROM bodies, json_each(names);
-- Events that this release cannot read. They are kept, so that erasure finds them.
CREATE TABLE unreadable (sequence INTEGER PRIMARY KEY, case_id TEXT NOT NULL, body BLOB);
-- Cases on which a projection failed.
CREATE TABLE left_out (case_id TEXT PRIMARY KEY) WITHOUT ROWID;
-- What the journal still holds of erased cases.
CREATE TABLE leftovers (sequence INTEGER PRIMARY KEY, case_id TEXT NOT NULL, event TEXT);
"""

_LOGGED = "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL;"
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_UNWRITABLE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_READONLY,
)


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED


def is_file_fault(error: Exception) -> bool:
    """Whether the file is at fault, and not the statement."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (*_DAMAGED, *_UNWRITABLE)


def read_only(path: Path) -> closing[sqlite3.Connection]:
    """A connection for another thread than the one that folds the view."""
    return closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True))


class ViewFile:
    def __init__(self, folder: Path, name: str, schema: str, version: int) -> None:
        self._schema, self._version = schema, version
        folder.mkdir(parents=True, exist_ok=True)
        # Replicas that share a data folder each take the first file that is free.
        for number in count(1):
            self._lock = lock = (folder / f"{name}-{number}.lock").open("w")
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                lock.close()
        self.path = folder / f"{name}-{number}.sqlite"
        self.db = sqlite3.connect(":memory:")
        self.unlogged = False
        """While it is, a reader in another thread must keep the writer waiting."""

    def open(self) -> tuple[str, int]:
        """The journal that the file follows, and how far it has come."""
        try:
            self._connect()
            if self.db.execute("PRAGMA user_version").fetchone()[0] == self._version:
                identity, sequence = self.db.execute("SELECT identity, sequence FROM position").fetchone()
                return identity, sequence
        except sqlite3.DatabaseError:
            pass
        self.reset("")
        return "", 0

    def reset(self, identity: str) -> None:
        self.db.close()
        for suffix in ("", "-wal", "-shm"):
            self.path.with_name(self.path.name + suffix).unlink(missing_ok=True)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._connect()
        self.db.executescript(
            f"BEGIN; {self._schema}; INSERT INTO position (identity, sequence) VALUES ('{identity}', 0);"
            f"PRAGMA user_version = {self._version}; COMMIT;"
        )

    def stop_logging(self) -> None:
        """Writes in place, which is twice as fast. A file that a crash leaves so has no version."""
        try:
            self.db.executescript("PRAGMA journal_mode = MEMORY")
        except sqlite3.OperationalError:
            # Somebody is reading it, so it keeps its log.
            return
        self.unlogged = True
        self.db.executescript("PRAGMA user_version = 0; PRAGMA synchronous = OFF;")

    def resume_logging(self) -> None:
        if self.unlogged:
            # Changing the mode is a commit, which puts all that came before on the disk.
            self.db.executescript(f"{_LOGGED} PRAGMA user_version = {self._version};")
            self.unlogged = False

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self.resume_logging()
        self.db.close()
        self._lock.close()

    def _connect(self) -> None:
        self.db.close()
        self.db, self.unlogged = sqlite3.connect(self.path), False
        self.db.row_factory = sqlite3.Row
        self.db.executescript(
            f"PRAGMA page_size = 8192; {_LOGGED} PRAGMA secure_delete = ON;"
            # By default one batch overflows the cache, and each commit then waits for a checkpoint.
            "PRAGMA cache_size = -8000; PRAGMA wal_autocheckpoint = 5000;"
            # Waiting for a lock would stop the event loop.
            "PRAGMA busy_timeout = 200;"
        )
