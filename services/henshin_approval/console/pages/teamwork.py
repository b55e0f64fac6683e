"""Takes the forms for a conversation's owner, notes, tags, priority, snooze, merge and mailbox."""

import re
from functools import partial

from starlette.responses import Response

from henshin_approval.cases.drafts import Draft
from henshin_approval.console.navigation import place_of, to_next_waiting, to_queue
from henshin_approval.console.pages.case import case_form, cases_with
from henshin_approval.console.site import Site, Visit
from henshin_approval.conversations.projection import RANKS
from henshin_approval.conversations.times import read_time
from henshin_contracts import Case
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused


def _has_round_after(earlier: Case, case: Case) -> bool:
    return case.summary().round > earlier.summary().round


def add_to(site: Site) -> None:
    actions = site.conversations

    @case_form(site, "owner")
    async def owner(visit: Visit, case: Case) -> Response:
        if visit.text("owner") not in ("", *site.service.playbooks.current.approvers):
            raise Refused("bad_request", "Only an approver can own a case.")
        await actions.assign(case.id, visit.text("owner"), visit.by)
        return visit.to_case(case.id)

    @case_form(site, "note")
    async def note(visit: Visit, case: Case) -> Response:
        me, text, cases = visit.ticket.approver, visit.text("text"), cases_with(visit, case)
        try:
            await actions.note(case.id, text, visit.by)
        except Refused:
            await site.drafts.save(Draft(case=case.id, approver=me, form="note", text=text), cases)
            raise
        await site.drafts.discard(me, "note", cases)
        return visit.to_case(case.id)

    @case_form(site, "tags")
    async def tags(visit: Visit, case: Case) -> Response:
        added = re.split("[,，、]", visit.text("add"))
        await actions.tag(case.id, visit.by, add=added, remove=visit.texts("remove"))
        return visit.to_case(case.id)

    @case_form(site, "priority")
    async def priority(visit: Visit, case: Case) -> Response:
        chosen = next((one for one in RANKS if one == visit.text("priority")), None)
        if chosen is None:
            raise Refused("bad_request", "That is not a priority.")
        await actions.set_priority(case.id, chosen, visit.by)
        return visit.to_case(case.id)

    @case_form(site, "snooze")
    async def snooze(visit: Visit, case: Case) -> Response:
        playbook, now, place = site.service.playbooks.current, utc_now(), place_of(visit, case.id)
        if visit.text("until") == "now":
            await actions.snooze(case.id, None, visit.by)
            return visit.to_case(case.id)
        await actions.snooze(
            case.id, read_time(visit.text("until"), playbook.at(case.mailbox), now), visit.by
        )
        return await to_next_waiting(visit, place, case.id, "snoozed")

    @case_form(site, "merge")
    async def merge(visit: Visit, case: Case) -> Response:
        return visit.to_case((await actions.merge(visit.text("other"), case.id, visit.by)).case)

    @case_form(site, "move")
    async def move(visit: Visit, case: Case) -> Response:
        mailbox = visit.text("mailbox")
        for moved in await actions.move(case.id, mailbox, visit.by):
            if moved.open_round:
                await site.recorder.prepare_anew(moved, visit.by)
                await site.until(moved.id, partial(_has_round_after, moved))
        return visit.to_case(case.id) if visit.sees(mailbox) else to_queue(visit)

    @case_form(site, "show")
    async def bring_into_queue(visit: Visit, case: Case) -> Response:
        await actions.bring_into_queue(case.id, visit.by)
        await site.until(case.id, lambda seen: seen.state not in ("ignored", "working"))
        return visit.to_case(case.id)
