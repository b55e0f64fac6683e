"""Reads a person's verdict or new recipient from the case page's forms, and passes it to the recorder."""

from starlette.responses import Response

from henshin_approval.cases import parked
from henshin_approval.cases.drafts import Draft, Form
from henshin_approval.console import editor
from henshin_approval.console.navigation import place_of, to_next_waiting
from henshin_approval.console.pages.case import case_form, cases_with, drafts_of
from henshin_approval.console.site import Site, Visit
from henshin_approval.conversations.warnings import with_current_template
from henshin_approval.verdicts.recorder import raise_if_refused
from henshin_approval.verdicts.rules import judge
from henshin_contracts import Case, NoReply, Reviewed
from henshin_contracts.events import Verdict
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused

_VERDICTS: dict[str, Verdict] = {
    "approved": "approved",
    "revise": "revise",
    "denied": "denied",
    "by_hand": "denied",
    "taken_over": "taken_over",
}
_FORMS: dict[Verdict, Form] = {"approved": "reply", "revise": "revise", "denied": "deny"}


async def refuse_if_edited(visit: Visit, case: Case) -> None:
    _, draft = visit.formatter, (await drafts_of(visit, case)).get("reply")
    if draft and case.open_round and editor.differs(draft, editor.starting_point(case)):
        raise Refused("unsent_edit", _("You have an edit that is not sent. Send it or discard it first."))


async def give(visit: Visit, case: Case, digest: str, choice: str) -> Response:
    """Records the verdict, and leads to the next round or else to the next conversation."""
    site, me, verdict, note = visit.site, visit.ticket.approver, _VERDICTS[choice], visit.text("note").strip()
    form, cases = _FORMS.get(verdict), cases_with(visit, case)
    place, seen = place_of(visit, case.id), visit.text("seen")
    if verdict == "approved" and (days := visit.number("back_days")):
        # Checked first, so that a refused approval leaves no reminder behind.
        raise_if_refused(judge(case, digest, verdict, "", None, utc_now()))
        if (newer := await site.recorder.newer_mail(case)) is None or newer.id == seen:
            await site.conversations.bring_back(case.id, days, visit.by, visit.text("follow_up"))
    try:
        reviewed = await site.recorder.give(
            case.id, digest, verdict, visit.by, note=note, by_hand=choice == "by_hand", seen=seen
        )
    except Refused:
        if note and form in ("revise", "deny"):
            await site.drafts.save(Draft(case=case.id, approver=me, form=form, text=note), cases)
        raise
    if form:
        await site.drafts.discard(me, form, cases)
    if choice in ("revise", "by_hand"):
        await next_round(site, reviewed)
        return visit.to_case(case.id)
    await site.until(case.id, lambda later: reviewed in later.events)
    closes = verdict == "approved" and case.open_round and isinstance(case.open_round.outcome, NoReply)
    return await to_next_waiting(visit, place, case.id, "no_reply" if closes else verdict)


async def next_round(site: Site, reviewed: Reviewed) -> None:
    await site.until(reviewed.case, lambda case: case.summary().round > reviewed.round)


def add_to(site: Site) -> None:
    @case_form(site, "verdict")
    async def verdict(visit: Visit, case: Case) -> Response:
        choice = visit.text("verdict")
        if choice not in _VERDICTS:
            raise Refused("bad_request", "That is not a verdict.")
        if choice == "approved":
            await refuse_if_edited(visit, case)
        return await give(visit, case, visit.text("digest"), choice)

    @case_form(site, "renew")
    async def renew(visit: Visit, case: Case) -> Response:
        if case.command is None:
            raise Refused("no_proposal", "The case is escalated and has no reply to approve. Answer it.")
        answer = with_current_template(case.command)
        await next_round(
            site, await site.recorder.give(case.id, visit.text("digest"), "edited", visit.by, answer=answer)
        )
        return visit.to_case(case.id)

    @case_form(site, "recipient")
    async def recipient(visit: Visit, case: Case) -> Response:
        reviewed = await site.recorder.set_recipient(
            case.id, visit.text("digest"), visit.text("recipient"), visit.by, site.service.playbooks.current
        )
        await next_round(site, reviewed)
        return visit.to_case(case.id)

    @case_form(site, "retry")
    async def retry(visit: Visit, case: Case) -> Response:
        dismiss = bool(visit.text("dismiss"))
        async for _ in parked.retry(site.service.journal, site.view, case.id, visit.by, dismiss=dismiss):
            pass
        return visit.to_case(case.id)
