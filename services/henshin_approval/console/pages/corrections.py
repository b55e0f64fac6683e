"""Shows how the local decider stands, and what people have corrected, each with a way to undo it."""

from starlette.responses import Response

from henshin_approval.cases import corrections
from henshin_approval.console.site import Site, Visit
from henshin_contracts.lessons import DeciderStatus, ShowDecider
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused

_SHOWN = 200


async def decider_status(site: Site) -> DeciderStatus | None:
    """None while the decision-agent is away."""
    try:
        return await ask(site.service.bus, ShowDecider(), patience=0.5)
    except Refused:
        return None


def add_to(site: Site) -> None:
    @site.page("/corrections")
    async def listed(visit: Visit) -> Response:
        await site.view.caught_up()
        lessons = await site.view.read(lambda db: corrections.lessons(db, visit.mailboxes))
        return await visit.render(
            "corrections.html",
            lessons=lessons[:_SHOWN],
            more=max(len(lessons) - _SHOWN, 0),
            decider=await decider_status(site),
            undone=visit.given("undone"),
        )

    @site.form("/corrections")
    async def undo(visit: Visit) -> Response:
        case = await site.recorder.load(visit.text("case"), visit.by)
        await corrections.undo(site.service.journal, site.view, case.id, visit.by)
        return visit.redirect("/corrections", undone=1)
