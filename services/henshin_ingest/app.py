"""Ingest: turns what arrives into `received` events."""

from datetime import UTC, datetime

from henshin_contracts.requests import Accepted, StartFollowUp, Submit
from henshin_ingest.effects.routes import add_link_routes
from henshin_ingest.mail.intake import Intake
from henshin_ingest.mail.poller import follow_mailbox
from henshin_ingest.triggers.api import add_api
from henshin_ingest.triggers.schedules import Schedules
from henshin_runtime.app.service import Service
from henshin_runtime.bus.files import UPLOADS


def wire(service: Service) -> None:
    intake = Intake(service.bus, service.playbooks)
    schedules = Schedules(service.bus)
    add_api(service)
    add_link_routes(service)

    @service.every(1)
    async def tick() -> None:
        await schedules.fire_due(service.playbooks.current, datetime.now(UTC))

    @service.answers(Submit)
    async def submit(request: Submit) -> Accepted:
        if not request.upload:
            return await intake.mail(request.raw)
        accepted = await intake.mail(await service.bus.files.get(UPLOADS, request.upload))
        await service.bus.files.delete(UPLOADS, request.upload)
        return accepted

    @service.answers(StartFollowUp)
    async def follow_up(request: StartFollowUp) -> Accepted:
        return await intake.follow_up(request)

    follow_mailbox(service, intake.mail)
