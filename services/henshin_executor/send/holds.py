"""The last look before a send: what has changed since the verdict."""

import asyncio
from datetime import datetime, timedelta
from typing import NamedTuple

from henshin_contracts import Command, Manifest, Observed, Playbook, Refusal, Window
from henshin_contracts.events import Result
from henshin_contracts.transitions import WITHDRAWAL_REASONS
from henshin_executor.send.caps import HourlyCap
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import utc_now
from henshin_runtime.i18n import stored_reason
from henshin_runtime.playbook.hours import next_open
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.stores.send_controls import StopSwitch, Suppressions

RECHECK = timedelta(seconds=2)


class AttemptResult(NamedTuple):
    """How an attempt ended."""

    result: Result
    code: str = ""
    reason: str = ""
    retry_at: datetime | None = None


class Approved(NamedTuple):
    """A command whose verdict has been verified."""

    case: str
    round: int
    command: Command
    parent: str = ""
    """The manifest's case, for a member."""


def check_window(window: Window, now: datetime) -> Refusal | None:
    if now >= window.not_after or window.not_before >= window.not_after:
        reason = f"The decision was valid until {window.not_after:%Y-%m-%d %H:%M %Z}, so it is not sent."
        return Refusal(code="window_closed", reason=reason)
    return None


def by_the_clock(outcome: Command | Manifest, playbook: Playbook, now: datetime) -> AttemptResult | None:
    """The holds that need no question to the bus."""
    if refusal := check_window(outcome.window, now):
        return AttemptResult("withheld", refusal.code, refusal.reason)
    action = playbook.actions.get(outcome.action)
    if action is None and (isinstance(outcome, Manifest) or outcome.automatic):
        return AttemptResult(
            "withheld", "action_not_permitted", f"The playbook no longer has {outcome.action}."
        )
    opens = next_open(action.hours if action else None, playbook.mailbox.timezone, now)
    if opens > now:
        reason = f"Waiting for the action's sending hours, from {opens:%Y-%m-%d %H:%M} UTC."
        return AttemptResult("deferred", "outside_hours", reason, opens)
    if now < outcome.window.not_before:
        return AttemptResult(
            "deferred", "too_early", "The decision is not valid yet.", outcome.window.not_before
        )
    return None


class Gate:
    def __init__(self, bus: Bus, playbooks: Playbooks) -> None:
        self._journal = bus.journal
        self._playbooks = playbooks
        self._switch = StopSwitch(bus)
        self._suppressions = Suppressions(bus)
        self._replies, self._bulk = HourlyCap(bus, "sends"), HourlyCap(bus, "bulk")
        self._was_paused = False

    async def first_look(self, approved: Approved, *, retry: bool) -> AttemptResult | None:
        """Spares the mail server a dialogue that would lead nowhere. Only `hold` can clear a send."""
        command = approved.command
        doubtful = retry or self._was_paused or by_the_clock(command, self._playbooks.current, _now())
        if doubtful or await self._suppressed(command):
            return await self.hold(approved.case, command, approved.parent) or self.capped(approved)
        return self.capped(approved)

    async def hold(self, case: str, outcome: Command | Manifest, parent: str = "") -> AttemptResult | None:
        """Why the mail must not go out now. Changes nothing."""
        withdrawal, cancelled, paused, suppressed = await asyncio.gather(
            self._journal.withdrawal(case),
            self._cancelled(parent),
            self._switch.paused(),
            self._suppressed(outcome),
        )
        self._was_paused = paused is not None
        if seen := withdrawal or cancelled:
            return AttemptResult("withheld", seen.effect, WITHDRAWAL_REASONS[seen.effect])
        timed = by_the_clock(outcome, self._playbooks.current, _now())
        if timed and timed.result == "withheld":
            return timed
        if suppressed:
            return AttemptResult("withheld", "suppressed", suppressed)
        if paused:
            return AttemptResult(
                "deferred", "paused", f"Sending was paused by {paused.by}.", _now() + RECHECK
            )
        return timed

    def capped(self, approved: Approved) -> AttemptResult | None:
        """Whether this process already knows that the hour's cap is used up."""
        counter, cap = self._cap(approved)
        return _capped(cap) if counter.full(cap, _now()) else None

    async def reserve(self, approved: Approved) -> AttemptResult | None:
        """Takes one send from the hour's cap, or says when to come back."""
        counter, cap = self._cap(approved)
        return None if await counter.take(cap, _now()) else _capped(cap)

    def _cap(self, approved: Approved) -> tuple[HourlyCap, int]:
        limits = self._playbooks.current.limits
        if approved.parent:
            return self._bulk, limits.bulk_sends_per_hour
        return self._replies, limits.sends_per_hour

    async def _cancelled(self, parent: str) -> Observed | None:
        return await self._journal.read(Observed, parent, "cancelled") if parent else None

    async def _suppressed(self, outcome: Command | Manifest) -> str | None:
        """The reason, which names the address if it is one on Cc."""
        if isinstance(outcome, Command):
            for address in (outcome.to, *outcome.cc):
                if cause := await self._suppressions.cause(address, promotional=outcome.promotional):
                    if address == outcome.to:
                        return stored_reason("A recipient's address is suppressed ({cause}).", cause=cause)
                    return stored_reason("{cc} on Cc is suppressed ({cause}).", cc=address, cause=cause)
        return None


def _now() -> datetime:
    return utc_now()


def _capped(cap: int) -> AttemptResult:
    next_hour = _now().replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
    return AttemptResult("deferred", "capped", f"The cap of {cap:,} sends an hour is reached.", next_hour)
