"""Brings conversations back when their time comes, and reminds before a proposal expires.

Each reminder is a `reminded` event, which the console, the webhook and Slack all tell of.
"""

from datetime import datetime, timedelta
from itertools import takewhile

from henshin_approval.conversations.rows import Conversation, find_conversation
from henshin_approval.conversations.times import after_business_days
from henshin_contracts import Decided, Playbook, Reminded, Reviewed, Settled, Snoozed
from henshin_contracts.requests import StartFollowUp
from henshin_runtime.app.service import Service
from henshin_runtime.bus.requests import ask
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.playbook.hours import after_open_time, open_spans
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import event_envelope, span
from henshin_runtime.views.view import View

# Ingest's answers that no second try would change.
_NO_FOLLOW_UP = ("conversation_open", "no_thread", "event_missing")
_WHILE_SENDING, _WHILE_AWAY = 300, 10


def reminder_time(prepared_at: datetime, expires_at: datetime, playbook: Playbook) -> datetime:
    """With a quarter of the business time left, so that somebody is there to read it."""
    hours, zone = playbook.hours, playbook.mailbox.timezone
    spans = takewhile(lambda s: s[0] < expires_at, open_spans(hours, zone, prepared_at)) if hours else ()
    if business := sum((min(closes, expires_at) - opens for opens, closes in spans), timedelta()):
        return after_open_time(hours, zone, prepared_at, business * 0.75)
    return prepared_at + (expires_at - prepared_at) * 0.75


class Reminders:
    def __init__(self, service: Service, view: View) -> None:
        self._bus, self._journal, self._playbooks = service.bus, service.journal, service.playbooks
        self._view = view
        self._next: dict[tuple[str, float], datetime | None] = {}
        """For each open round, when to remind. None once that is done."""

    async def at_end_of(self, snooze: Snoozed) -> None:
        """Waits on a timer, and then looks whether new mail or a later snooze has ended this one."""
        if snooze.until is None:
            return
        if utc_now() < snooze.until:
            raise Later(snooze.until)
        try:
            await self._view.caught_up()
            conversation = find_conversation(self._view.db, snooze.case)
            if conversation is None or conversation.snooze != snooze:
                return
            # A reply that is still on its way has not been left unanswered yet.
            if conversation.state in ("working", "scheduled"):
                raise Later(_WHILE_SENDING)
            with span("bring back", parent=snooze.traceparent):
                await self._bring_back(conversation, snooze)
        except Refused as refused:
            log.warning("A conversation cannot be brought back yet: %s", refused.code)
            raise Later(_WHILE_AWAY) from None

    async def _bring_back(self, conversation: Conversation, snooze: Snoozed) -> None:
        if not conversation.waiting:
            if snooze.if_unanswered:
                reason = stored_reason("The customer has not answered.")
            else:
                reason = stored_reason("The snooze of {by} has ended.", by=snooze.by)
            action = snooze.follow_up if conversation.state == "sent" else ""
            request = StartFollowUp(
                parent=snooze.case, by=snooze.by, nonce=snooze.key, reason=reason, action=action
            )
            try:
                await ask(self._bus, request)
            except Refused as refused:
                if refused.code not in _NO_FOLLOW_UP:
                    raise
        await self._journal.append(
            Reminded(
                **event_envelope(snooze.case),
                key=snooze.key,
                cause="unanswered" if snooze.if_unanswered else "snooze",
            )
        )

    def may_start_wait(self, settled: Settled) -> bool:
        actions = self._playbooks.current.actions.values()
        return settled.result == "sent" and any(action.bring_back_days for action in actions)

    async def after_reply(self, settled: Settled) -> None:
        """Starts the wait that the action's `bring_back_days` asks for, unless the approver chose one."""
        await self._view.caught_up()
        case = self._view.case(settled.case)
        decided = case and case.latest(Decided)
        if not (case and decided and case.mail and case.command and (verdict := case.latest(Reviewed))):
            return
        # The case's own playbook, so that a replay does not apply a new setting to old replies.
        playbook = (await self._playbooks.get(decided.playbook)).playbook
        action = playbook.actions.get(case.command.action)
        chosen = any(one.if_unanswered or one.at > verdict.at for one in case.all(Snoozed))
        if action and action.bring_back_days and not chosen:
            await self._journal.append(
                Snoozed(
                    case=case.id,
                    # Mail that has come since the verdict ends the wait too.
                    at=verdict.at,
                    traceparent=settled.traceparent,
                    key="action",
                    by=f"action:{case.command.action}",
                    until=after_business_days(playbook.at(case.mailbox), settled.at, action.bring_back_days),
                    if_unanswered=True,
                    follow_up=action.follow_up or "",
                )
            )

    async def remind_of_expiry(self) -> None:
        await self._view.caught_up()
        now, db = utc_now(), self._view.db
        rows = db.execute("SELECT case_id, at FROM due ORDER BY at").fetchall()
        self._next = {key: self._next.get(key, now) for key in map(tuple, rows)}
        for key, due in self._next.items():
            case = self._view.case(key[0]) if due and due <= now else None
            prepared = case and case.open_round
            if not case or not prepared or not prepared.expires_at or prepared.expires_at <= now:
                continue
            playbook = self._playbooks.current.at(case.mailbox)
            self._next[key] = due = reminder_time(prepared.at, prepared.expires_at, playbook)
            conversation = find_conversation(db, case.id)
            snoozed = conversation and conversation.snooze and not conversation.snooze.if_unanswered
            if due <= now and not snoozed:
                with span("remind", parent=prepared.traceparent):
                    slot = f"expiring-{prepared.round}"
                    await self._journal.append(
                        Reminded(**event_envelope(case.id), key=slot, cause="expiring")
                    )
                self._next[key] = None
