"""Executor: renders decisions for a verdict, and sends what was approved, once."""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from faststream import FastStream
from faststream.nats import NatsRouter

from henshin_contracts import Claimed, Decided, Observed, Prepared, Received, Resolved, Reviewed, Settled
from henshin_contracts.requests import ReadBack, SentMessage
from henshin_executor.bulk.fanout import Fanout
from henshin_executor.dispatch import Dispatcher
from henshin_executor.prepare.after_restore import prepare_unless_answered
from henshin_executor.prepare.rounds import RoundPreparer
from henshin_executor.previews import previews_router
from henshin_executor.send.delivery import Delivery
from henshin_executor.send.holds import Gate
from henshin_executor.send.lost_replies import LostReplies
from henshin_executor.send.outlets import Outlets
from henshin_executor.send.sent_folder import sent_copies
from henshin_executor.send.waits import Waits
from henshin_runtime.app.factory import application
from henshin_runtime.app.jobs import background, every
from henshin_runtime.app.service import Service, Stores
from henshin_runtime.clock import SYSTEM_CLOCK, Clock
from henshin_runtime.settings import Environment
from henshin_runtime.signing.verdicts import Verifier

STORES = Stores(
    reads=("controls", "suppressions", "threads"), writes=("filed", "counters", "cursors"), files=True
)


def create_app(environment: Environment = os.environ, clock: Clock = SYSTEM_CLOCK) -> FastStream:
    service = Service("executor", environment, STORES, clock)
    outlets, verifier = Outlets(service), Verifier(service.settings.data)
    gate = Gate(service, outlets, verifier)
    preparer = RoundPreparer(service, gate.caps)
    waits, lost_replies = Waits(service, gate, outlets), LostReplies(service.bus, outlets)
    delivery = Delivery(service.bus, gate, waits, outlets, verifier)
    fanout = Fanout(service, gate, waits, preparer.manifests, verifier)
    dispatcher = Dispatcher(service.journal, verifier, preparer, delivery, fanout)

    router = NatsRouter()
    for kind in (Received, Prepared, Claimed, Settled, Observed):
        router.publisher(**service.writes(kind))

    @router.subscriber(**service.reads(Decided))
    async def on_decided(decided: Decided) -> None:
        await prepare_unless_answered(decided, service.journal, preparer, lost_replies)

    @router.subscriber(**service.reads(Reviewed))
    async def on_reviewed(reviewed: Reviewed) -> None:
        await dispatcher.verdict(reviewed)

    # A manifest's members have workers of their own, so a long list never stands in front of a reply.
    @router.subscriber(**service.reads(Prepared, only=lambda one: one.approved_in, workers=4))
    async def on_member(member: Prepared) -> None:
        await dispatcher.member(member)

    @router.subscriber(**service.reads(Resolved, workers=8))
    async def on_resolved(resolved: Resolved) -> None:
        await dispatcher.resolution(resolved)

    @router.subscriber(**service.reads(Observed, blocking=False, workers=2))
    async def on_observed(observed: Observed) -> None:
        await dispatcher.effect(observed)

    if copies := sent_copies(service.bus, outlets):
        # One at a time leaves the connection free for the search that settles a doubt.
        @router.subscriber(**service.reads(Settled, purpose="filing", blocking=False, workers=1))
        async def on_settled(settled: Settled) -> None:
            await copies.file(settled)

    @router.subscriber(**service.answers(ReadBack))
    async def read_back(request: ReadBack) -> SentMessage:
        return await delivery.read_back(request.case)

    router.include_router(previews_router(service, preparer))  # replies, templates, customers, recipients

    @asynccontextmanager
    async def lifespan() -> AsyncIterator[None]:
        probe = every(clock.timings.smtp_probe, waits.watch_servers)
        async with aclosing(outlets), background(probe, after=service.set_up):
            yield

    return application(service, router, lifespan=lifespan)
