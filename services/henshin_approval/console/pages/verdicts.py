"""What a person can do to a case. The rules are the recorder's; these only read forms."""

from collections.abc import Awaitable, Callable
from typing import get_args

from starlette.responses import Response

from henshin_approval.cases import parked
from henshin_approval.console.forms import MOST_BYTES, read_answer
from henshin_approval.console.pages.case import case_of, show
from henshin_approval.console.site import LARGEST_FORM, Site, Visit
from henshin_approval.verdicts.recorder import raise_if_refused
from henshin_approval.verdicts.rules import judge
from henshin_contracts import Case, Reviewed
from henshin_contracts.events import Resolution, Verdict
from henshin_contracts.requests import StartFollowUp
from henshin_runtime.bus.requests import ask
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused

Act = Callable[[Visit, Case], Awaitable[Response]]
_VERDICTS: dict[str, Verdict] = {
    "approved": "approved",
    "revise": "revise",
    "denied": "denied",
    "by_hand": "denied",
    "taken_over": "taken_over",
}


def add_to(site: Site) -> None:
    recorder = site.recorder

    def act(name: str, largest: int = LARGEST_FORM) -> Callable[[Act], Act]:
        def register(handler: Act) -> Act:
            @site.form(f"/cases/{{case}}/{name}", largest)
            async def submit(visit: Visit) -> Response:
                case = await case_of(visit)
                try:
                    return await handler(visit, case)
                except Refused as refused:
                    return await show(visit, refused)

            return handler

        return register

    async def to_next_round(visit: Visit, reviewed: Reviewed) -> Response:
        await site.until(reviewed.case, lambda case: case.summary().round > reviewed.round)
        return visit.redirect(f"/cases/{reviewed.case}")

    @act("verdict")
    async def verdict(visit: Visit, case: Case) -> Response:
        choice = visit.text("verdict")
        if choice not in _VERDICTS:
            raise Refused("bad_request", "That is not a verdict.")
        reviewed = await recorder.give(
            case.id,
            visit.text("digest"),
            _VERDICTS[choice],
            visit.by,
            note=visit.text("note").strip(),
            by_hand=choice == "by_hand",
        )
        if choice in ("revise", "by_hand"):
            return await to_next_round(visit, reviewed)
        await site.until(case.id, lambda seen: reviewed in seen.events)
        return visit.redirect("/", done=reviewed.verdict, case=case.id)

    @act("answer", MOST_BYTES + LARGEST_FORM)
    async def answer(visit: Visit, case: Case) -> Response:
        answer, contents = await read_answer(visit, case)
        # Judged once before the recorder does, so that a refused answer stores no file.
        raise_if_refused(judge(case, visit.text("digest"), "edited", "", answer, utc_now()))
        for content in contents:
            await site.service.bus.files.put(case.id, content)
        reviewed = await recorder.give(case.id, visit.text("digest"), "edited", visit.by, answer=answer)
        return await to_next_round(visit, reviewed)

    @act("resolve")
    async def resolve(visit: Visit, case: Case) -> Response:
        resolution = next((one for one in get_args(Resolution) if one == visit.text("resolution")), None)
        if resolution is None:
            raise Refused("bad_request", "That is not a resolution.")
        await recorder.resolve(case.id, visit.number("attempt"), resolution, visit.by)
        return visit.redirect(f"/cases/{case.id}")

    @act("owner")
    async def owner(visit: Visit, case: Case) -> Response:
        owner = visit.text("owner")
        if owner and owner not in site.service.playbooks.current.approvers:
            raise Refused("bad_request", "Only an approver can own a case.")
        await recorder.assign(case.id, owner, visit.by)
        return visit.redirect(f"/cases/{case.id}")

    @act("cancel")
    async def cancel(visit: Visit, case: Case) -> Response:
        await recorder.cancel(case.id, visit.by)
        return visit.redirect(f"/cases/{case.id}")

    @act("retry")
    async def retry(visit: Visit, case: Case) -> Response:
        dismiss = bool(visit.text("dismiss"))
        async for _ in parked.retry(site.service.journal, site.view, case.id, visit.by, dismiss=dismiss):
            pass
        return visit.redirect(f"/cases/{case.id}")

    @act("follow-up")
    async def follow_up(visit: Visit, case: Case) -> Response:
        if case.state not in ("sent", "closed"):
            raise Refused("not_ended", "A follow-up can start once the case is sent or closed.")
        request = StartFollowUp(parent=case.id, by=visit.by, nonce=visit.text("nonce"))
        accepted = await ask(site.service.bus, request)
        if accepted.new:
            await recorder.assign(accepted.case, visit.ticket.approver, visit.by)
        await site.until(accepted.case, lambda seen: seen.state != "working")
        return visit.redirect(f"/cases/{accepted.case}")
