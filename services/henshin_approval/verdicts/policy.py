"""Approval without a person, for actions whose playbook entry allows it."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import AwareDatetime

from henshin_approval.verdicts import track_record
from henshin_contracts import Command, Notified, Playbook, Prepared, Reviewed
from henshin_contracts.identity import address_key
from henshin_contracts.message import Message
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.stores.autonomy import Rights, right_key
from henshin_runtime.stores.send_controls import RESTORE, StopSwitch
from henshin_runtime.telemetry.tracing import event_envelope
from henshin_runtime.views.view import View


class Recent(Message):
    """The cases that policy approved for one address."""

    cases: dict[str, AwareDatetime]


def with_case(recent: Recent | None, case: str, now: datetime, cap: int) -> Recent | None:
    cases = {
        other: at for other, at in (recent.cases if recent else {}).items() if now - at < timedelta(days=1)
    }
    return Recent(cases={case: now} | cases) if case in cases or len(cases) < cap else None


def rule_for(prepared: Prepared, playbook: Playbook, now: datetime) -> str | None:
    """The rule, `never` or `earned`, where the round is of a kind that policy may approve."""
    command = prepared.outcome
    # A later round is one that a person has already had a hand in.
    if not isinstance(command, Command) or prepared.flags or prepared.round > 1 or prepared.approved_in:
        return None
    action = playbook.actions.get(command.action)
    if action is None or action.ask == "always" or (prepared.expires_at and prepared.expires_at <= now):
        return None
    if action.ask == "earned" and track_record.sampled(prepared.digest, playbook.autonomy.sample):
        return None
    return action.ask


class Policy:
    def __init__(self, service: Service, view: View) -> None:
        self._playbooks = service.playbooks
        self._journal = service.journal
        self._view = view
        self._switch = StopSwitch(service.bus)
        self._recent = service.bus.bucket("counters", Recent)
        self._rights = Rights(service.bus)
        self._kept: dict[tuple[str, str], float] = {}

    def may_approve(self, prepared: Prepared) -> bool:
        return rule_for(prepared, self._playbooks.current, utc_now()) is not None

    async def approves(self, prepared: Prepared) -> str | None:
        """The rule under which policy approves the round, if one does."""
        command, playbook, now = prepared.outcome, self._playbooks.current, utc_now()
        rule = rule_for(prepared, playbook, now)
        if rule is None or not isinstance(command, Command):
            return None
        # A replay must not use up the address's cap.
        if await self._journal.read(Reviewed, prepared.case, prepared.round):
            return None
        # Nor may it send what was left to a person, because the right was earned or the cap freed since.
        declined = Notified(
            **event_envelope(prepared.case), what=f"declined-{prepared.round}", where="policy"
        )
        if await self._journal.read(Notified, prepared.case, declined.slot):
            return None
        # After a restore, this very mail may have been answered since the backup.
        restored = (switch := await self._switch.paused()) and switch.by == RESTORE
        if not restored and (
            rule == "never" or await self._earned(command.template, prepared.author, playbook)
        ):
            cap = playbook.limits.policy_replies_per_address
            if await self._recent.change(
                f"policy.{address_key(command.to)}", lambda recent: with_case(recent, prepared.case, now, cap)
            ):
                if rule == "earned":
                    await self._rights.note(command.template, prepared.author, held=True)
                return rule
            declined = declined.model_copy(update={"reference": {"cause": "cap"}})
        await self._journal.append(declined)
        return None

    async def wait_for_result(self, prepared: Prepared) -> None:
        """Returns once `approves` has had its say on some replica, or after five seconds."""
        if not self.may_approve(prepared):
            return
        case, round = prepared.case, prepared.round
        for _ in range(100):
            if await self._journal.read(Reviewed, case, round) or await self._journal.read(
                Notified, case, f"declined-{round}-policy"
            ):
                return
            await asyncio.sleep(0.05)

    async def publish_lost_rights(self) -> None:
        """Puts them on the bus, where the executor sees them, and where an erasure does not undo them."""
        for template, decider, at in self._view.db.execute("SELECT * FROM setbacks").fetchall():
            if self._kept.get((template, decider)) != at:
                await self._rights.note_setback(right_key(template, decider), at)
                self._kept[template, decider] = at
        async for right in self._rights.held():
            if await self._earned(right.template, right.decider, self._playbooks.current) is False:
                await self._rights.note(right.template, right.decider, held=False)

    async def after_objection(self, command: Command) -> None:
        """Publishes lost rights at once.

        Whoever denies a reply and then resumes sending must find its right already gone.
        """
        action = self._playbooks.current.actions.get(command.action)
        if action and action.ask == "earned":
            with suppress(Refused, BusError):
                await self._view.caught_up()
                await self.publish_lost_rights()

    async def _earned(self, template: str, decider: str, playbook: Playbook) -> bool | None:
        """Whether the template has earned approval by policy.

        None where the view lags, since what it has not seen may be a denial.
        """
        setback = await self._rights.setback(right_key(template, decider))
        try:
            await self._view.caught_up()
        except Refused:
            return None
        if setback:
            async with self._view.writing:
                with self._view.db as db:
                    track_record.set_back(db, template, decider, setback)
        record = track_record.record_of(self._view.db, template, decider)
        return track_record.lower_bound(*record) >= playbook.autonomy.threshold
