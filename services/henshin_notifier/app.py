"""Notifier: reports results, bounces, parked messages and a silent inbox. It only ever appends."""

from henshin_contracts import Notified, Observed, Parked, Settled
from henshin_notifier.inbox_alerts import watch_inbox
from henshin_notifier.notices import notice_of
from henshin_notifier.slack import Channel
from henshin_notifier.webhook import Webhook
from henshin_runtime.app.service import Service
from henshin_runtime.settings import BaseUrl, SettingsGroup
from henshin_runtime.slack.client import Slack, SlackSettings
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import event_envelope

REPORTED: tuple[type[Settled | Observed | Parked], ...] = (Settled, Observed, Parked)


class NotifierSettings(SettingsGroup):
    notify_url: BaseUrl | None = None


def wire(service: Service) -> None:
    settings = NotifierSettings.read(service.environment)
    webhook = Webhook(settings.notify_url) if settings.notify_url else None
    if webhook:
        service.resources.push_async_callback(webhook.close)
        watch_inbox(service, "webhook", webhook.post)

    async def report(event: Settled | Observed | Parked) -> None:
        notice = notice_of(event)
        if notice is None:
            return
        log.info("Result: %s", notice.result, extra={"case": event.case, "code": notice.code})
        if webhook and not await service.journal.read(Notified, event.case, f"{notice.what}-webhook"):
            await webhook.post(notice)
            await service.journal.append(
                Notified(**event_envelope(event.case), what=notice.what, where="webhook")
            )

    for kind in REPORTED:
        service.on(kind, blocking=False)(report)

    # Slack has consumers of its own, so neither it nor the webhook waits for the other.
    if (slack := SlackSettings.read(service.environment)).bot_token:
        channel = Channel(service, Slack(slack))
        watch_inbox(service, "slack", channel.alert)
        for kind in REPORTED:
            service.on(kind, purpose="slack", blocking=False, workers=2)(channel.report)
