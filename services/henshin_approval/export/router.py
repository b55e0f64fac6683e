"""Answers the command line's request for an export."""

from collections.abc import AsyncIterator

from faststream.nats import NatsRouter

from henshin_approval.export import export
from henshin_contracts.exports import ExportCases, ExportPiece
from henshin_runtime.app.service import Service
from henshin_runtime.views.view import View


def export_router(service: Service, view: View) -> NatsRouter:
    router = NatsRouter()

    @router.subscriber(**service.answers(ExportCases))
    async def export_cases(request: ExportCases) -> AsyncIterator[ExportPiece]:
        made = await export(view, request.filter, service.playbooks.current, None)
        async for piece in made.pieces():
            yield ExportPiece(data=piece, size=made.size, rows=made.rows)

    return router
