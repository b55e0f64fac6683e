"""Erases cases: a person's on request, and ended ones past the retention period.

The tombstone comes first. Every view then drops the case and lists what is left of it in the journal, so
a crash, a rebuilt view or a handler that writes late all end in the same clean-up.
"""

import asyncio
import sqlite3
from contextlib import suppress
from functools import partial

from henshin_approval.cases.drafts import Drafts
from henshin_approval.retention import manifest_members
from henshin_approval.retention.orphans import Orphans
from henshin_contracts import Case, Command, Erased, Manifest, Notified, Prepared, Unreadable, decode
from henshin_contracts.identity import address_key
from henshin_contracts.requests import Erasure
from henshin_runtime.app.service import Service
from henshin_runtime.clock import unix_time
from henshin_runtime.errors import Later, Refused
from henshin_runtime.slack.client import Slack, SlackSettings
from henshin_runtime.slack.posts import Posts, delete_post
from henshin_runtime.stores.assistant_chats import AssistantChats
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import event_envelope, span
from henshin_runtime.views.view import View

DAY = 86_400


class CaseAddresses:
    """Whom each case is about, and when it ended."""

    schema = """
    CREATE TABLE subjects (case_id TEXT, address TEXT, PRIMARY KEY (case_id, address)) WITHOUT ROWID;
    CREATE INDEX subjects_by_address ON subjects (address);
    CREATE TABLE ended (case_id TEXT PRIMARY KEY, at REAL) WITHOUT ROWID;
    CREATE INDEX ended_by_time ON ended (at);
    """

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        if case.latest(Erased):
            db.execute("DELETE FROM subjects WHERE case_id = ?", (case.id,))
        rows = ((case.id, address) for address in addresses_in(case))
        db.executemany("INSERT OR IGNORE INTO subjects VALUES (?, ?)", rows)
        if case.state in ("sent", "ignored", "closed") and not case.latest(Erased):
            # A post that names the case, such as the assistant's, does not keep it for longer.
            last = next(event for event in reversed(case.events) if not isinstance(event, Notified))
            db.execute("INSERT OR REPLACE INTO ended VALUES (?, ?)", (case.id, last.at.timestamp()))
        else:
            db.execute("DELETE FROM ended WHERE case_id = ?", (case.id,))


def addresses_in(case: Case) -> set[str]:
    """The people whose content a case holds. Someone who is only on Cc is not among them."""
    mail, member = case.mail, case.summary().address if case.mail is None else ""
    found = {mail.from_address, mail.reply_to, *mail.failed_recipients} if mail else {member}
    for prepared in case.all(Prepared):
        outcome = prepared.outcome
        commands = outcome.samples if isinstance(outcome, Manifest) else (outcome,)
        found |= {command.to for command in commands if isinstance(command, Command)}
    return {address.lower() for address in found if address}


class Eraser:
    def __init__(self, service: Service, view: View) -> None:
        slack = SlackSettings.read(service.environment)
        self._slack = Slack(slack) if slack.bot_token else None
        self._bus, self._playbooks = service.bus, service.playbooks
        self._view = view
        self._sweeping = asyncio.Lock()
        self._chats = AssistantChats(service.bus)
        self._posts = Posts(self._slack, service.bus) if self._slack else None
        self._unrecorded: set[str] = set()
        self.orphans = Orphans(service.bus, view)

    async def erase(self, address: str) -> Erasure:
        if "@" not in address:
            raise Refused("not_an_address", "Give the person's mail address.")
        address = address.strip(" <>")
        await self._view.caught_up()
        cases = self._ids("SELECT case_id FROM subjects WHERE address = ?", address.lower())
        # Of an event that this release cannot read, all that can be told is that a field is this address.
        unreadable = "SELECT case_id FROM unreadable WHERE instr(lower(CAST(body AS TEXT)), ?)"
        cases = list(dict.fromkeys(cases + self._ids(unreadable, f'"{address.lower()}"')))
        await self._write_tombstones(cases)
        # A thread can name a person who has no case.
        key = address_key(address)
        reserve = self._bus.room.using_reserve
        await reserve(lambda: self._chats.forget(lambda record: key in record.addresses))
        frozen = await reserve(lambda: manifest_members.erase_person(self._bus, self._view, address))
        cases = list(dict.fromkeys(cases + frozen))
        await self.orphans.erase(address)
        await self.find_unrecorded_posts()
        await self._view.caught_up()
        while await reserve(self.sweep):
            pass
        await self._sweep_posts()
        await self._view.scrub()
        left = len(self._ids("SELECT case_id FROM leftovers")) + len(self._unrecorded.intersection(cases))
        return Erasure(cases=tuple(cases), posts_left=left)

    async def find_unrecorded_posts(self) -> None:
        """Records each post whose maker stopped first, so that a sweep finds it."""
        if self._posts:
            self._unrecorded = await self._posts.recover()

    async def expire(self, retention_days: float) -> None:
        """Erases old cases that have ended, unless their conversation is open or will come back."""
        if not self._view.behind:
            cutoff = unix_time() - retention_days * DAY
            query = """SELECT case_id FROM ended WHERE at < ? AND NOT EXISTS (
                           SELECT 1 FROM conversation_cases AS one JOIN conversations ON id = conversation
                           WHERE one.case_id = ended.case_id AND coalesce(waiting_since, back_at))
                       LIMIT 200"""
            await self._write_tombstones(self._ids(query, cutoff))

    async def sweep(self) -> bool:
        """Removes what is left of some erased cases. Returns whether there was any."""
        async with self._sweeping:
            cases = self._ids("SELECT DISTINCT case_id FROM leftovers WHERE event != 'notified' LIMIT 100")
            if erased := set(cases):
                await self._chats.forget(lambda record: not erased.isdisjoint(record.cases))
                await Drafts(self._bus).erase(erased)
            for case in cases:
                await manifest_members.erase_lists(self._bus, case)
                # Files first: once the events are gone, a rebuilt view would not come back here.
                await self._bus.files.delete(case)
                query = "SELECT sequence FROM leftovers WHERE case_id = ? AND event != 'notified'"
                for (sequence,) in self._view.db.execute(query, (case,)).fetchall():
                    await self._remove(sequence)
            return bool(cases)

    async def sweep_all(self) -> None:
        if days := self._playbooks.current.limits.retention_days:
            await self.expire(days)
        if self._unrecorded:
            await self.find_unrecorded_posts()
        await self.sweep()
        await self._sweep_posts()

    async def _sweep_posts(self) -> None:
        """Deletes erased cases' Slack posts. Each record goes last, since only it can find the post."""
        query = "SELECT sequence FROM leftovers WHERE event = 'notified'"
        for (sequence,) in self._view.db.execute(query).fetchall():
            stored = await self._bus.journal.stream.at(sequence)
            try:
                with suppress(Unreadable):
                    post = decode(stored.subject, stored.data) if stored else None
                    if self._slack and isinstance(post, Notified):
                        await delete_post(self._slack, post)
            except Later:
                return
            except Refused as refused:
                log.error("Slack will not delete an erased case's post: %s", refused.code)
            await self._remove(sequence)

    async def _write_tombstones(self, cases: list[str]) -> None:
        for case_id in cases:
            case = self._view.case(case_id)
            with span("erase", parent=case.traceparent if case else None):
                tombstone = Erased(**event_envelope(case_id))
                await self._bus.room.using_reserve(partial(self._bus.journal.append, tombstone))

    async def _remove(self, sequence: int) -> None:
        await self._bus.journal.stream.delete(sequence)
        async with self._view.writing:
            with self._view.db:
                self._view.db.execute("DELETE FROM leftovers WHERE sequence = ?", (sequence,))

    def _ids(self, query: str, *values: object) -> list[str]:
        return [row[0] for row in self._view.db.execute(query, values)]
