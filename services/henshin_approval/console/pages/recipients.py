"""Lists everybody in a send to several people: who is left out and why, and what became of each mail."""

from starlette.responses import Response

from henshin_approval.console.pages.case import case_of
from henshin_approval.console.site import Site, Visit
from henshin_approval.console.timeline import effect
from henshin_contracts import Observed
from henshin_contracts.previews import ShowRecipients
from henshin_runtime.bus.requests import replies

_PAGE = 200


def add_to(site: Site) -> None:
    @site.page("/cases/{case}/recipients")
    async def recipients(visit: Visit) -> Response:
        case, start, unsent = await case_of(visit), visit.number("start"), bool(visit.given("unsent"))
        everybody = [
            one
            async for page in replies(site.service.bus, ShowRecipients(case=case.id))
            for one in page.recipients
        ]
        if unsent:
            rows = site.view.db.execute(
                "SELECT id FROM cases WHERE parent = ? AND state = 'sent'", (case.id,)
            )
            sent = {row[0] for row in rows}
            everybody = [one for one in everybody if one.case not in sent]
        shown = [
            (one, site.view.case(one.case) if one.case else None) for one in everybody[start : start + _PAGE]
        ]
        return await visit.render(
            "recipients.html",
            case=case,
            rows=shown,
            effects=lambda member: dict.fromkeys(
                effect(one, visit.formatter) for one in member.all(Observed)
            ),
            unsent=unsent,
            total=len(everybody),
            earlier=start - _PAGE if start else None,
            later=start + _PAGE if start + _PAGE < len(everybody) else None,
        )
