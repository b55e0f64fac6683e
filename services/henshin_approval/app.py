"""Approval: takes the one verdict on each round, from a person or from policy, and signs it."""

from collections.abc import AsyncIterator

from henshin_approval import console
from henshin_approval.cases import gauges, index
from henshin_approval.cases import parked as parking
from henshin_approval.cases.proofs import trace
from henshin_approval.cases.queue import Queue
from henshin_approval.chat.assistant_client import AssistantClient
from henshin_approval.export import export
from henshin_approval.retention.erasure import CaseAddresses, Eraser
from henshin_approval.slack.router import wire_slack
from henshin_approval.verdicts.expiry import Due, expire_due
from henshin_approval.verdicts.policy import Policy
from henshin_approval.verdicts.recorder import VerdictRecorder
from henshin_approval.verdicts.track_record import TrackRecord
from henshin_contracts import Observed, Parked, Prepared, Resolved, Retried, Reviewed
from henshin_contracts.chat import Chat, ChatReply
from henshin_contracts.exports import ExportCases, ExportPiece
from henshin_contracts.requests import (
    Cancel,
    CasePage,
    Erase,
    Erasure,
    GiveVerdict,
    ListCases,
    ListParked,
    Proposal,
    Resolve,
    Retry,
    ShowProposal,
    ShowTrace,
    Trace,
)
from henshin_runtime.app.service import Service
from henshin_runtime.signing.verdicts import Signer
from henshin_runtime.stores.assistant_chats import thread_key
from henshin_runtime.views.statistics import Statistics
from henshin_runtime.views.view import View


def wire(service: Service) -> None:
    view = View(
        service,
        [
            index.CaseList(),
            Due(),
            parking.ParkedCases(),
            CaseAddresses(),
            TrackRecord(),
            Queue(),
            Statistics(),
        ],
    )
    recorder = VerdictRecorder(service.journal, view, Signer(service.settings.data))
    eraser = Eraser(service, view)
    assistant = AssistantClient(service, view, recorder)
    gauges.watch(service, view)
    policy = Policy(service, view)
    console.mount(service, view, recorder, assistant)

    @service.on(Prepared, blocking=False)
    async def on_prepared(prepared: Prepared) -> None:
        if rule := await policy.approves(prepared):
            await recorder.by_policy(prepared, rule)

    wire_slack(service, view, recorder, assistant, on_prepared)

    @service.every(0.5)
    async def sweep() -> None:
        await expire_due(view, recorder)

    @service.answers(GiveVerdict)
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

    @service.answers(Resolve)
    async def resolve(request: Resolve) -> Resolved:
        return await recorder.resolve(
            request.case, request.attempt, request.resolution, f"cli:{request.user}"
        )

    @service.answers(Cancel)
    async def cancel(request: Cancel) -> Observed:
        return await recorder.cancel(request.case, f"cli:{request.user}")

    @service.answers(ShowProposal)
    async def proposal(request: ShowProposal) -> Proposal:
        return await recorder.proposal(request.case)

    @service.answers(ListCases)
    async def cases(request: ListCases) -> AsyncIterator[CasePage]:
        await view.caught_up()
        for page in index.pages(view, request.state):
            yield CasePage(cases=page)

    @service.answers(ExportCases)
    async def export_cases(request: ExportCases) -> AsyncIterator[ExportPiece]:
        made = await export(view, request.filter, service.playbooks.current.mailbox.timezone)
        async for piece in made.pieces():
            yield ExportPiece(data=piece, size=made.size, rows=made.rows)

    @service.answers(ShowTrace)
    async def traces(request: ShowTrace) -> AsyncIterator[Trace]:
        await view.caught_up()
        for case in filter(None, map(view.case, index.find(view, request.id))):
            found = await trace(service.bus, case)
            yield found.model_copy(update={"reason": index.with_progress(view, case.summary()).reason})

    @service.answers(ListParked)
    async def parked(_: ListParked) -> AsyncIterator[Parked]:
        await view.caught_up()
        for event in parking.all_parked(view):
            yield event

    @service.answers(Retry)
    async def retry(request: Retry) -> AsyncIterator[Retried]:
        await view.caught_up()
        by = f"cli:{request.user}"
        async for event in parking.retry(service.journal, view, request.case, by, dismiss=request.dismiss):
            yield event

    @service.answers(Chat)
    async def chat(request: Chat) -> AsyncIterator[ChatReply]:
        by = f"cli:{request.user}"
        thread, offer = thread_key(by, request.thread), request.confirm
        async for reply in (
            assistant.confirm(by, thread, offer) if offer else assistant.say(by, thread, request.text)
        ):
            yield reply

    @service.answers(Erase)
    async def erase(request: Erase) -> Erasure:
        return await eraser.erase(request.address)

    @service.every(2)
    async def forget() -> None:
        if days := service.playbooks.current.limits.retention_days:
            await eraser.expire(days)
        await eraser.sweep_all()
