"""Answers the command line's requests about conversations, and brings them back when their time comes."""

from collections.abc import AsyncIterator

from faststream.nats import NatsRouter

from henshin_approval.conversations.actions import ConversationActions
from henshin_approval.conversations.entries import entries
from henshin_approval.conversations.reminders import Reminders
from henshin_approval.conversations.times import read_time
from henshin_contracts import Assigned, Merged, Moved, Noted, Reminded, Settled, Shown, Snoozed, Tagged
from henshin_contracts.requests import AddNote, Assign, ConversationEntry, ShowConversation, Snooze
from henshin_runtime.app.jobs import Job, every
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.views.view import View


def conversations_router(service: Service, view: View) -> tuple[NatsRouter, list[Job]]:
    router, actions, reminders = NatsRouter(), ConversationActions(service, view), Reminders(service, view)
    for kind in (Noted, Tagged, Snoozed, Reminded, Merged, Moved, Shown):
        router.publisher(**service.writes(kind))

    @router.subscriber(**service.reads(Settled, only=reminders.may_start_wait, blocking=False, workers=2))
    async def on_settled(settled: Settled) -> None:
        await reminders.after_reply(settled)

    @router.subscriber(**service.reads(Snoozed, blocking=False, workers=2))
    async def on_snoozed(snoozed: Snoozed) -> None:
        await reminders.at_end_of(snoozed)

    @router.subscriber(**service.answers(ShowConversation))
    async def show(request: ShowConversation) -> AsyncIterator[ConversationEntry]:
        for entry in entries(view, (await actions.find(request.case)).id):
            yield entry

    @router.subscriber(**service.answers(Assign))
    async def assign(request: Assign) -> Assigned:
        return await actions.assign(request.case, request.owner, f"cli:{request.user}")

    @router.subscriber(**service.answers(AddNote))
    async def note(request: AddNote) -> Noted:
        return await actions.note(request.case, request.text, f"cli:{request.user}")

    @router.subscriber(**service.answers(Snooze))
    async def snooze(request: Snooze) -> Snoozed:
        now = utc_now()
        until = read_time(request.until, service.playbooks.current, now)
        return await actions.snooze(request.case, None if until == now else until, f"cli:{request.user}")

    sweep = service.clock.timings.reminder_sweep
    return router, [every(sweep, reminders.remind_of_expiry)]
