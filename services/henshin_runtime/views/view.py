"""A SQLite view of the journal, for lists, search, memory and statistics.

It belongs to one process, is rebuilt by replay when it is missing or stale, and is never the judge of
a send.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Protocol, TypeVar

from nats.aio.msg import Msg
from prometheus_client import Gauge

from henshin_contracts import Case, Erased, Unreadable, decode
from henshin_contracts.message import digest
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError, sequences
from henshin_runtime.bus.provision import SECOND
from henshin_runtime.errors import Misconfigured, NotReady, Refused
from henshin_runtime.telemetry.logs import log
from henshin_runtime.views.bodies import Bodies, Body, fetch_bodies, read_bodies, write_bodies
from henshin_runtime.views.file import SCHEMA, ViewFile, is_damage, is_file_fault
from henshin_runtime.views.file import read_only as read_only
from henshin_runtime.views.pull import Puller
from henshin_runtime.views.scrub import Scrubber
from henshin_runtime.views.version import view_version

T = TypeVar("T")

_BATCH = 512
# In events.
_LONG_REBUILD = 10 * _BATCH
# Lets a case's next events arrive, so that it is folded once and not once for each.
_LINGER = 0.02
# While nobody waits for the view, fewer and larger transactions cost much less.
_LINGER_UNWATCHED = 0.4
_RECENT_CASES = 500
# A bus that restarts interrupts the view for a moment.
_INTERRUPTIONS_TOLERATED = 3

INCOMPLETE = Gauge("henshin_view_incomplete_cases", "Cases that the view could not fold whole")


class Projection(Protocol):
    """Tables derived from cases. Any change of the code rebuilds the view.

    A rowid that another table refers to must be an INTEGER PRIMARY KEY, since erasure vacuums the file.
    """

    schema: str

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        """Replaces the case's rows. An erased case arrives with only its tombstone."""


class View:
    """Keeps the projections' tables up with the journal.

    Enter it in the lifespan, and run `follow` as a job.
    """

    def __init__(
        self, service: Service, projections: Sequence[Projection], *, keep_events: bool = True
    ) -> None:
        """Without `keep_events` the file is much smaller, and a case comes from `load`, not from `case`."""
        self._keep_events = keep_events
        self._stream = service.journal.stream
        self._projections = projections
        self._schema = SCHEMA + "".join(projection.schema for projection in projections)
        self._recent: dict[str, Bodies] = {}
        self._advanced = asyncio.Event()
        self._awaited = asyncio.Event()
        self._checked = False
        self.trouble = ""
        """Why the view has stopped, if it has."""
        self._interruptions = 0
        self.writing = asyncio.Lock()
        """Hold it to write to `db`."""
        self._scrubber = Scrubber(self.writing)
        self.sequence = 0
        self.behind = 0
        """How many events were still to come at the last one."""
        self._folder, self._name = service.settings.data / "views", service.name
        service.health.checks["view"] = self._check
        service.health.warnings["view"] = self._check_complete

    async def __aenter__(self) -> None:
        version = view_version(self._schema, self._projections)
        try:
            self._file = ViewFile(self._folder, self._name, self._schema, version)
            self._identity, self.sequence = self._file.open()
            if self.db.execute("SELECT 1 FROM unscrubbed").fetchone():
                self._scrubber.wanted.set()
        except (OSError, sqlite3.Error) as error:
            raise Misconfigured(self._unwritable(error)) from None

    async def __aexit__(self, *_: object) -> None:
        self._file.close()

    @property
    def db(self) -> sqlite3.Connection:
        return self._file.db

    @property
    def path(self) -> Path:
        return self._file.path

    def case(self, case: str) -> Case | None:
        assert self._keep_events
        return self._bodies(case).case(case)

    async def load(self, case: str) -> Case | None:
        return (await self._loaded([case]))[case].case(case)

    def holds(self, case: str) -> bool:
        return self.db.execute("SELECT 1 FROM bodies WHERE case_id = ?", (case,)).fetchone() is not None

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Runs a query that may be slow beside the event loop, so that no mail or verdict waits for it."""

        def run() -> T:
            with read_only(self.path) as db:
                db.row_factory = sqlite3.Row
                return query(db)

        async with self.writing if self._file.unlogged else nullcontext():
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
            if self.trouble:
                raise NotReady("view_stopped", self.trouble) from None
            reason = f"The view is being rebuilt: {self.sequence:,} of {last:,} events. Try again shortly."
            raise NotReady("rebuilding", reason) from None

    async def changed(self) -> None:
        """Returns at the next change."""
        self._awaited.set()
        await self._advanced.wait()

    async def scrub(self) -> None:
        """Returns once nothing of the cases that the view has seen erased is left in its files."""
        try:
            await self._scrubber.scrub(self.path)
        except sqlite3.Error as error:
            reason = f"The view in {self._folder} still holds erased text ({error}). It is tried again."
            raise Refused("view_not_scrubbed", reason) from None

    async def follow(self) -> None:
        scrubbing = asyncio.create_task(self._keep_scrubbed())
        try:
            await self._keep_following()
        finally:
            scrubbing.cancel()

    async def _keep_scrubbed(self) -> None:
        while True:
            await self._scrubber.due()
            # Without the log, a rewrite would shut out every reader.
            while self._file.unlogged:
                await self.changed()
            try:
                await self.scrub()
            except Refused as refused:
                log.error(refused.reason)

    async def _keep_following(self) -> None:
        while True:
            try:
                await self._follow()
            except BusError as error:
                self._interruptions += 1
                if self._interruptions > _INTERRUPTIONS_TOLERATED:
                    self._stopped(f"The view cannot follow the journal: {error}")
            except (OSError, sqlite3.Error) as error:
                self._stopped(self._unwritable(error))
                if is_damage(error):
                    self._identity = ""
                await asyncio.sleep(1)
            await asyncio.sleep(0.2)

    def _unwritable(self, error: Exception) -> str:
        return (
            f"The view in {self._folder} cannot be written ({error}), so new cases do not show. "
            "Check the free space and the permissions of HENSHIN_DATA."
        )

    def _stopped(self, trouble: str) -> None:
        if trouble != self.trouble:
            log.error(trouble)
        self.trouble = trouble

    async def _follow(self) -> None:
        info = await self._stream.api("STREAM.INFO")
        identity = digest(info["created"])
        last = info["state"]["last_seq"]
        async with self.writing:
            if identity != self._identity or last < self.sequence or not self.path.exists():
                self._reset(identity)
            # A crash then costs what the file holds too, so that must be the smaller part.
            if min(last - self.sequence, info["state"]["messages"]) > max(_LONG_REBUILD, self.sequence):
                self._file.stop_logging()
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
            while self.path.exists():
                batch = [await puller.next(_BATCH)]
                await (asyncio.sleep(0) if self.behind else self._linger())
                while puller.ready() and len(batch) < _BATCH:
                    batch.append(await puller.next(_BATCH))
                messages = [message for message in batch if message]
                if any(sequences(message)[1] != next(expected) for message in messages):
                    raise BusError("A message was lost on the way to the view.")
                if messages:
                    cases = await self._loaded({message.subject.split(".")[2]: None for message in messages})
                    async with self.writing:
                        self._apply(messages, cases)
                        if self.behind < _BATCH:
                            self._file.resume_logging()
                self.trouble, self._interruptions = "", 0

    async def _linger(self) -> None:
        await asyncio.sleep(_LINGER)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_UNWATCHED):
                await self._awaited.wait()

    def _apply(self, messages: list[Msg], cases: dict[str, Bodies]) -> None:
        """Folds a batch of messages in one transaction.

        `cases` has what the view held before of each case that the messages belong to.
        """
        erased = False
        with self.db:
            for message in messages:
                _, name, case_id, slot = message.subject.split(".")
                sequence = sequences(message)[0]
                names, readable = cases[case_id].names | {sequence: f"{name}.{slot}"}, cases[case_id].readable
                try:
                    readable += (Body(message.data, decode(message.subject, message.data)),)
                except Unreadable as error:
                    # A consumer of it parks it, and that event shows here.
                    log.warning("The view cannot read an event: %s", error, extra={"case": case_id})
                    row = (sequence, case_id, message.data)
                    self.db.execute("INSERT INTO unreadable VALUES (?, ?, ?)", row)
                if tombstones := [
                    one for one in (*readable[:1], *readable[-1:]) if type(one.event) is Erased
                ]:
                    names, readable, erased = self._forget(case_id, names), (tombstones[0],), True
                cases[case_id] = Bodies(names, readable)
            for case_id, bodies in cases.items():
                write_bodies(self.db, case_id, bodies, keep_events=self._keep_events)
                if case := bodies.case(case_id):
                    self._project(case)
            sequence, _, behind = sequences(messages[-1])
            self.db.execute("UPDATE position SET sequence = ?", (sequence,))
            if erased:
                self.db.execute("INSERT INTO unscrubbed VALUES (?)", (sequence,))
        if erased:
            self._scrubber.wanted.set()
        if behind > _BATCH and sequence // 50_000 != self.sequence // 50_000:
            log.info("Rebuilding the view", extra={"events": sequence, "of": sequence + behind})
        self.sequence, self.behind = sequence, behind
        for case_id, bodies in cases.items():
            self._recent.pop(case_id, None)
            self._recent[case_id] = bodies
        while len(self._recent) > _RECENT_CASES:
            del self._recent[next(iter(self._recent))]
        self._announce()

    def _project(self, case: Case) -> None:
        self.db.execute("DELETE FROM left_out WHERE case_id = ?", (case.id,))
        for projection in self._projections:
            try:
                projection.update(self.db, case)
            except Exception as error:
                if is_file_fault(error):
                    raise
                log.exception("A view left out a case", extra={"case": case.id})
                self.db.execute("INSERT OR IGNORE INTO left_out VALUES (?)", (case.id,))

    def _forget(self, case: str, names: dict[int, str]) -> dict[int, str]:
        """Notes what the journal still holds of an erased case, and returns the names to keep.

        Claims hold no content, and stay in the journal so that no late executor can send again.
        """
        kept = {}
        for sequence, name in names.items():
            event = name.partition(".")[0]
            if event == "erased":
                kept[sequence] = name
                continue
            self.db.execute("DELETE FROM unreadable WHERE sequence = ?", (sequence,))
            if event != "claimed":
                self.db.execute("INSERT INTO leftovers VALUES (?, ?, ?)", (sequence, case, event))
        return kept

    def _announce(self) -> None:
        self._awaited.clear()
        self._advanced.set()
        self._advanced = asyncio.Event()

    def _bodies(self, case: str) -> Bodies:
        return self._recent.get(case) or read_bodies(self.db, case)

    async def _loaded(self, ids: Iterable[str]) -> dict[str, Bodies]:
        cases = {case: self._bodies(case) for case in ids}
        if missing := [case for case, one in cases.items() if one.names and not one.readable]:
            fetched = (fetch_bodies(self._stream, case, cases[case].names) for case in missing)
            cases.update(zip(missing, await asyncio.gather(*fetched), strict=True))
        return cases

    async def _check(self) -> None:
        if self.trouble:
            raise Refused("view_stopped", self.trouble)
        if self.behind > _LONG_REBUILD:
            raise Refused(
                "rebuilding", f"Rebuilding: {self.sequence:,} of {self.sequence + self.behind:,} events."
            )

    async def _check_complete(self) -> None:
        query = "SELECT case_id FROM unreadable UNION SELECT case_id FROM left_out"
        cases = [case for (case,) in self.db.execute(query)]
        INCOMPLETE.set(len(cases))
        if cases:
            raise Refused(
                "view_incomplete",
                f"This release cannot read all of {len(cases):,} case(s), such as {cases[0]}. "
                "They show in full after an upgrade.",
            )

    def _reset(self, identity: str) -> None:
        self._identity = ""
        self._file.reset(identity)
        self._recent.clear()
        self._identity, self.sequence = identity, 0
