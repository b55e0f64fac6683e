"""The queue, closing mail in bulk, and the stop switch."""

from contextlib import suppress

from starlette.responses import Response

from henshin_approval.cases import queue
from henshin_approval.console.pages.live import version
from henshin_approval.console.site import Site, Visit
from henshin_approval.labels import verdicts
from henshin_contracts import NoReply
from henshin_runtime.errors import Refused
from henshin_runtime.stores.inbox_health import inbox_outage


def add_to(site: Site) -> None:
    @site.page("/")
    async def show(visit: Visit) -> Response:
        query, me = visit.request.query_params, visit.ticket.approver
        tab = query["tab"] if query.get("tab") in queue.TABS else "open"
        search, parent, after = query.get("q", "").strip(), query.get("parent", ""), visit.number("after")
        shown = await version(site)
        rows, counts = await site.view.read(
            lambda db: (
                queue.rows(db, tab, me, search=search, parent=parent, after=after),
                queue.counts(db, me),
            )
        )
        return await visit.render(
            "queue.html",
            version=shown,
            tab="" if search or parent else tab,
            search=search,
            parent=parent,
            after=after,
            rows=rows[: queue.PAGE],
            more=len(rows) > queue.PAGE,
            counts=counts,
            done=query["done"] if query.get("done") in verdicts(visit.formatter) else "",
            done_case=site.view.case(query.get("case", "")),
            closed=visit.number("closed"),
            left=visit.number("left"),
            rebuilding=site.view.behind > 1000,
            outage=await inbox_outage(site.service.bus),
        )

    @site.form("/no-reply")
    async def close_without_reply(visit: Visit) -> Response:
        picked, closed = visit.texts("case"), 0
        for case, _, digest in (target.partition("@") for target in picked):
            with suppress(Refused):
                # A reply is approved only on its own page, where its text is shown.
                prepared = (await site.recorder.proposal(case)).prepared
                if isinstance(prepared.outcome, NoReply) and prepared.digest == digest:
                    await site.recorder.give(case, digest, "approved", visit.by)
                    closed += 1
        await site.view.caught_up()
        return visit.redirect("/", tab="no_reply", closed=closed, left=len(picked) - closed)

    @site.form("/pause")
    async def pause(visit: Visit) -> Response:
        await site.switch.set(paused=True, by=visit.by)
        return visit.redirect("/")

    @site.form("/resume")
    async def resume(visit: Visit) -> Response:
        await site.switch.set(paused=False, by=visit.by)
        return visit.redirect("/")
