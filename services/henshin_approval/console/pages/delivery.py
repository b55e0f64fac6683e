"""Resolves, corrects, cancels or objects to an approved reply, and starts a follow-up."""

from typing import get_args

from starlette.responses import Response

from henshin_approval.cases.drafts import Draft
from henshin_approval.console import editor
from henshin_approval.console.pages.case import case_form, cases_with
from henshin_approval.console.site import Site, Visit
from henshin_approval.verdicts.recorder import raise_if_refused
from henshin_approval.verdicts.rules import LONGEST_NOTE, doubtful_attempt
from henshin_contracts import Case
from henshin_contracts.events import Resolution
from henshin_contracts.requests import StartFollowUp
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused


def add_to(site: Site) -> None:
    recorder, bus = site.recorder, site.service.bus

    async def start_follow_up(visit: Visit, case: Case, nonce: str) -> str:
        accepted = await ask(bus, StartFollowUp(parent=case.id, by=visit.by, nonce=nonce))
        if accepted.new and not (await site.conversations.find(accepted.case)).owner:
            await site.conversations.assign(accepted.case, visit.ticket.approver, visit.by)
        await site.until(accepted.case, lambda seen: seen.state != "working")
        return accepted.case

    @case_form(site, "resolve")
    async def resolve(visit: Visit, case: Case) -> Response:
        resolution = next((one for one in get_args(Resolution) if one == visit.text("resolution")), None)
        if resolution is None:
            raise Refused("bad_request", "That is not a resolution.")
        attempt = visit.number("attempt") or None
        await recorder.resolve(case.id, attempt, resolution, visit.by, seen=visit.text("seen"))
        return visit.to_case(case.id)

    @case_form(site, "correct")
    async def correct(visit: Visit, case: Case) -> Response:
        """A round's attempts are all of one mail, so a changed one goes out as a follow-up."""
        settled = raise_if_refused(doubtful_attempt(case, visit.number("attempt")))
        if case.state != "failed":
            raise Refused("stale", "There has been a newer attempt. Look at the case again.")
        # The follow-up comes first, so that the customer is never left without an open case.
        new = await start_follow_up(visit, case, f"attempt-{settled.attempt}")
        failed = editor.starting_point(case)
        for attachment in failed.attachments:
            await bus.files.put(new, await bus.files.get(case.id, attachment.file))
        draft = Draft(
            case=new,
            approver=visit.ticket.approver,
            form="reply",
            text=failed.text,
            subject=failed.subject,
            cc=tuple(address for address in failed.cc if address != visit.text("without")),
            attachments=failed.attachments,
        )
        await site.drafts.save(draft, [new, *cases_with(visit, case)])
        await recorder.resolve(case.id, settled.attempt, "abandon", visit.by)
        return visit.to_case(new)

    @case_form(site, "object")
    async def object_to(visit: Visit, case: Case) -> Response:
        note = visit.text("note").strip()
        first = await recorder.object_to(case.id, visit.by, note)
        if (first.by, first.note) != (visit.by, note[:LONGEST_NOTE]):
            raise Refused("already_decided", "Somebody has already marked this reply as wrong.")
        return visit.to_case(case.id)

    @case_form(site, "cancel")
    async def cancel(visit: Visit, case: Case) -> Response:
        await recorder.cancel(case.id, visit.by)
        return visit.to_case(case.id)

    @case_form(site, "follow-up")
    async def follow_up(visit: Visit, case: Case) -> Response:
        if case.state not in ("sent", "closed"):
            raise Refused("not_ended", "A follow-up can start once the case is sent or closed.")
        return visit.to_case(await start_follow_up(visit, case, visit.text("nonce")))
