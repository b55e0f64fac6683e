"""Ingest: turns what arrives into `received` events."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from faststream import FastStream
from faststream.nats import NatsRouter

from henshin_contracts import Noted, Observed, Received, Replied, Shown
from henshin_contracts.previews import QuotedHistory, ShowQuoted
from henshin_contracts.requests import Accepted, MailReading, ReadMail, StartFollowUp, Submit
from henshin_ingest.effects.routes import add_link_routes
from henshin_ingest.mail.intake import Intake
from henshin_ingest.mail.poller import MailboxPoller
from henshin_ingest.mail.quoted import quoted_history
from henshin_ingest.triggers.api import add_api
from henshin_ingest.triggers.schedules import Schedules
from henshin_runtime.app.factory import application
from henshin_runtime.app.jobs import background, every
from henshin_runtime.app.service import Service, Stores
from henshin_runtime.clock import SYSTEM_CLOCK, Clock
from henshin_runtime.mailboxes import closing_folders, sent_folders
from henshin_runtime.settings import Environment

STORES = Stores(writes=("threads", "cursors", "answered", "suppressions"), files=True)


def create_app(environment: Environment = os.environ, clock: Clock = SYSTEM_CLOCK) -> FastStream:
    service = Service("ingest", environment, STORES, clock)
    answers = sent_folders(environment)
    intake = Intake(service.bus, service.playbooks, answers)
    poller = MailboxPoller(service, intake)
    schedules = Schedules(service.bus)

    add_api(service)  # /v1/events, /v1/cases, /docs
    add_link_routes(service)  # where the links in our mail lead

    router = NatsRouter()
    for kind in (Received, Observed, Noted, Replied, Shown):
        router.publisher(**service.writes(kind))

    @router.subscriber(**service.answers(Submit))
    async def submit(request: Submit) -> Accepted:
        return await intake.submitted(request)

    @router.subscriber(**service.answers(StartFollowUp))
    async def follow_up(request: StartFollowUp) -> Accepted:
        return await intake.follow_up(request)

    @router.subscriber(**service.answers(ReadMail))
    async def read(request: ReadMail) -> MailReading:
        return await intake.tried(request)

    @router.subscriber(**service.answers(ShowQuoted))
    async def quoted(request: ShowQuoted) -> QuotedHistory:
        return await quoted_history(service.bus, request.case)

    async def fire_schedules() -> None:
        await schedules.fire_due(service.playbooks.current, clock.now())

    @asynccontextmanager
    async def lifespan() -> AsyncIterator[None]:
        jobs = background(*poller.jobs, every(1, fire_schedules), after=service.set_up)
        async with closing_folders(*poller.folders, *answers.values()), jobs:
            yield

    return application(service, router, lifespan=lifespan)
