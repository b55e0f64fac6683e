"""Notifier: reports results, bounces, parked messages, outages of a mailbox and a full store."""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, nullcontext

from faststream import FastStream
from faststream.nats import NatsRouter

from henshin_contracts import Noted, Notified, Observed, Parked, Reminded, Resolved, Settled
from henshin_notifier.outage_alerts import OutageAlerts
from henshin_notifier.results import Results
from henshin_notifier.slack import Channel
from henshin_notifier.store_alerts import StoreAlerts
from henshin_notifier.webhook import Webhook
from henshin_runtime.app.factory import application
from henshin_runtime.app.jobs import Job, background, every
from henshin_runtime.app.service import Service, Stores
from henshin_runtime.clock import SYSTEM_CLOCK, Clock
from henshin_runtime.settings import BaseUrl, Environment, SettingsGroup
from henshin_runtime.slack.client import Slack, SlackSettings

STORES = Stores(reads=("controls",), writes=("counters", "cursors"))
REPORTED = (Settled, Observed, Parked)


class NotifierSettings(SettingsGroup):
    notify_url: BaseUrl | None = None


def create_app(environment: Environment = os.environ, clock: Clock = SYSTEM_CLOCK) -> FastStream:
    service = Service("notifier", environment, STORES, clock)
    url, slack = NotifierSettings.read(environment).notify_url, SlackSettings.read(environment)
    webhook = Webhook(url) if url else None
    results = Results(service.journal, webhook)
    sweep = clock.timings.inbox_alert_sweep
    jobs: list[Job] = []

    router = NatsRouter()
    router.publisher(**service.writes(Notified))
    for kind in REPORTED:
        router.subscriber(**service.reads(kind, blocking=False, workers=4))(results.report)
    # In Slack, approval posts these in the conversation's thread.
    for news in (Noted, Reminded):
        router.subscriber(**service.reads(news, blocking=False, workers=1))(results.report)
    if webhook:
        jobs.append(every(sweep, OutageAlerts(service, "webhook", webhook.post).send_due))
        jobs.append(every(sweep, StoreAlerts(service.bus, "webhook", webhook.post).send_due))

    # Slack has consumers of its own, so neither it nor the webhook waits for the other.
    if slack.bot_token:
        channel = Channel(service, Slack(slack))
        for kind in REPORTED:
            router.subscriber(**service.reads(kind, purpose="slack", blocking=False, workers=2))(
                channel.report
            )
        router.subscriber(**service.reads(Resolved, purpose="slack", blocking=False, workers=1))(
            channel.resolved
        )
        jobs.append(every(min(sweep, 2), channel.tell_of_pause))
        jobs += [channel.switched_on, every(sweep, OutageAlerts(service, "slack", channel.alert).send_due)]
        jobs.append(every(sweep, StoreAlerts(service.bus, "slack", channel.store_alert).send_due))

    @asynccontextmanager
    async def lifespan() -> AsyncIterator[None]:
        async with aclosing(webhook) if webhook else nullcontext(), background(*jobs, after=service.set_up):
            yield

    return application(service, router, lifespan=lifespan)
