"""Shows the queue, closes mail in bulk, and serves the banners' buttons: pause, resume and try now."""

from contextlib import suppress
from functools import partial

from starlette.responses import Response

from henshin_approval.cases import listing, members
from henshin_approval.cases.listing import Listing
from henshin_approval.console.navigation import last_done, to_queue, viewer
from henshin_approval.console.pages.live import version
from henshin_approval.console.site import Site, Visit
from henshin_approval.conversations.projection import conversation_of
from henshin_contracts import NoReply
from henshin_runtime.errors import Refused
from henshin_runtime.stores.inbox_health import inbox_outage


def add_to(site: Site) -> None:
    @site.page("/")
    async def show(visit: Visit) -> Response:
        wanted, who, shown = Listing.read(visit.request.query_params), viewer(visit), await version(site)
        rows, counts, tags = await site.view.read(
            lambda db: (
                listing.rows(db, wanted, who),
                listing.counts(db, wanted, who),
                listing.tags_in_use(db, who.mailboxes),
            )
        )
        mailboxes = list(filter(visit.sees, site.service.playbooks.current.all_mailboxes))
        drafts = await site.drafts.of(who.me)
        return await visit.render(
            "queue.html",
            version=shown,
            listing=wanted,
            rows=rows[: listing.PAGE],
            progress=partial(members.progress, site.view.db),
            more=len(rows) > listing.PAGE,
            counts=counts,
            tags=tags,
            mailboxes=mailboxes,
            viewer=who,
            priorities=visit.formatter.priorities(),
            drafted={conversation_of(site.view.db, one.case) for one in drafts if one.form == "reply"},
            done=last_done(visit),
            closed=visit.number("closed"),
            left=visit.number("left"),
            none_picked=visit.given("none_picked"),
            rebuilding=site.view.behind > 1000,
            stopped=site.view.trouble,
            store_full=await site.service.bus.room.is_full(),
            outages={name: await inbox_outage(site.service.bus, name) for name in mailboxes},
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
        return to_queue(visit, closed=closed, left=len(picked) - closed, none_picked=int(not picked))

    @site.form("/pause")
    async def pause(visit: Visit) -> Response:
        await site.switch.set(paused=True, by=visit.by)
        return visit.back()

    @site.form("/resume")
    async def resume(visit: Visit) -> Response:
        await site.switch.set(paused=False, by=visit.by)
        return visit.back()

    @site.form("/try-now")
    async def try_now(visit: Visit) -> Response:
        await site.smtp.try_now()
        return visit.back()
