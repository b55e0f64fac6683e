"""Answers the command line's requests to show a proposal, decide it, resolve a delivery or cancel one."""

from faststream.nats import NatsRouter

from henshin_approval.verdicts.recorder import VerdictRecorder
from henshin_contracts import Observed, Resolved, Reviewed
from henshin_contracts.requests import Cancel, GiveVerdict, Proposal, Resolve, ShowProposal
from henshin_runtime.app.service import Service


def verdicts_router(service: Service, recorder: VerdictRecorder) -> NatsRouter:
    router = NatsRouter()

    @router.subscriber(**service.answers(GiveVerdict))
    async def verdict(request: GiveVerdict) -> Reviewed:
        return await recorder.give(
            request.case,
            request.digest,
            request.verdict,
            f"cli:{request.user}",
            note=request.note,
            answer=request.answer,
            by_hand=request.by_hand,
        )

    @router.subscriber(**service.answers(Resolve))
    async def resolve(request: Resolve) -> Resolved:
        by = f"cli:{request.user}"
        return await recorder.resolve(request.case, request.attempt, request.resolution, by)

    @router.subscriber(**service.answers(Cancel))
    async def cancel(request: Cancel) -> Observed:
        return await recorder.cancel(request.case, f"cli:{request.user}")

    @router.subscriber(**service.answers(ShowProposal))
    async def proposal(request: ShowProposal) -> Proposal:
        return await recorder.proposal(request.case)

    return router
