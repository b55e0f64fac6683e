"""Deletes files that no case owns: what a `submit`, an intake or a manifest stored and then left."""

import re
from collections.abc import AsyncIterator

from henshin_approval.retention.manifest_members import waiting_members
from henshin_contracts import Erased, Received, event_subject
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.files import UPLOADS
from henshin_runtime.views.view import View

_CASE_ID = re.compile(r"[0-9a-f]{20}")

Orphan = tuple[str, str]
"""An owner and one file's name, or `*` for all of a case's files."""


class Orphans:
    def __init__(self, bus: Bus, view: View) -> None:
        self._bus, self._view = bus, view
        self._seen: set[Orphan] = set()

    async def erase(self, address: str) -> None:
        """Deletes the orphans in which the address occurs."""
        for orphan in await self._find():
            if await self._bus.files.holds(*orphan, address.lower().encode()):
                await self._delete(orphan)

    async def sweep(self) -> None:
        """Deletes what was an orphan at the last sweep too, since a file is stored before what names it."""
        # During a rebuild, nearly every file would seem to have no case.
        await self._view.caught_up()
        found = await self._find()
        # A manifest may be being frozen, or be listed in an event that this release cannot read.
        unsure = self._view.db.execute(
            """SELECT 1 FROM cases WHERE state = 'working' AND sender = '' AND parent IS NULL
               UNION ALL SELECT 1 FROM unreadable UNION ALL SELECT 1 FROM left_out LIMIT 1"""
        ).fetchone()
        for orphan in found & self._seen:
            if orphan[0] == UPLOADS or not unsure:
                await self._delete(orphan)
        self._seen = found

    async def _find(self) -> set[Orphan]:
        candidates = {orphan async for orphan in self._without_a_case()}
        await self._view.caught_up()
        waiting = await waiting_members(self._bus, self._view) if candidates else set()
        return {orphan for orphan in candidates if orphan[0] not in waiting}

    async def _without_a_case(self) -> AsyncIterator[Orphan]:
        query = "SELECT 1 FROM events WHERE case_id = ? AND name NOT LIKE 'erased.%' LIMIT 1"
        async for owner, name in self._bus.files.listed():
            if owner == UPLOADS:
                yield owner, name
            elif _CASE_ID.fullmatch(owner) and not self._view.db.execute(query, (owner,)).fetchone():
                yield owner, "*"

    async def _delete(self, orphan: Orphan) -> None:
        journal, owner = self._bus.journal, orphan[0]
        # The view only suggests. The journal says whether the case has begun meanwhile.
        begun = await journal.stream.get(event_subject(journal.prefix, Received.name, owner, 0))
        if not begun or await journal.read(Erased, owner):
            await self._bus.files.delete(*orphan)
