"""Decision-agent: chooses an action for each `received`, and again when a person asks for a revision."""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from faststream import FastStream
from faststream.nats import NatsRouter

from henshin_contracts import Decided, Received, Reviewed, Shown
from henshin_contracts.lessons import DeciderStatus, ShowDecider
from henshin_contracts.requests import Trial, TryMail
from henshin_decision_agent.assistant.router import assistant_router, projections
from henshin_decision_agent.context.memory import Exchanges, Memory
from henshin_decision_agent.decide.rounds import RoundDecider
from henshin_decision_agent.editing.decider import EditedPlaybookDecider
from henshin_decision_agent.editing.router import editing_router
from henshin_decision_agent.editing.written import WrittenReplies
from henshin_decision_agent.model.sender_limit import SenderLimit
from henshin_decision_agent.model.token_budget import DailyTokenBudget
from henshin_runtime.app.factory import application
from henshin_runtime.app.jobs import background, every
from henshin_runtime.app.service import Service, Stores
from henshin_runtime.clock import SYSTEM_CLOCK, Clock
from henshin_runtime.settings import Environment
from henshin_runtime.views.view import View

STORES = Stores(writes=("counters", "conversations", "usage"), view=True)


def create_app(environment: Environment = os.environ, clock: Clock = SYSTEM_CLOCK) -> FastStream:
    service = Service("decision-agent", environment, STORES, clock)
    view = View(service, [Exchanges(), WrittenReplies(), *projections(environment)], keep_events=False)
    memory, daily_budget = Memory(view), DailyTokenBudget(service)
    decider = EditedPlaybookDecider(environment, view, memory, daily_budget, SenderLimit(service))
    service.health.warnings["decider"] = decider.check
    rounds = RoundDecider(service, decider, memory)

    router = NatsRouter()
    router.publisher(**service.writes(Decided))

    # A model's answer is mostly waiting, so many can be under way.
    @router.subscriber(**service.reads(Received, workers=64 if decider.connection else 16))
    async def on_received(received: Received) -> None:
        await rounds.first(received)

    @router.subscriber(**service.reads(Shown, workers=1))
    async def on_shown(shown: Shown) -> None:
        await rounds.shown(shown)

    @router.subscriber(**service.reads(Reviewed, only=lambda one: one.verdict == "revise", workers=8))
    async def on_reviewed(reviewed: Reviewed) -> None:
        await rounds.revise(reviewed)

    @router.subscriber(**service.answers(TryMail))
    async def try_mail(request: TryMail) -> Trial:
        trial = await rounds.trial(request)
        await daily_budget.note_besides_cases(trial.deliberation.usage)
        return trial

    @router.subscriber(**service.answers(ShowDecider))
    async def show_decider(request: ShowDecider) -> DeciderStatus:
        return decider.status

    router.include_routers(
        assistant_router(service, view, decider.connection, daily_budget),  # consult
        editing_router(service, view, daily_budget),  # try_edit, suggest
    )

    async def get_ready() -> None:
        await decider.get_ready(service.playbooks.snapshot)

    @asynccontextmanager
    async def lifespan() -> AsyncIterator[None]:
        jobs = background(view.follow, every(1, get_ready), after=service.set_up)
        async with view, aclosing(daily_budget), aclosing(decider), jobs:
            yield

    return application(service, router, lifespan=lifespan)
