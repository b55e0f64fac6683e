"""Carries out an approved manifest: opens one case for each recipient, at a steady rate.

Each call does one short step and asks for its message again, so a long list holds no worker. The
manifest's own attempts send nothing: they show why it waits, and how it ended.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from henshin_contracts import (
    Claimed,
    Command,
    Erased,
    Manifest,
    Member,
    Prepared,
    Received,
    Resolved,
    Reviewed,
    Settled,
    outcome_digest,
)
from henshin_contracts.message import Message
from henshin_contracts.outcomes import Entry
from henshin_contracts.transitions import LEFT_OUT
from henshin_executor.bulk.manifests import Manifests, counted
from henshin_executor.send.attempts import AttemptResult
from henshin_executor.send.caps import LEAD, Pace, next_hour
from henshin_executor.send.holds import Gate
from henshin_executor.send.waits import Waits
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.signing.verdicts import Verifier
from henshin_runtime.telemetry.tracing import event_envelope

STEP = 20
_TALLY_STEP = 200
_LISTS_IN_MEMORY = 8
_RECHECK = timedelta(seconds=5)
# After the window, a member that is still under way can only be a parked one.
_GRACE = timedelta(minutes=10)
_UNDER_WAY = ("working", "scheduled")
_ENDED = ("sent", "closed", "erased", LEFT_OUT)
# A result's counts are recorded only in its reason.
_COUNTS_UNENDED = re.compile(r"\d (failed|delivery unknown|parked|unfinished)")
_FOR_GOOD = ("cancelled", "window_closed")
DAILY_SHARE = stored_reason(
    "The rest of the provider's daily limit is kept for replies. It goes on when there is room."
)


class Progress(Message):
    """Saves work after a restart. Losing it repeats no send, because each member's slots are written once."""

    opened: int = 0
    attempt: int = 0
    tally: dict[str, int] = {}
    """How the first members ended, as counted in that attempt."""

    def tally_in(self, attempt: int) -> Counter[str]:
        return Counter(self.tally if self.attempt == attempt else {})


def summary(tally: dict[str, int], total: int, stopped: AttemptResult | None) -> AttemptResult:
    sent = tally.get("sent", 0)
    rest = {end: n for end, n in tally.items() if end != "sent"} | {
        "not_started": total - sum(tally.values())
    }
    reason = stored_reason("Sent to {sent} of {total} recipients.", sent=f"{sent:,}", total=f"{total:,}")
    if sent == total:
        return AttemptResult("sent", "manifest", reason)
    counts = {
        "sent": f"{sent:,}",
        "total": f"{total:,}",
        "causes": counted({end: n for end, n in rest.items() if n}),
    }
    if stopped:
        return stopped._replace(
            reason=stored_reason(
                "{reason} Sent to {sent} of {total} recipients. The others: {causes}.",
                reason=stopped.reason,
                **counts,
            )
        )
    reason = stored_reason("Sent to {sent} of {total} recipients. The others: {causes}.", **counts)
    troubled = sum(n for end, n in tally.items() if end not in _ENDED)
    if not sent and not troubled:
        return AttemptResult("withheld", LEFT_OUT, reason)
    return AttemptResult("sent" if sent > troubled else "failed", "manifest", reason)


class Fanout:
    def __init__(
        self, service: Service, gate: Gate, waits: Waits, manifests: Manifests, verifier: Verifier
    ) -> None:
        self._journal = service.journal
        self._files = service.bus.files
        self._cursors = service.bus.bucket("cursors", Progress)
        self._pace = Pace(service.bus)
        self._gate, self._waits = gate, waits
        self._manifests = manifests
        self._verifier = verifier
        self._lists: dict[tuple[str, int], dict[str, Entry]] = {}

    async def covers(self, member: Prepared) -> bool:
        """Whether a signed verdict on a manifest approves exactly this member's content."""
        trigger = (await self._journal.require(Received, member.case)).trigger
        if not isinstance(trigger, Member) or trigger.parent != member.approved_in:
            return False
        entry = (await self._signed(trigger.parent, trigger.round)).get(member.case)
        return entry is not None and entry.digest == outcome_digest(member.case, member.round, member.outcome)

    async def advance(self, case: str, round: int, manifest: Manifest) -> None:
        """Raises `Later` until the manifest has ended. Safe to call again at any time."""
        entries = list((await self._signed(case, round)).values())
        progress = await self._progress(case)
        last = await self._last_result(case)
        attempt = last.attempt + 1 if last else 1
        if last and last.result != "deferred" and not await self._goes_on(last, entries[progress.opened :]):
            # A member may have been resolved while the others were counted.
            await self.recount(case)
            return
        rules_change = self._waits.rules_change(manifest)
        held, room = await self._gate.hold(case, manifest), await self._gate.caps.bulk_room_today()
        if room == 0 and progress.opened < len(entries):
            held = held or AttemptResult("deferred", "daily_share", DAILY_SHARE, next_hour())
        still_held = held and last and (held.result, held.reason) == ("deferred", last.reason)
        if still_held and held and not await self._journal.read(Claimed, case, attempt):
            raise self._waits.later(held, manifest, rules_change, f"cancelled:{case}")
        await self._claim(case, round, attempt, manifest.window.not_after)
        unopened = progress.opened < len(entries)
        if unopened and held is None:
            await self._open_next(case, round, entries, progress.opened, room or STEP)
            raise Later(0)
        if begun := await self._begun(entries[progress.opened : progress.opened + STEP]):
            await self._open_step(case, round, entries, progress.opened, begun)
            raise Later(0)
        if not (held and held.result == "deferred" and unopened):
            tally = await self._tally(case, attempt, manifest, entries[: progress.opened], progress)
            held = summary(tally, len(entries), held if held and held.result == "withheld" else None)
        await self._settle(case, round, attempt, held)
        raise Later(0)

    async def recount(self, case: str) -> None:
        """Replaces a result that counted failed or doubtful members, once they have all ended.

        It sends nothing. An ended member stays so, and each call goes on counting where the last one stopped.
        """
        last = await self._last_result(case)
        if last is None or last.code != "manifest" or not _COUNTS_UNENDED.search(last.reason):
            return
        round, attempt = last.round, last.attempt + 1
        entries = list((await self._signed(case, round)).values())
        if not entries or await self._answered(last):
            return
        tally = (await self._progress(case)).tally_in(attempt)
        end = ""
        for entry in entries[tally.total() : tally.total() + _TALLY_STEP]:
            if (end := await self._end(entry)) not in _ENDED:
                break
            tally[end] += 1
        if tally.total() < len(entries):
            await self._save(case, Progress(opened=len(entries), attempt=attempt, tally=tally))
            if end in _ENDED:
                raise Later(0)
        elif not await self._answered(last):
            await self._claim(case, round, attempt, utc_now())
            await self._settle(case, round, attempt, summary(tally, len(entries), None))

    async def _answered(self, last: Settled) -> bool:
        """Whether a person's answer takes the place of a new count. A count that has its claim must end."""
        if await self._journal.read(Resolved, last.case, last.attempt) is None:
            return False
        claimed = await self._journal.read(Claimed, last.case, last.attempt + 1)
        return claimed is None or await self._goes_on(last, ())

    async def halt(self, case: str, round: int, ending: AttemptResult) -> None:
        """Ends a manifest that has begun and may not go on."""
        last = await self._last_result(case)
        if last is None or last.result == "deferred":
            attempt = last.attempt + 1 if last else 1
            await self._claim(case, round, attempt, utc_now())
            await self._settle(case, round, attempt, ending)

    async def _progress(self, case: str) -> Progress:
        return await self._cursors.get(f"manifest.{case}") or Progress()

    async def _save(self, case: str, progress: Progress) -> None:
        await self._cursors.put(f"manifest.{case}", progress)

    async def _settle(self, case: str, round: int, attempt: int, ending: AttemptResult) -> None:
        await self._journal.append(
            Settled(**event_envelope(case), attempt=attempt, round=round, **ending._asdict())
        )

    async def _last_result(self, case: str) -> Settled | None:
        last = None
        while settled := await self._journal.read(Settled, case, last.attempt + 1 if last else 1):
            last = settled
        return last

    async def _claim(self, case: str, round: int, attempt: int, deadline: datetime) -> None:
        """Needs no nonce: any replica may take the next step."""
        await self._journal.append(
            Claimed(**event_envelope(case), attempt=attempt, round=round, nonce="", deadline=deadline)
        )

    async def _goes_on(self, last: Settled, unopened: Sequence[Entry]) -> bool:
        resolved = await self._journal.read(Resolved, last.case, last.attempt)
        # After an unsigned answer, the next attempt ends as this one did, and so is before a person again.
        if resolved and (resolved.resolution == "send_again" or not self._verifier.trusts(resolved)):
            return last.result != "sent"
        if resolved or last.code in _FOR_GOOD:
            await self._manifests.discard(unopened)
        return False

    async def _signed(self, parent: str, round: int) -> dict[str, Entry]:
        """The list that a trusted verdict approved, else an empty one."""
        if (parent, round) not in self._lists:
            prepared = await self._journal.read(Prepared, parent, round)
            reviewed = await self._journal.read(Reviewed, parent, round)
            if not (
                prepared
                and isinstance(prepared.outcome, Manifest)
                and reviewed
                and reviewed.verdict == "approved"
                and reviewed.digest == outcome_digest(parent, round, prepared.outcome)
                and self._verifier.trusts(reviewed)
            ):
                return {}
            entries = await self._manifests.entries(parent, prepared.outcome)
            if len(self._lists) >= _LISTS_IN_MEMORY:
                del self._lists[next(iter(self._lists))]
            self._lists[parent, round] = {entry.case: entry for entry in entries}
        return self._lists[parent, round]

    async def _open_next(
        self, case: str, round: int, entries: Sequence[Entry], start: int, room: int
    ) -> None:
        if start >= STEP:
            await self._wait_for_room(entries[start - STEP : start])
        now, rate = utc_now(), self._gate.caps.bulk_per_hour()
        granted, at = await self._pace.take(rate, min(STEP, room, len(entries) - start), now)
        if not granted:
            raise Later(min(at - LEAD / 2, now + _RECHECK))
        await self._gate.caps.count_opened(granted)
        await self._open_step(case, round, entries, start, granted)

    async def _open_step(
        self, case: str, round: int, entries: Sequence[Entry], start: int, size: int
    ) -> None:
        await asyncio.gather(*(self._open(case, round, entry) for entry in entries[start : start + size]))
        await self._save(case, Progress(opened=start + size))

    async def _begun(self, step: Sequence[Entry]) -> int:
        """How far an interrupted step got. A held list still finishes it, or a member would never end."""
        found = await asyncio.gather(*(self._journal.read(Received, entry.case) for entry in step))
        return max((place for place, received in enumerate(found, 1) if received), default=0)

    async def _wait_for_room(self, latest: Sequence[Entry]) -> None:
        """While none of the latest members has ended, more would only pile up behind the mail server."""
        for entry in latest:
            end = await self._end(entry)
            if end not in _UNDER_WAY:
                return
            if end == "working":
                raise Later(0.1)
        raise Later(_RECHECK.total_seconds())

    async def _open(self, parent: str, round: int, entry: Entry) -> None:
        if await self._journal.read(Erased, entry.case):
            return
        try:
            command = Command.model_validate_json(await self._files.get(entry.case, entry.file))
        except Refused:
            # An erasure is under way. The tally counts this member as erased.
            return
        member = Member(parent=parent, round=round, address=command.to)
        await self._journal.append(Received(**event_envelope(entry.case), trigger=member))
        await self._journal.append(
            Prepared(
                **event_envelope(entry.case),
                round=1,
                outcome=command,
                digest=entry.digest,
                approved_in=parent,
            )
        )

    async def _tally(
        self, case: str, attempt: int, manifest: Manifest, opened: Sequence[Entry], progress: Progress
    ) -> dict[str, int]:
        """Raises `Later` until every member that was opened has ended."""
        tally = progress.tally_in(attempt)
        overdue = utc_now() > manifest.window.not_after + _GRACE
        wait = 0.0
        for entry in opened[tally.total() : tally.total() + _TALLY_STEP]:
            end = await self._end(entry)
            if end in _UNDER_WAY and not overdue:
                wait = 0.5 if end == "working" else _RECHECK.total_seconds()
                break
            tally["unfinished" if end in _UNDER_WAY else end] += 1
        if tally.total() == len(opened):
            return tally
        await self._save(case, Progress(opened=len(opened), attempt=attempt, tally=tally))
        raise Later(wait)

    async def _end(self, entry: Entry) -> str:
        """The member's state, with one read where it simply went out."""
        first = await self._journal.read(Settled, entry.case, 1)
        if first is None:
            return "working" if await self._journal.read(Received, entry.case) else "erased"
        if first.code == LEFT_OUT:
            return LEFT_OUT
        member = None if first.result == "sent" else await self._journal.load(entry.case)
        return member.state if member else "sent"
