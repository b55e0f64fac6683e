"""The last look before a send: what has changed since the verdict."""

import asyncio
from datetime import datetime

from henshin_contracts import Command, Manifest, Observed, Playbook, Prepared, Refusal, Window
from henshin_contracts.transitions import LEFT_OUT, withdrawal_reason
from henshin_executor.send.attempts import Approved, AttemptResult
from henshin_executor.send.caps import Caps
from henshin_executor.send.outlets import Outlets
from henshin_executor.send.staleness import is_stale
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.i18n import stored_reason
from henshin_runtime.playbook.hours import next_open
from henshin_runtime.signing.verdicts import Verifier
from henshin_runtime.stores.autonomy import Rights
from henshin_runtime.stores.send_controls import StopSwitch, Suppressions
from henshin_runtime.stores.thread_heads import NEWER_MAIL

OVERTAKEN = AttemptResult("withheld", "later_round", stored_reason("A later round has replaced this reply."))
STALE = AttemptResult("withheld", NEWER_MAIL.code, NEWER_MAIL.reason)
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
    if opens >= outcome.window.not_after:
        reason = stored_reason("The decision runs out before the action's sending hours next open.")
        return AttemptResult("withheld", "window_closed", reason)
    if opens > now:
        reason = f"Waiting for the action's sending hours, from {opens:%Y-%m-%d %H:%M} UTC."
        return AttemptResult("deferred", "outside_hours", reason, opens)
    if now < outcome.window.not_before:
        return AttemptResult(
            "deferred", "too_early", "The decision is not valid yet.", outcome.window.not_before
        )
    return None


class Gate:
    def __init__(self, service: Service, outlets: Outlets, verifier: Verifier) -> None:
        self._bus = bus = service.bus
        self._journal, self._playbooks, self._verifier = bus.journal, service.playbooks, verifier
        self._switch = StopSwitch(bus)
        self._suppressions = Suppressions(bus)
        self._rights = Rights(bus)
        self.caps = Caps(service, outlets)
        self._was_paused = False

    async def first_look(self, approved: Approved, *, retry: bool) -> AttemptResult | None:
        """Checks for a hold before the mail server is contacted.

        Spares the mail server a dialogue that would lead nowhere. Only `check` can clear a send.
        """
        command = approved.command
        doubtful = retry or self._was_paused or by_the_clock(command, self._playbooks.current, utc_now())
        if doubtful or await self._suppressed(command):
            return await self.check(approved) or await self.caps.reached(approved)
        return await self.caps.reached(approved)

    async def check(self, approved: Approved) -> AttemptResult | None:
        """Why a single mail must not go out now: any hold, or a verdict that no longer stands."""
        held, later, right_lost, stale = await asyncio.gather(
            self.hold(approved.case, approved.command, approved.parent),
            self._journal.read(Prepared, approved.case, approved.round + 1),
            self._right_lost(approved),
            self._stale(approved),
        )
        if later:
            return OVERTAKEN
        if held and held.result == "withheld":
            return held
        return RIGHT_LOST if right_lost else STALE if stale else held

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
            return AttemptResult("withheld", LEFT_OUT if parent else "suppressed", suppressed)
        if paused:
            return AttemptResult("deferred", "paused", f"Sending was paused by {paused.by}.")
        return timed

    async def _stale(self, approved: Approved) -> bool:
        if approved.parent:
            return False
        return await is_stale(self._bus, self._verifier, approved.case, approved.round)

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
