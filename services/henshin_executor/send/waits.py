"""Says how long a held mail waits, and what ends the wait sooner."""

import asyncio
from contextlib import suppress

from henshin_contracts import Claimed, Command, Manifest, Observed, Playbook, Settled
from henshin_contracts.message import canonical, digest
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_executor.send.attempts import Approved, AttemptResult
from henshin_executor.send.holds import Gate
from henshin_executor.send.outlets import Outlet, Outlets
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import timings, utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.stores.autonomy import Rights
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.stores.smtp_health import ACCOUNT_FAULTS, SmtpHealth, backoff

_SMTP_FAULTS = ("smtp_busy", "smtp_login", "smtp_unreachable", *ACCOUNT_FAULTS)


def sending_rules(playbook: Playbook, name: str) -> str:
    """A digest of what the playbook says about sending an action's mail. Other changes wake nothing."""
    action = playbook.actions.get(name)
    if action is None:
        return ""
    return digest(action.ask, playbook.mailbox.timezone, canonical(action.hours) if action.hours else "")[:12]


class Waits:
    def __init__(self, service: Service, gate: Gate, outlets: Outlets) -> None:
        self._journal, self._playbooks = service.journal, service.playbooks
        self._gate, self._outlets = gate, outlets
        self._switch, self._rights = StopSwitch(service.bus), Rights(service.bus)
        self._unreachable: set[str] = set()
        self._refused: set[str] = set()
        """The mailboxes whose account this process has seen refused."""
        service.timers.conditions.update(
            resumed=self._resumed,
            rules=self._rules_changed,
            cap=gate.caps.has_room,
            smtp=self._smtp_worth_trying,
            try_now=self._asked_to_try,
            right=self._right_lost,
            cancelled=self._cancelled,
        )

    async def until_due(self, deferred: Settled, approved: Approved) -> None:
        """Returns when the next attempt is due, which it also is when the case shows an outdated reason."""
        command = approved.command
        # Read before the holds, so that a change in between wakes the mail again.
        changes = [self.rules_change(command)]
        if approved.parent:
            changes.append(f"cancelled:{approved.parent}")
        if policy := approved.policy:
            changes.append(f"right:{policy.right}:{await self._rights.lost_at(policy.right)}")
        if held := await self._gate.check(approved) or await self._gate.caps.reached(approved):
            if (held.result, held.reason) != ("deferred", deferred.reason):
                return
            if held.code in ("capped", "paced"):
                raise Later(
                    command.window.not_after, or_when=(*changes, f"cap:{self._gate.caps.name(approved)}")
                )
            raise self.later(held, command, *changes)
        if deferred.code in _SMTP_FAULTS:
            await self._wait_for_smtp(deferred, command, changes)
        elif deferred.code == "interrupted" and deferred.retry_at and deferred.retry_at > utc_now():
            raise Later(deferred.retry_at)

    def rules_change(self, outcome: Command | Manifest) -> str:
        return f"rules:{outcome.action}:{sending_rules(self._playbooks.current, outcome.action)}"

    def later(self, held: AttemptResult, outcome: Command | Manifest, *changes: str) -> Later:
        """The wait for a pause, sending hours or a window."""
        end = outcome.window.not_after
        if held.code == "paused":
            return Later(end, or_when=(*changes, "resumed"))
        return Later(min(held.retry_at or end, end), or_when=changes)

    async def account_hold(self, outlet: Outlet) -> AttemptResult | None:
        """Spares a server that has refused the account every further mail, until a try is due."""
        outage = await outlet.health.outage() if outlet.mailbox in self._refused else None
        if outage is None or outage.code not in ACCOUNT_FAULTS:
            self._refused.discard(outlet.mailbox)
        elif not await outlet.health.worth_trying(outage):
            reason = await outlet.health.reason(outage) or stored_reason("This mailbox's sending is held.")
            return AttemptResult("deferred", outage.code, reason, outage.retry_at)
        return None

    async def with_retry_time(self, ending: AttemptResult, claim: Claimed, outlet: Outlet) -> AttemptResult:
        """Adds the time of the next try to a deferred result.

        A fault of the server has one backoff for all mail. A fault of this mail has its own.
        """
        if ending.result != "deferred" or ending.code not in (*_SMTP_FAULTS, "interrupted"):
            return ending
        with suppress(BusError):
            if ending.code in _SMTP_FAULTS and not await self._only_this_mail(ending, claim, outlet.health):
                at = await outlet.health.note_failure(ending.code, claim.case, claim.attempt)
                self._refused |= {outlet.mailbox} if ending.code in ACCOUNT_FAULTS else set()
                return ending._replace(retry_at=at)
        return ending._replace(retry_at=utc_now() + backoff(claim.attempt, timings().send_backoff))

    async def note_result(self, ending: AttemptResult, outlet: Outlet) -> None:
        if (ending.result, ending.code) in (("sent", ""), ("failed", "smtp_refused")):
            await outlet.health.note_answer(ending.result == "sent")

    async def watch_servers(self) -> None:
        """Ends an outage as soon as a server that could not be reached answers, without sending it mail."""
        await asyncio.gather(*map(self._watch, self._outlets.all()))

    async def _watch(self, outlet: Outlet) -> None:
        outage, was_unreachable = await outlet.health.outage(), outlet.mailbox in self._unreachable
        self._unreachable.discard(outlet.mailbox)
        if not outage or outage.code != "smtp_unreachable":
            return
        if (utc_now() - outage.since).total_seconds() >= timings().smtp_probe:
            try:
                await outlet.smtp.check("")
            except Refused as refused:
                # Trying a refused login on a beat gets an account locked.
                if refused.code == "smtp_unreachable":
                    self._unreachable.add(outlet.mailbox)
                    return
            if was_unreachable:
                await outlet.health.note_answer(False)

    async def _only_this_mail(self, ending: AttemptResult, claim: Claimed, health: SmtpHealth) -> bool:
        """Whether the fault is this mail's alone.

        As with greylisting: the server puts it off again, though it has taken other mail meanwhile.
        """
        before = await self._journal.read(Settled, claim.case, claim.attempt - 1)
        again = before is not None and before.code == ending.code == "smtp_busy"
        return again and await health.outage() is None

    async def _wait_for_smtp(self, deferred: Settled, command: Command, changes: list[str]) -> None:
        end, due, outlet = command.window.not_after, deferred.retry_at, self._outlets.of(command)
        health = outlet.health
        if outage := await health.outage():
            if not await health.worth_trying(outage):
                raise Later(end, or_when=(*changes, f"smtp:{outlet.mailbox}"))
        elif due and due > utc_now():
            try_now = f"try_now:{await health.requests()}"
            if not await health.news_since(deferred.at):
                raise Later(min(due, end), or_when=(*changes, try_now))

    async def _resumed(self, _: str) -> bool:
        return await self._switch.paused() is None

    async def _rules_changed(self, argument: str) -> bool:
        action, _, seen = argument.rpartition(":")
        return sending_rules(self._playbooks.current, action) != seen

    async def _smtp_worth_trying(self, mailbox: str) -> bool:
        health = self._outlets.at(mailbox or MAIN_MAILBOX).health
        return await health.worth_trying(await health.outage())

    async def _asked_to_try(self, seen: str) -> bool:
        return await self._outlets.at(MAIN_MAILBOX).health.requests() != seen

    async def _right_lost(self, argument: str) -> bool:
        right, _, seen = argument.partition(":")
        return await self._rights.lost_at(right) > float(seen)

    async def _cancelled(self, parent: str) -> bool:
        return await self._journal.read(Observed, parent, "cancelled") is not None
