"""Tells an open page that it is out of date. The page then fetches itself, so no mail passes here."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.responses import Response, StreamingResponse

from henshin_approval.cases.queue import progress
from henshin_approval.console.site import Site, Visit
from henshin_contracts.message import digest
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import unix_time

_PULSE = 1.0


async def version(site: Site, case_id: str = "") -> str:
    """Changes when the queue, or one case, would look different. The minute keeps ages fresh."""
    case = site.view.case(case_id) if case_id else None
    queue = (site.view.sequence, unix_time() // 60)
    seen = (len(case.events), case.state, progress(site.view.db, case.id)) if case else queue
    return digest(repr((seen, await site.switch.paused())))[:12]


def add_to(site: Site) -> None:
    # An open stream would hold up the service's exit.
    stopping = site.service.stopping

    async def changes(visit: Visit) -> AsyncIterator[str]:
        told = ""
        yield "retry: 2000\n\n"
        with suppress(BusError):
            while not stopping.is_set():
                if await site.ticket(visit.request) is None:
                    yield "event: signed-out\ndata:\n\n"
                    return
                now = await version(site, visit.request.query_params.get("case", ""))
                if now != told:
                    told = now
                    yield f"data: {now}\n\n"
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PULSE):
                        await stopping.wait()

    @site.page("/live")
    async def live(visit: Visit) -> Response:
        headers = {"X-Accel-Buffering": "no"}
        return StreamingResponse(changes(visit), media_type="text/event-stream", headers=headers)
