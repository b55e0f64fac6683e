"""Approval in Slack. Its consumers are its own, so an outage of Slack delays nothing else."""

from collections.abc import Awaitable, Callable

from henshin_approval.chat.assistant_client import AssistantClient
from henshin_approval.slack.card_sync import CardSync
from henshin_approval.slack.chat_posts import CONFIRM
from henshin_approval.slack.interactions import Clicks
from henshin_approval.slack.mentions import Mentions
from henshin_approval.slack.reminders import Reminders
from henshin_approval.slack.socket import Ack, Payload, Socket
from henshin_approval.verdicts.recorder import VerdictRecorder
from henshin_contracts import Assigned, Observed, Prepared, Reviewed, Settled
from henshin_runtime.app.service import Service
from henshin_runtime.errors import Misconfigured
from henshin_runtime.slack.client import NO_APP_TOKEN, Slack, SlackSettings
from henshin_runtime.slack.posts import Posts
from henshin_runtime.views.view import View

REMINDER_SWEEP = 30.0


def wire_slack(
    service: Service,
    view: View,
    recorder: VerdictRecorder,
    assistant: AssistantClient,
    apply_policy: Callable[[Prepared], Awaitable[None]],
) -> None:
    settings = SlackSettings.read(service.environment)
    if not settings.bot_token:
        return
    if not settings.app_token:
        raise Misconfigured(NO_APP_TOKEN)
    slack = Slack(settings)
    posts = Posts(slack, service.bus)
    card_sync = CardSync(service, posts)
    clicks = Clicks(service, recorder, slack)
    mentions = Mentions(service, view, assistant, card_sync, posts)

    async def button(payload: Payload) -> Ack:
        confirms = payload["actions"][0]["action_id"] == CONFIRM
        return await (mentions.click if confirms else clicks.button)(payload)

    socket = Socket(
        slack,
        {
            "app_mention": mentions.mention,
            "block_actions": button,
            "view_submission": clicks.form,
            "slash_commands": clicks.command,
        },
    )
    service.background(socket.listen)
    service.every(REMINDER_SWEEP)(Reminders(service, view, posts).remind)

    @service.on(Prepared, purpose="cards", blocking=False, workers=4)
    async def on_prepared(prepared: Prepared) -> None:
        if not prepared.approved_in:
            # Policy goes first here too, so that what it approves never flashes up as a card.
            await apply_policy(prepared)
            await card_sync.show(prepared)

    @service.on(Reviewed, purpose="cards", blocking=False, workers=4)
    async def on_reviewed(reviewed: Reviewed) -> None:
        await card_sync.redraw(reviewed.case, reviewed.round, "reviewed")

    @service.on(Assigned, purpose="cards", blocking=False, workers=4)
    async def on_assigned(assigned: Assigned) -> None:
        await card_sync.redraw_latest(assigned.case, f"assigned-{assigned.turn}")

    @service.on(Settled, purpose="cards", blocking=False, workers=4)
    async def on_settled(settled: Settled) -> None:
        if settled.code == "manifest":
            await card_sync.redraw(settled.case, settled.round, f"settled-{settled.attempt}")

    @service.on(Observed, purpose="cards", blocking=False, workers=4)
    async def on_observed(observed: Observed) -> None:
        if observed.effect == "cancelled":
            await card_sync.redraw_latest(observed.case, "cancelled")
