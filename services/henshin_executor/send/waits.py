"""Says how long a held mail waits, and what ends the wait sooner."""

from contextlib import suppress

from henshin_contracts import Claimed, Command, Manifest, Observed, Playbook, Settled
from henshin_contracts.message import canonical, digest
from henshin_executor.send.holds import Approved, AttemptResult, Gate
from henshin_executor.send.smtp import Smtp
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import timings, utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.stores.autonomy import Rights
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.stores.smtp_health import SmtpHealth, backoff

_SMTP_FAULTS = ("smtp_busy", "smtp_login", "smtp_unreachable")


def sending_rules(playbook: Playbook, name: str) -> str:
    """A digest of what the playbook says about sending an action's mail. Other changes wake nothing."""
    action = playbook.actions.get(name)
    if action is None:
        return ""
    return digest(action.ask, playbook.mailbox.timezone, canonical(action.hours) if action.hours else "")[:12]


class Waits:
    def __init__(self, service: Service, gate: Gate, smtp: Smtp) -> None:
        self._journal, self._playbooks = service.journal, service.playbooks
        self._gate, self._smtp = gate, smtp
        self._switch, self._rights = StopSwitch(service.bus), Rights(service.bus)
        self._health = SmtpHealth(service.bus)
        self._unreachable = False
        service.timers.conditions.update(
            resumed=self._resumed,
            rules=self._rules_changed,
            cap=gate.has_room,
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
        if held := await self._gate.check(approved) or await self._gate.capped(approved):
            if (held.result, held.reason) != ("deferred", deferred.reason):
                return
            if held.code == "capped":
                raise Later(command.window.not_after, or_when=(*changes, f"cap:{approved.cap}"))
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

    async def with_retry_time(self, ending: AttemptResult, claim: Claimed) -> AttemptResult:
        """A fault of the server has one backoff for all mail. A fault of this mail has its own."""
        if ending.result != "deferred" or ending.code not in (*_SMTP_FAULTS, "interrupted"):
            return ending
        with suppress(BusError):
            if ending.code in _SMTP_FAULTS and not await self._only_this_mail(ending, claim):
                at = await self._health.note_failure(ending.code, claim.case, claim.attempt)
                return ending._replace(retry_at=at)
        return ending._replace(retry_at=utc_now() + backoff(claim.attempt, timings().send_backoff))

    async def note_result(self, ending: AttemptResult) -> None:
        if (ending.result, ending.code) in (("sent", ""), ("failed", "smtp_refused")):
            await self._health.note_answer()

    async def watch_server(self) -> None:
        """Ends an outage as soon as a server that could not be reached answers, without sending it mail."""
        outage = await self._health.outage()
        was_unreachable, self._unreachable = self._unreachable, False
        if not outage or outage.code != "smtp_unreachable":
            return
        if (utc_now() - outage.since).total_seconds() >= timings().smtp_probe:
            try:
                await self._smtp.check("")
            except Refused as refused:
                # Trying a refused login on a beat gets an account locked.
                self._unreachable = refused.code == "smtp_unreachable"
            if was_unreachable and not self._unreachable:
                await self._health.note_answer()

    async def _only_this_mail(self, ending: AttemptResult, claim: Claimed) -> bool:
        """As with greylisting: the server puts it off again, though it has taken other mail meanwhile."""
        before = await self._journal.read(Settled, claim.case, claim.attempt - 1)
        again = before is not None and before.code == ending.code == "smtp_busy"
        return again and await self._health.outage() is None

    async def _wait_for_smtp(self, deferred: Settled, command: Command, changes: list[str]) -> None:
        end, due = command.window.not_after, deferred.retry_at
        if outage := await self._health.outage():
            if not await self._health.worth_trying(outage):
                raise Later(end, or_when=(*changes, "smtp"))
        elif due and due > utc_now():
            try_now = f"try_now:{await self._health.requests()}"
            if not await self._health.news_since(deferred.at):
                raise Later(min(due, end), or_when=(*changes, try_now))

    async def _resumed(self, _: str) -> bool:
        return await self._switch.paused() is None

    async def _rules_changed(self, argument: str) -> bool:
        action, _, seen = argument.rpartition(":")
        return sending_rules(self._playbooks.current, action) != seen

    async def _smtp_worth_trying(self, _: str) -> bool:
        return await self._health.worth_trying(await self._health.outage())

    async def _asked_to_try(self, seen: str) -> bool:
        return await self._health.requests() != seen

    async def _right_lost(self, argument: str) -> bool:
        right, _, seen = argument.partition(":")
        return await self._rights.lost_at(right) > float(seen)

    async def _cancelled(self, parent: str) -> bool:
        return await self._journal.read(Observed, parent, "cancelled") is not None
