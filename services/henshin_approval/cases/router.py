"""Answers requests about cases: lists, traces, parked messages and corrections."""

from collections.abc import AsyncIterator

from faststream.nats import NatsRouter

from henshin_approval.cases import corrections, index, parked
from henshin_approval.cases.members import with_progress
from henshin_approval.cases.proofs import trace
from henshin_contracts import Parked, Retried, Unlearned
from henshin_contracts.lessons import Lesson, ListCorrections, UndoCorrection
from henshin_contracts.requests import CasePage, ListCases, ListParked, Retry, ShowTrace, Trace
from henshin_runtime.app.service import Service
from henshin_runtime.views.view import View


def cases_router(service: Service, view: View) -> NatsRouter:
    router = NatsRouter()

    @router.subscriber(**service.answers(ListCases))
    async def cases(request: ListCases) -> AsyncIterator[CasePage]:
        await view.caught_up()
        for page in index.pages(view, request.state):
            yield CasePage(cases=page)

    @router.subscriber(**service.answers(ShowTrace))
    async def traces(request: ShowTrace) -> AsyncIterator[Trace]:
        await view.caught_up()
        for case in filter(None, map(view.case, index.find(view, request.id))):
            found = await trace(service.bus, view, case)
            yield found.model_copy(update={"reason": with_progress(view.db, case.summary()).reason})

    @router.subscriber(**service.answers(ListParked))
    async def list_parked(request: ListParked) -> AsyncIterator[Parked]:
        await view.caught_up()
        for event in parked.all_parked(view):
            yield event

    @router.subscriber(**service.answers(Retry))
    async def retry(request: Retry) -> AsyncIterator[Retried]:
        await view.caught_up()
        by = f"cli:{request.user}"
        async for event in parked.retry(service.journal, view, request.case, by, dismiss=request.dismiss):
            yield event

    @router.subscriber(**service.answers(ListCorrections))
    async def list_corrections(request: ListCorrections) -> AsyncIterator[Lesson]:
        await view.caught_up()
        for lesson in corrections.lessons(view.db, everything=request.everything):
            yield lesson

    router.publisher(**service.writes(Unlearned))

    @router.subscriber(**service.answers(UndoCorrection))
    async def undo_correction(request: UndoCorrection) -> Unlearned:
        return await corrections.undo(service.journal, view, request.case, f"cli:{request.user}")

    return router
