"""Gathers what the page of a conversation shows around the reply: its entries and its customer."""

from datetime import datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from henshin_approval.cases.listing import tags_in_use
from henshin_approval.console.formatter import Formatter
from henshin_approval.console.site import Visit
from henshin_approval.conversations.entries import entries_of
from henshin_approval.conversations.rows import Conversation, cases_in, conversations_with
from henshin_approval.conversations.times import after_business_days
from henshin_contracts import Case, Observed, Playbook, Prepared
from henshin_contracts.requests import ConversationEntry
from henshin_contracts.transitions import NEEDS_A_PERSON, about_cc
from henshin_runtime.clock import utc_now
from henshin_runtime.playbook.hours import next_open


def is_open(case: Case) -> bool:
    """A person can still decide, resolve or cancel something in it."""
    return case.state in (*NEEDS_A_PERSON, "scheduled") and not (case.withdrawal and case.open_round)


class Bounce(NamedTuple):
    address: str
    cc: bool


def bounces(case: Case) -> list[Bounce]:
    found = (
        Bounce(str(seen.detail.get("recipient", "")), about_cc(seen, case.latest(Prepared)))
        for seen in case.all(Observed)
        if seen.effect == "bounced"
    )
    return list(dict.fromkeys(found))


def snooze_choices(playbook: Playbook, _: Formatter) -> list[tuple[str, datetime]]:
    now, zone = utc_now(), playbook.mailbox.timezone
    today = now.astimezone(ZoneInfo(zone)).date()

    def opening(days: int) -> datetime:
        day = datetime.combine(today + timedelta(days), time(0 if playbook.hours else 9), ZoneInfo(zone))
        return next_open(playbook.hours, zone, day)

    return [
        (_("In 3 hours"), now + timedelta(hours=3)),
        (_("Next business day"), opening(1)),
        (_("In 3 business days"), after_business_days(playbook, now, 3)),
        (_("Next week"), opening(7 - today.weekday())),
    ]


def told(entry: ConversationEntry, _: Formatter) -> str:
    """An entry that is no message, in one line."""
    who, text = _.person(entry.by), entry.text
    until = (
        _.short_time(datetime.fromisoformat(text)) if text and entry.kind in ("snoozed", "bring_back") else ""
    )
    match entry.kind:
        case "assigned" if text and _.person(text) == who:
            return _("{who} became the owner", who=who)
        case "assigned" if text:
            return _("{who} assigned it to {owner}", who=who, owner=_.person(text))
        case "assigned":
            return _("{who} removed the owner", who=who)
        case "tagged":
            return _("{who} tagged it {tags}", who=who, tags=text)
        case "untagged":
            return _("{who} removed the tag {tags}", who=who, tags=text)
        case "priority":
            return _("{who} set the priority to {priority}", who=who, priority=_.priorities().get(text, text))
        case "snoozed" if until:
            return _("{who} snoozed it until {time}", who=who, time=until)
        case "bring_back" if until:
            return _("Comes back on {time} unless the customer writes", time=until)
        case "snoozed" | "bring_back":
            return _("{who} ended the snooze", who=who)
        case "reminder":
            causes = {"snooze": _("The snooze has ended"), "unanswered": _("The customer has not answered")}
            return causes.get(text, _("The proposal was about to expire"))
        case "reaction":
            return _("{who} reacted {emoji}", who=entry.by, emoji=text)
        case "recall":
            return _("{who} asked to recall “{subject}”", who=entry.by, subject=text)
        case "moved":
            return _("{who} moved it to {mailbox}", who=who, mailbox=_.mailbox(text))
        case "objected":
            return f"{_('{who} marked the reply as wrong.', who=who)} {text}"
        case "merged":
            return _("{who} merged another conversation into this one", who=who)
    return _.reason("", text)


def thread_of(visit: Visit, conversation: Conversation | None, shown: Case) -> dict[str, object]:
    """An erased case has no conversation."""
    view, playbook = visit.site.view, visit.site.service.playbooks.current
    cases = cases_in(view, conversation.id) if conversation else [shown]
    entries = [entry for entry in entries_of(cases) if entry.kind != "proposal"]
    related = conversations_with(view.db, conversation.address, 11) if conversation else []
    mails = [case.mail for case in cases if case.mail]
    return {
        "conversation": conversation,
        "cases": {case.id: case for case in cases},
        "entries": entries,
        "told": told,
        "bounces": bounces,
        "also_open": [case for case in cases if case.id != shown.id and is_open(case)],
        "others": [
            other
            for other in related
            if conversation and other.id != conversation.id and visit.sees(other.mailbox)
        ],
        "name": next(
            (one.from_name for one in reversed(mails) if one.from_address.lower() == one.reply_to), ""
        ),
        "due": conversation.due(playbook) if conversation else None,
        "now": utc_now(),
        "priorities": visit.formatter.priorities(),
        "known_tags": tags_in_use(view.db, visit.mailboxes),
        "snoozes": snooze_choices(playbook.at(shown.mailbox), visit.formatter),
    }
