"""Approval: takes the one verdict on each round, from a person or from policy, and signs it."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from faststream import FastStream
from faststream.nats import NatsRouter

from henshin_approval.cases.gauges import case_gauges
from henshin_approval.cases.index import CaseList
from henshin_approval.cases.parked import ParkedCases
from henshin_approval.cases.queue import Queue
from henshin_approval.cases.router import cases_router
from henshin_approval.chat.assistant_client import AssistantClient
from henshin_approval.chat.router import chat_router
from henshin_approval.console.router import console_router, mount_console
from henshin_approval.conversations.projection import ConversationList
from henshin_approval.conversations.router import conversations_router
from henshin_approval.export.router import export_router
from henshin_approval.retention.erasure import CaseAddresses, Eraser
from henshin_approval.retention.router import retention_router
from henshin_approval.retention.store_watch import store_watch
from henshin_approval.slack.router import slack_router
from henshin_approval.verdicts.expiry import Due, Expiry
from henshin_approval.verdicts.policy import Policy
from henshin_approval.verdicts.recorder import VerdictRecorder
from henshin_approval.verdicts.router import verdicts_router
from henshin_approval.verdicts.track_record import TrackRecord
from henshin_contracts import (
    Assigned,
    Erased,
    Notified,
    Objected,
    Observed,
    Prepared,
    Resolved,
    Retried,
    Reviewed,
)
from henshin_contracts.chat import Consult
from henshin_contracts.previews import PreviewAnswer, ShowCustomer
from henshin_contracts.requests import ReadBack, StartFollowUp, TryMail
from henshin_runtime.app.factory import application
from henshin_runtime.app.jobs import background, every
from henshin_runtime.app.service import Service, Stores
from henshin_runtime.clock import SYSTEM_CLOCK, Clock
from henshin_runtime.settings import Environment
from henshin_runtime.signing.verdicts import Signer
from henshin_runtime.views.lessons import Lessons
from henshin_runtime.views.statistics import Statistics
from henshin_runtime.views.view import View

STORES = Stores(
    reads=("cursors", "suppressions", "usage"),
    writes=("playbook", "counters", "controls", "threads", "conversations", "sessions", "drafts"),
    deletes=("conversations", "sessions", "drafts"),
    files=True,
    view=True,
    erases=True,
)


def create_app(environment: Environment = os.environ, clock: Clock = SYSTEM_CLOCK) -> FastStream:
    service = Service("approval", environment, STORES, clock)
    view = View(
        service,
        [
            CaseList(),
            ConversationList(),
            Due(),
            ParkedCases(),
            CaseAddresses(),
            TrackRecord(),
            Queue(),
            Statistics(),
            Lessons(kept_text=0),
        ],
    )
    policy, eraser = Policy(service, view), Eraser(service, view)
    recorder = VerdictRecorder(service, view, Signer(service.settings.data), policy)
    assistant = AssistantClient(service, view, recorder)
    site = mount_console(service, view, recorder, assistant)

    router = NatsRouter()
    for kind in (Reviewed, Resolved, Assigned, Observed, Notified, Retried, Objected, Erased):
        router.publisher(**service.writes(kind))
    for request in (StartFollowUp, ReadBack, PreviewAnswer, ShowCustomer, TryMail, Consult):
        router.publisher(**service.asks(request))

    @router.subscriber(**service.reads(Prepared, only=policy.may_approve, blocking=False, workers=8))
    async def on_prepared(prepared: Prepared) -> None:
        if rule := await policy.approves(prepared):
            await recorder.by_policy(prepared, rule)

    # With Slack on, its cards follow prepared, reviewed, assigned, settled and observed.
    slack, slack_jobs = slack_router(service, view, recorder, assistant, policy)
    conversations, reminder_jobs = conversations_router(service, view)
    router.include_routers(
        conversations,  # conversation, assign, note, snooze
        slack,
        verdicts_router(service, recorder),  # verdict, resolve, cancel, proposal, newer_mail
        cases_router(service, view),  # cases, trace, parked, retry, corrections, undo_correction
        export_router(service, view),  # export
        chat_router(service, assistant),  # chat
        retention_router(service, eraser),  # erase
        console_router(site),  # sign_in
    )

    @asynccontextmanager
    async def lifespan() -> AsyncIterator[None]:
        jobs = (
            view.follow,
            every(0.5, Expiry(view, recorder).expire_due),
            every(2, policy.publish_lost_rights),
            every(2, eraser.sweep_all),
            every(clock.timings.orphan_sweep, eraser.orphans.sweep),
            every(clock.timings.orphan_sweep, eraser.find_unrecorded_posts),
            store_watch(service),
            every(1, site.access.sign_out_removed),
            *reminder_jobs,
            *slack_jobs,
        )
        async with view, case_gauges(view), background(*jobs, after=service.set_up):
            yield

    return application(service, router, lifespan=lifespan)
