"""Answers the console's requests for what only the executor can render or look up. Nothing is recorded."""

from collections.abc import AsyncIterator

from faststream.nats import NatsRouter

from henshin_contracts import Mail
from henshin_contracts.playbook_edits import PreviewEdit, TemplatePreview
from henshin_contracts.previews import (
    AnswerPreview,
    CustomerRecords,
    PreviewAnswer,
    PreviewDecision,
    RecipientPage,
    ShowCustomer,
    ShowRecipients,
)
from henshin_executor.bulk.recipient_list import recipient_pages
from henshin_executor.prepare.edit_previews import EditPreviewer
from henshin_executor.prepare.records import customer_records
from henshin_executor.prepare.rounds import RoundPreparer
from henshin_runtime.app.service import Service
from henshin_runtime.errors import Refused


def previews_router(service: Service, preparer: RoundPreparer) -> NatsRouter:
    router = NatsRouter()

    @router.subscriber(**service.answers(PreviewDecision))
    async def preview_decision(request: PreviewDecision) -> AnswerPreview:
        if not isinstance(request.received.trigger, Mail):
            raise Refused("bad_request", "Only the reply to a mail can be previewed.")
        return AnswerPreview(outcome=await preparer.outcome_of(request.decided, request.received))

    @router.subscriber(**service.answers(PreviewAnswer))
    async def preview(request: PreviewAnswer) -> AnswerPreview:
        return AnswerPreview(outcome=await preparer.preview(request.case, request.answer))

    @router.subscriber(**service.answers(PreviewEdit))
    async def preview_edit(request: PreviewEdit) -> AsyncIterator[TemplatePreview]:
        async for template in EditPreviewer(service, preparer.sources).previews(request):
            yield template

    @router.subscriber(**service.answers(ShowRecipients))
    async def recipients(request: ShowRecipients) -> AsyncIterator[RecipientPage]:
        async for page in recipient_pages(service, preparer, request.case):
            yield page

    @router.subscriber(**service.answers(ShowCustomer))
    async def customer(request: ShowCustomer) -> CustomerRecords:
        return await customer_records(service, preparer.sources, request.case)

    return router
