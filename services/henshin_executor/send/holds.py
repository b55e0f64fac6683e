"""The last look before a send: what has changed since the verdict."""

import asyncio
from datetime import datetime, timedelta
from typing import NamedTuple

from henshin_contracts import Command, Manifest, Observed, Playbook, Prepared, Refusal, Window
from henshin_contracts.events import Result
from henshin_contracts.transitions import withdrawal_reason
from henshin_executor.send.caps import HourlyCap
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import utc_now
from henshin_runtime.i18n import stored_reason
from henshin_runtime.playbook.hours import next_open
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.stores.autonomy import Rights
from henshin_runtime.stores.send_controls import StopSwitch, Suppressions


class AttemptResult(NamedTuple):
    """How an attempt ended."""

    result: Result
    code: str = ""
    reason: str = ""
    retry_at: datetime | None = None


class PolicyApproval(NamedTuple):
    rule: str
    right: str
    """The key of the template's right."""
    proposed_at: datetime


class Approved(NamedTuple):
    """A command whose verdict has been verified."""

    case: str
    round: int
    command: Command
    parent: str = ""
    """The manifest's case, for a member."""
    policy: PolicyApproval | None = None
    """Unless a person has approved the mail, or has asked since for it to be sent."""

    @property
    def cap(self) -> str:
        return "bulk" if self.parent else "sends"


OVERTAKEN = AttemptResult("withheld", "later_round", stored_reason("A later round has replaced this reply."))
RIGHT_LOST = AttemptResult(
    "withheld",
    "right_lost",
    stored_reason("Policy approved this reply, but has since lost the right to. A person must decide."),
)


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
        self._rights = Rights(bus)
        self._caps = {name: HourlyCap(bus, name) for name in ("sends", "bulk")}
        self._was_paused = False

    async def first_look(self, approved: Approved, *, retry: bool) -> AttemptResult | None:
        """Spares the mail server a dialogue that would lead nowhere. Only `check` can clear a send."""
        command = approved.command
        doubtful = retry or self._was_paused or by_the_clock(command, self._playbooks.current, utc_now())
        if doubtful or await self._suppressed(command):
            return await self.check(approved) or await self.capped(approved)
        return await self.capped(approved)

    async def check(self, approved: Approved) -> AttemptResult | None:
        """Why a single mail must not go out now: any hold, or a verdict that no longer stands."""
        held, later, right_lost = await asyncio.gather(
            self.hold(approved.case, approved.command, approved.parent),
            self._journal.read(Prepared, approved.case, approved.round + 1),
            self._right_lost(approved),
        )
        if later:
            return OVERTAKEN
        return RIGHT_LOST if right_lost and not (held and held.result == "withheld") else held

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
            return AttemptResult("withheld", seen.effect, withdrawal_reason(seen))
        timed = by_the_clock(outcome, self._playbooks.current, utc_now())
        if timed and timed.result == "withheld":
            return timed
        if suppressed:
            return AttemptResult("withheld", "suppressed", suppressed)
        if paused:
            return AttemptResult("deferred", "paused", f"Sending was paused by {paused.by}.")
        return timed

    async def capped(self, approved: Approved) -> AttemptResult | None:
        """Whether the hour's cap is known to be used up."""
        limit = self._limit(approved.cap)
        return _capped(limit) if await self._caps[approved.cap].full(limit, utc_now()) else None

    async def has_room(self, cap: str) -> bool:
        return await self._caps[cap].used(utc_now()) < self._limit(cap)

    async def reserve(self, approved: Approved, now: datetime) -> AttemptResult | None:
        """Takes one send from the hour's cap, or says when to come back."""
        limit = self._limit(approved.cap)
        return None if await self._caps[approved.cap].take(limit, now) else _capped(limit)

    async def refund(self, approved: Approved, reserved_at: datetime) -> None:
        await self._caps[approved.cap].refund(reserved_at)

    def _limit(self, cap: str) -> int:
        limits = self._playbooks.current.limits
        return limits.bulk_sends_per_hour if cap == "bulk" else limits.sends_per_hour

    async def _right_lost(self, approved: Approved) -> bool:
        policy, action = approved.policy, self._playbooks.current.actions.get(approved.command.action)
        if policy is None or action is None or action.ask == "never":
            return False
        if action.ask != policy.rule:
            return True
        return await self._rights.lost_at(policy.right) > policy.proposed_at.timestamp()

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


def _capped(cap: int) -> AttemptResult:
    next_hour = utc_now().replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
    return AttemptResult("deferred", "capped", f"The cap of {cap:,} sends an hour is reached.", next_hour)
