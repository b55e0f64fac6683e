"""Answers the request to erase a person."""

from faststream.nats import NatsRouter

from henshin_approval.retention.erasure import Eraser
from henshin_contracts.requests import Erase, Erasure
from henshin_runtime.app.service import Service


def retention_router(service: Service, eraser: Eraser) -> NatsRouter:
    router = NatsRouter()

    @router.subscriber(**service.answers(Erase))
    async def erase(request: Erase) -> Erasure:
        return await eraser.erase(request.address)

    return router
