"""Leads a person back to the list from which they came, or on to a conversation's neighbour in it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from starlette.responses import Response

from henshin_approval.cases import listing
from henshin_approval.cases.listing import Listing, Viewer
from henshin_approval.console.site import Visit
from henshin_approval.conversations.projection import conversation_of
from henshin_approval.conversations.rows import with_conversation
from henshin_approval.labels import verdicts
from henshin_contracts import CaseSummary
from henshin_runtime.clock import utc_now
from henshin_runtime.playbook.reply_target import overdue_before


class Done(NamedTuple):
    """What the person did just before they came to this page."""

    key: str
    what: str
    case: CaseSummary


def last_done(visit: Visit) -> Done | None:
    _, query, view = visit.formatter, visit.request.query_params, visit.site.view
    case = view.case(query.get("case", ""))
    what = (verdicts(_) | {"snoozed": _("Snoozed"), "no_reply": _("Closed")}).get(query.get("done", ""))
    if not (case and what and visit.sees(case.mailbox)):
        return None
    return Done(query["done"], what, with_conversation(view.db, case.summary()))


def viewer(visit: Visit) -> Viewer:
    now, playbook = utc_now(), visit.site.service.playbooks.current
    own = tuple(
        (name, overdue_before(playbook.at(name), now))
        for name, one in playbook.mailboxes.items()
        if one.hours
    )
    return Viewer(visit.ticket.approver, now.timestamp(), overdue_before(playbook, now), own, visit.mailboxes)


def place_of(visit: Visit, case: str) -> Listing:
    """Take it before a change, which can move the conversation or take it off the list."""
    db = visit.site.view.db
    return listing.beyond(db, Listing.read(visit.given("list")), conversation_of(db, case) or "")


def to_queue(visit: Visit, **query: object) -> Response:
    return visit.redirect("/", **Listing.read(visit.given("list")).query(), **query)


async def to_neighbour(visit: Visit, case: str, *, backwards: bool) -> Response:
    place, who = place_of(visit, case), viewer(visit)
    found = await visit.site.view.read(lambda db: listing.rows(db, place, who, limit=1, backwards=backwards))
    return visit.to_case(found[0].case.id) if found else to_queue(visit)


async def to_next_waiting(visit: Visit, place: Listing, case: str, done: str) -> Response:
    """The list's next conversation that needs a person, else its first, else the list itself."""
    view, who = visit.site.view, viewer(visit)
    for start in (place, replace(place, after="")):
        found = await view.read(
            partial(listing.rows, listing=start, viewer=who, limit=2, needing_a_person=True)
        )
        if following := next((row.case.id for row in found if row.case.id != case), None):
            return visit.to_case(following, done=done, case=case)
    return to_queue(visit, done=done, case=case)
