"""Answers the playbook editor's requests."""

import asyncio
from collections.abc import AsyncIterator

from faststream.nats import NatsRouter

from henshin_contracts.playbook_edits import Suggest, Suggestion, TriedCase, TryEdit
from henshin_decision_agent.editing.trial import try_edit
from henshin_decision_agent.editing.written import recent_replies
from henshin_decision_agent.model.token_budget import DailyTokenBudget
from henshin_runtime.app.service import Service
from henshin_runtime.views.view import View


def editing_router(service: Service, view: View, daily_budget: DailyTokenBudget) -> NatsRouter:
    """Answers trials and suggestions. The view needs the projections `Exchanges` and `WrittenReplies`."""
    # Both take CPU time that mail needs too.
    router, one_at_a_time = NatsRouter(), asyncio.Lock()

    @router.subscriber(**service.answers(TryEdit))
    async def trial(request: TryEdit) -> AsyncIterator[TriedCase]:
        async with one_at_a_time:
            tried = await try_edit(service, view, daily_budget, request.changes)
        for case in tried:
            yield case

    @router.subscriber(**service.answers(Suggest))
    async def suggest(request: Suggest) -> AsyncIterator[Suggestion]:
        # NumPy is large, and a service that only uses a model may never need it.
        from henshin_decision_agent.editing.suggestions import suggestions

        await view.caught_up()
        await service.playbooks.refresh()
        snapshot = service.playbooks.snapshot
        async with one_at_a_time:
            found = await view.read(lambda db: suggestions(recent_replies(db), snapshot))
        for suggestion in found:
            yield suggestion

    return router
