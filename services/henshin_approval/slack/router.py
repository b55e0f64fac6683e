"""Wires approval in Slack. Its consumers are its own, so an outage of Slack delays nothing else."""

from functools import partial

from faststream.nats import NatsRouter

from henshin_approval.chat.assistant_client import AssistantClient
from henshin_approval.conversations.actions import ConversationActions
from henshin_approval.slack.autonomy_posts import AutonomyPosts
from henshin_approval.slack.card_sync import CardSync
from henshin_approval.slack.cards import sent_at_once
from henshin_approval.slack.chat_posts import CONFIRM
from henshin_approval.slack.conversation_posts import ConversationPosts
from henshin_approval.slack.daily_list import DailyList
from henshin_approval.slack.interactions import Interactions
from henshin_approval.slack.mentions import Mentions
from henshin_approval.slack.socket import Ack, Payload, Socket
from henshin_approval.verdicts.policy import Policy
from henshin_approval.verdicts.recorder import VerdictRecorder
from henshin_contracts import (
    Assigned,
    Noted,
    Observed,
    Prepared,
    Reminded,
    Replied,
    Resolved,
    Reviewed,
    Settled,
)
from henshin_runtime.app.jobs import Job, every
from henshin_runtime.app.service import Service
from henshin_runtime.errors import Misconfigured
from henshin_runtime.slack.client import NO_APP_TOKEN, Slack, SlackSettings
from henshin_runtime.slack.posts import Posts
from henshin_runtime.views.view import View


def slack_router(
    service: Service, view: View, recorder: VerdictRecorder, assistant: AssistantClient, policy: Policy
) -> tuple[NatsRouter, list[Job]]:
    """The cards' subscribers, and the jobs for clicks and reminders. Both are empty without Slack."""
    router, settings = NatsRouter(), SlackSettings.read(service.environment)
    if not settings.bot_token:
        return router, []
    if not settings.app_token:
        raise Misconfigured(NO_APP_TOKEN)
    slack = Slack(settings)
    posts = Posts(slack, service.bus)
    card_sync = CardSync(service, posts, view)
    interactions = Interactions(service, recorder, ConversationActions(service, view), card_sync, slack)
    mentions = Mentions(service, view, assistant, card_sync, posts)

    async def button(payload: Payload) -> Ack:
        confirms = payload["actions"][0]["action_id"] == CONFIRM
        return await (mentions.click if confirms else interactions.button)(payload)

    socket = Socket(
        slack,
        {
            "app_mention": mentions.mention,
            "block_actions": button,
            "view_submission": interactions.form,
            "slash_commands": interactions.command,
        },
    )
    reads = partial(service.reads, purpose="cards", blocking=False, workers=4)

    @router.subscriber(**reads(Prepared))
    async def on_prepared(prepared: Prepared) -> None:
        if not prepared.approved_in:
            # What policy approves must never flash up as a card.
            await policy.wait_for_result(prepared)
            await card_sync.show(prepared)

    @router.subscriber(**reads(Reviewed))
    async def on_reviewed(reviewed: Reviewed) -> None:
        await card_sync.redraw(reviewed.case, reviewed.round, "reviewed")

    @router.subscriber(**reads(Assigned))
    async def on_assigned(assigned: Assigned) -> None:
        await card_sync.redraw_current(assigned.case, f"assigned-{assigned.turn}")

    @router.subscriber(**reads(Settled))
    async def on_settled(settled: Settled) -> None:
        if not sent_at_once(settled):
            await card_sync.redraw_with_parent(settled.case, settled.round, f"settled-{settled.attempt}")

    @router.subscriber(**reads(Resolved))
    async def on_resolved(resolved: Resolved) -> None:
        await card_sync.redraw_with_parent(resolved.case, resolved.round, f"resolved-{resolved.attempt}")

    @router.subscriber(**reads(Observed))
    async def on_observed(observed: Observed) -> None:
        if observed.effect == "cancelled":
            await card_sync.redraw_latest(observed.case, "cancelled")

    news = ConversationPosts(service, view, posts)
    router.subscriber(**reads(Noted, workers=1))(news.note)
    router.subscriber(**reads(Replied, workers=1))(news.reply)
    router.subscriber(**reads(Reminded, workers=1))(news.reminder)

    sweeps = (DailyList(service, view, posts).remind, AutonomyPosts(service, view, posts).post_due)
    return router, [socket.listen, *(every(service.clock.timings.reminder_sweep, one) for one in sweeps)]
