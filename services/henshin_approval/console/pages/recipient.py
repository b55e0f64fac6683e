"""A person sets or corrects who gets the reply."""

from starlette.responses import Response

from henshin_approval.console.pages.case import case_form
from henshin_approval.console.pages.verdicts import next_round
from henshin_approval.console.site import Site, Visit
from henshin_contracts import Case


def add_to(site: Site) -> None:
    @case_form(site, "recipient")
    async def change(visit: Visit, case: Case) -> Response:
        reviewed = await site.recorder.set_recipient(
            case.id, visit.text("digest"), visit.text("recipient"), visit.by, site.service.playbooks.current
        )
        await next_round(site, reviewed)
        return visit.to_case(case.id)
