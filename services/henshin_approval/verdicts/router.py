"""Answers the command line's requests to show a proposal, decide it, resolve a delivery or cancel one."""

from collections.abc import AsyncIterator

from faststream.nats import NatsRouter

from henshin_approval.conversations.warnings import newer_template
from henshin_approval.verdicts.recorder import VerdictRecorder
from henshin_contracts import Command, Observed, Resolved, Reviewed
from henshin_contracts.requests import (
    Cancel,
    GiveVerdict,
    NewerMail,
    Proposal,
    Resolve,
    ShowNewerMail,
    ShowProposal,
)
from henshin_runtime.app.service import Service


def verdicts_router(service: Service, recorder: VerdictRecorder) -> NatsRouter:
    router = NatsRouter()

    @router.subscriber(**service.answers(GiveVerdict))
    async def verdict(request: GiveVerdict) -> Reviewed:
        if request.recipient and request.verdict == "revise":
            playbook = service.playbooks.current
            return await recorder.set_recipient(
                request.case, request.digest, request.recipient, f"cli:{request.user}", playbook
            )
        return await recorder.give(
            request.case,
            request.digest,
            request.verdict,
            f"cli:{request.user}",
            note=request.note,
            answer=request.answer,
            by_hand=request.by_hand,
            seen=request.seen,
        )

    @router.subscriber(**service.answers(Resolve))
    async def resolve(request: Resolve) -> Resolved:
        by = f"cli:{request.user}"
        return await recorder.resolve(
            request.case, request.attempt, request.resolution, by, seen=request.seen
        )

    @router.subscriber(**service.answers(Cancel))
    async def cancel(request: Cancel) -> Observed:
        return await recorder.cancel(request.case, f"cli:{request.user}")

    @router.subscriber(**service.answers(ShowProposal))
    async def proposal(request: ShowProposal) -> Proposal:
        found = await recorder.proposal(request.case)
        command = found.prepared.outcome if isinstance(found.prepared.outcome, Command) else None
        return found.model_copy(update={"newer_template": newer_template(command, service.playbooks.current)})

    @router.subscriber(**service.answers(ShowNewerMail))
    async def newer_mail(request: ShowNewerMail) -> AsyncIterator[NewerMail]:
        if found := await recorder.newer_mail(await recorder.load(request.case)):
            yield found

    return router
