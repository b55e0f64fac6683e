"""Tells an open page that it is out of date. The page then fetches itself, so no mail passes here."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.responses import Response, StreamingResponse

from henshin_approval.cases.members import progress
from henshin_approval.console.site import Site, Visit
from henshin_approval.conversations.projection import conversation_of
from henshin_contracts.message import digest
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import unix_time

_PULSE = 1.0
_EVENTS = """SELECT max(sequence), count(*) FROM events WHERE case_id IN (
    SELECT ?1 UNION SELECT case_id FROM conversation_cases WHERE conversation = ?2)"""


async def version(site: Site, *watched: str) -> str:
    """Changes when the banners, and these cases' conversations or else the queue, would look different.

    The minute keeps ages fresh.
    """
    db = site.view.db
    seen = [
        (*db.execute(_EVENTS, (case, conversation_of(db, case))).fetchone(), progress(db, case))
        for case in watched
    ]
    mentions = tuple(db.execute("SELECT count(*), max(at) FROM mentions").fetchone())
    banners = (
        await site.switch.paused(),
        await site.smtp_outages(),
        mentions,
        site.service.playbooks.snapshot.digest,
    )
    return digest(repr((seen or site.view.sequence, unix_time() // 60, banners)))[:12]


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
                now = await version(site, *visit.request.query_params.get("case", "").split()[:2])
                if now != told:
                    told = now
                    yield f"data: {now}\n\n"
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PULSE):
                        await stopping.wait()

    @site.page("/banners")
    async def banners(visit: Visit) -> Response:
        """All that can change on a page that has nothing live of its own."""
        return await visit.render("banners.html")

    @site.page("/live")
    async def live(visit: Visit) -> Response:
        headers = {"X-Accel-Buffering": "no"}
        return StreamingResponse(changes(visit), media_type="text/event-stream", headers=headers)
