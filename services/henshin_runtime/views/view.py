"""A SQLite view of the journal, for lists, search, memory and statistics.

It belongs to one process, is rebuilt by replay when it is missing or stale, and is never the judge of
a send.
"""

import asyncio
import fcntl
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Protocol, TypeVar

from nats.aio.msg import Msg

from henshin_contracts import Case, Erased, Event, Unreadable, decode
from henshin_contracts.message import digest
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError, sequences
from henshin_runtime.bus.provision import SECOND
from henshin_runtime.errors import Refused
from henshin_runtime.telemetry.logs import log
from henshin_runtime.views.pull import Puller

T = TypeVar("T")

_BATCH = 512
# Lets a case's next events arrive, so that it is folded once and not once for each.
_LINGER = 0.02
# While nobody waits for the view, fewer and larger transactions cost much less.
_LINGER_UNWATCHED = 0.4
_RECENT_CASES = 500

_SCHEMA = """
CREATE TABLE position (identity TEXT, sequence INTEGER);
CREATE TABLE events (sequence INTEGER PRIMARY KEY, case_id TEXT NOT NULL, subject TEXT, body BLOB);
CREATE INDEX events_of_case ON events (case_id);
-- What the journal still holds of erased cases.
CREATE TABLE leftovers (sequence INTEGER PRIMARY KEY, case_id TEXT NOT NULL, event TEXT);
"""


def read_only(path: Path) -> closing[sqlite3.Connection]:
    """A connection for another thread than the one that folds the view."""
    return closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True))


class Projection(Protocol):
    """Tables derived from cases. A changed `schema` rebuilds the view."""

    schema: str

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        """Replaces the case's rows. An erased case arrives with only its tombstone."""


class View:
    """Enter it in the lifespan, and run `follow` as a job."""

    def __init__(self, service: Service, projections: Sequence[Projection]) -> None:
        self._stream = service.journal.stream
        self._projections = projections
        self._schema = _SCHEMA + "".join(projection.schema for projection in projections)
        self._recent: dict[str, tuple[Event, ...]] = {}
        self._advanced = asyncio.Event()
        self._awaited = asyncio.Event()
        self._checked = False
        self.sequence = 0
        self.behind = 0
        """How many events were still to come at the last one."""
        self._folder, self._name = service.settings.data / "views", service.name
        service.health.checks["view"] = self._check

    async def __aenter__(self) -> None:
        folder = self._folder
        folder.mkdir(parents=True, exist_ok=True)
        # Replicas that share a data folder each take the first file that is free.
        for number in count(1):
            self._lock = lock = (folder / f"{self._name}-{number}.lock").open("w")
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                lock.close()
        self.path = folder / f"{self._name}-{number}.sqlite"
        try:
            self._open()
        except sqlite3.DatabaseError:
            self._reset("")

    async def __aexit__(self, *_: object) -> None:
        self.db.close()
        self._lock.close()

    def case(self, case: str) -> Case | None:
        events = self._events(case)
        return Case(case, events) if events else None

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Runs a query that may be slow beside the event loop, so that no mail or verdict waits for it."""

        def run() -> T:
            with read_only(self.path) as db:
                db.row_factory = sqlite3.Row
                return query(db)

        return await asyncio.to_thread(run)

    async def caught_up(self, patience: float = 8) -> None:
        """Returns once the view holds all that was in the journal at the call."""
        last = (await self._stream.api("STREAM.INFO"))["state"]["last_seq"]
        try:
            async with asyncio.timeout(patience):
                while not self._checked or self.sequence < last:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(0.5):
                            await self.changed()
                            continue
                    # Erasure may have removed the last events, and those never come.
                    while last > self.sequence and not await self._stream.at(last):
                        last -= 1
        except TimeoutError:
            reason = f"The view is being rebuilt: {self.sequence:,} of {last:,} events. Try again shortly."
            raise Refused("rebuilding", reason) from None

    async def changed(self) -> None:
        """Returns at the next change."""
        self._awaited.set()
        await self._advanced.wait()

    async def follow(self) -> None:
        while True:
            with suppress(BusError):
                await self._follow()
            await asyncio.sleep(0.2)

    async def _follow(self) -> None:
        info = await self._stream.api("STREAM.INFO")
        identity = digest(info["created"])
        if identity != self._identity or info["state"]["last_seq"] < self.sequence:
            self._reset(identity)
        self._checked = True
        self._announce()
        config = {
            "deliver_policy": "by_start_sequence",
            "opt_start_seq": self.sequence + 1,
            "ack_policy": "none",
            "inactive_threshold": 30 * SECOND,
            "mem_storage": True,
            "num_replicas": 1,
        }
        made = await self._stream.api("CONSUMER.CREATE", {"stream_name": self._stream.name, "config": config})
        expected = count(1)
        async with Puller(self._stream, made["name"]).listening() as puller:
            while True:
                batch = [await puller.next(_BATCH)]
                await (asyncio.sleep(0) if self.behind else self._linger())
                while puller.ready() and len(batch) < _BATCH:
                    batch.append(await puller.next(_BATCH))
                messages = [message for message in batch if message]
                if any(sequences(message)[1] != next(expected) for message in messages):
                    raise BusError("A message was lost on the way to the view.")
                if messages:
                    self._apply(messages)

    async def _linger(self) -> None:
        await asyncio.sleep(_LINGER)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_UNWATCHED):
                await self._awaited.wait()

    def _apply(self, messages: list[Msg]) -> None:
        touched: dict[str, tuple[Event, ...]] = {}
        erased = False
        with self.db:
            for message in messages:
                case_id = message.subject.split(".")[2]
                events = touched.get(case_id) or self._events(case_id)
                try:
                    event = decode(message.subject, message.data)
                except Unreadable:
                    # Its consumer parks it, and that event shows here.
                    event = None
                row = (sequences(message)[0], case_id, message.subject, message.data if event else None)
                self.db.execute("INSERT INTO events VALUES (?, ?, ?, ?)", row)
                if tombstone := next((one for one in (*events[:1], event) if isinstance(one, Erased)), None):
                    self._forget(case_id)
                    touched[case_id], erased = (tombstone,), True
                elif event:
                    touched[case_id] = (*events, event)
            for case_id, events in touched.items():
                case = Case(case_id, events)
                for projection in self._projections:
                    try:
                        projection.update(self.db, case)
                    except Exception:
                        log.exception("A view left out a case", extra={"case": case_id})
            sequence, _, behind = sequences(messages[-1])
            self.db.execute("UPDATE position SET sequence = ?", (sequence,))
        if erased:
            self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if behind > _BATCH and sequence // 50_000 != self.sequence // 50_000:
            log.info("Rebuilding the view", extra={"events": sequence, "of": sequence + behind})
        self.sequence, self.behind = sequence, behind
        for case_id, events in touched.items():
            self._recent.pop(case_id, None)
            self._recent[case_id] = events
        while len(self._recent) > _RECENT_CASES:
            del self._recent[next(iter(self._recent))]
        self._announce()

    def _forget(self, case: str) -> None:
        """Claims hold no content, and stay in the journal so that no late executor can send again."""
        rows = self.db.execute("SELECT sequence, subject FROM events WHERE case_id = ?", (case,)).fetchall()
        for sequence, subject in rows:
            name = subject.split(".")[1]
            if name != "erased":
                self.db.execute("DELETE FROM events WHERE sequence = ?", (sequence,))
            if name not in ("erased", "claimed"):
                self.db.execute("INSERT INTO leftovers VALUES (?, ?, ?)", (sequence, case, name))

    def _announce(self) -> None:
        self._awaited.clear()
        self._advanced.set()
        self._advanced = asyncio.Event()

    def _events(self, case: str) -> tuple[Event, ...]:
        if case in self._recent:
            return self._recent[case]
        rows = self.db.execute(
            "SELECT subject, body FROM events WHERE case_id = ? ORDER BY sequence", (case,)
        )
        return tuple(decode(subject, body) for subject, body in rows if body)

    async def _check(self) -> None:
        if self.behind > 10 * _BATCH:
            raise Refused(
                "rebuilding", f"Rebuilding: {self.sequence:,} of {self.sequence + self.behind:,} events."
            )

    def _connect(self) -> None:
        self.db = sqlite3.connect(self.path)
        self.db.row_factory = sqlite3.Row
        self.db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
            # By default one batch overflows the cache, and each commit then waits for a checkpoint.
            "PRAGMA cache_size = -8000; PRAGMA wal_autocheckpoint = 10000;"
        )

    def _open(self) -> None:
        self._connect()
        self._identity, self.sequence = self.db.execute("SELECT * FROM position").fetchone()
        if self.db.execute("PRAGMA user_version").fetchone()[0] != self._version:
            raise sqlite3.DatabaseError("made by another release")

    def _reset(self, identity: str) -> None:
        self.db.close()
        for suffix in ("", "-wal", "-shm"):
            self.path.with_name(self.path.name + suffix).unlink(missing_ok=True)
        self._connect()
        self.db.executescript(
            f"BEGIN; {self._schema}; INSERT INTO position VALUES ('{identity}', 0);"
            f"PRAGMA user_version = {self._version}; COMMIT;"
        )
        self._recent.clear()
        self._identity, self.sequence = identity, 0

    @property
    def _version(self) -> int:
        return int(digest(self._schema)[:7], 16)
