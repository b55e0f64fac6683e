"""Erases mail that a manifest has frozen for people who have no case yet."""

from itertools import count

from henshin_contracts import Erased, Manifest, Prepared, Received, Unreadable
from henshin_contracts.identity import member_id
from henshin_contracts.outcomes import Entry, Frozen
from henshin_runtime.bus.connection import Bus
from henshin_runtime.errors import Refused
from henshin_runtime.telemetry.tracing import event_envelope, span
from henshin_runtime.views.view import View


async def erase_person(bus: Bus, view: View, address: str) -> list[str]:
    """Takes the person out of each manifest that has not ended. Returns the cases they would have got."""
    erased = []
    for prepared in _open_manifests(view):
        member = member_id(prepared.case, prepared.round, address)
        if any(entry.case == member for entry in await _entries(bus, prepared)):
            with span("erase", parent=prepared.traceparent):
                await bus.journal.append(Erased(**event_envelope(member)))
            await bus.files.delete(member)
            erased.append(member)
    return erased


async def waiting_members(bus: Bus, view: View) -> set[str]:
    """The cases that manifests which have not ended may still open."""
    return {entry.case for prepared in _open_manifests(view) for entry in await _entries(bus, prepared)}


def _open_manifests(view: View) -> list[Prepared]:
    query = """SELECT id FROM cases
               WHERE state NOT IN ('sent', 'closed') AND json_extract(summary, '$.recipients') > 0"""
    cases = (view.case(parent) for (parent,) in view.db.execute(query).fetchall())
    return [prepared for case in cases if case and (prepared := case.latest(Prepared))]


async def erase_lists(bus: Bus, case: str) -> None:
    """Deletes the mails that a case's manifests froze for people who never got a case.

    Must run before the case's own files go, since only its list can find these mails.
    """
    for round in count(1):
        try:
            prepared = await bus.journal.read(Prepared, case, round)
        except Unreadable:
            continue
        if prepared is None:
            return
        for entry in await _entries(bus, prepared):
            if not await bus.journal.read(Received, entry.case):
                await bus.files.delete(entry.case, entry.file)


async def _entries(bus: Bus, prepared: Prepared) -> tuple[Entry, ...]:
    if not isinstance(prepared.outcome, Manifest):
        return ()
    try:
        return Frozen.model_validate_json(await bus.files.get(prepared.case, prepared.outcome.file)).entries
    except Refused:
        # An earlier sweep got this far.
        return ()
