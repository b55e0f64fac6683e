"""Words a case's events for its timeline."""

from datetime import datetime
from typing import NamedTuple

from henshin_approval.console.formatter import Formatter
from henshin_contracts import (
    ESCALATE,
    Assigned,
    Case,
    Command,
    Decided,
    Erased,
    Escalation,
    Event,
    Mail,
    Manifest,
    NoReply,
    Observed,
    Parked,
    Prepared,
    Received,
    Refusal,
    Resolved,
    Retried,
    Reviewed,
    Settled,
    Signal,
)
from henshin_contracts.transitions import WITHDRAWAL_REASONS, withdrawal_reason


class Moment(NamedTuple):
    at: datetime
    text: str
    detail: str


def timeline(case: Case, formatter: Formatter) -> list[Moment]:
    """A line that repeats, such as each look at the stop switch, stands once."""
    moments: list[Moment] = []
    for event in case.events:
        told = _told(event, formatter)
        if told and not (moments and moments[-1][1:] == told):
            moments.append(Moment(event.at, *told))
    return moments


def _told(event: Event, _: Formatter) -> tuple[str, str] | None:
    match event:
        case Received() if event.follow_up:
            return _("{who} started a follow-up", who=_.person(event.follow_up.by)), ""
        case Received(trigger=Mail() as mail):
            return _("Mail arrived"), mail.from_address
        case Received(trigger=Signal() as signal):
            return _("The trigger {name} fired", name=signal.name), ""
        case Received():
            return _("Started as part of a send to several people"), ""
        case Decided() if event.choice.action != ESCALATE:
            chose = _("Henshin chose {action}", action=event.choice.action)
            return chose, _.reason("", event.choice.reason)
        case Prepared(outcome=Command() as command):
            return _("A mail to {to} was prepared", to=command.to), command.template
        case Prepared(outcome=Manifest() as manifest):
            return _.plural(
                "Mail to {n:,} person was prepared", "Mail to {n:,} people was prepared", manifest.count
            ), ""
        case Prepared(outcome=NoReply()):
            return _("No reply is proposed"), ""
        case Prepared(outcome=Escalation() | Refusal() as outcome):
            return _("Handed to a person"), _.reason(outcome.code, outcome.reason)
        case Reviewed(by="system"):
            return _.verdict(event.verdict), event.note
        case Reviewed():
            return _("{what} by {who}", what=_.verdict(event.verdict), who=_.person(event.by)), event.note
        case Resolved():
            return _("{what} by {who}", what=_.verdict(event.resolution), who=_.person(event.by)), ""
        case Settled():
            states = {"sent": "sent", "deferred": "scheduled", "unknown": "delivery_unknown"}
            return _.state(
                states.get(event.result, "closed" if event.code in WITHDRAWAL_REASONS else "failed")
            ), _.reason(event.code, event.reason)
        case Observed(effect="cancelled", detail={"by": str(by)}):
            return _("{what} by {who}", what=_.verdict("cancelled"), who=_.person(by)), ""
        case Observed(effect="clicked"):
            return effect(event, _), ""
        case Observed(effect="confirmed"):
            return effect(event, _), ", ".join(f"{name}: {value}" for name, value in event.detail.items())
        case Observed():
            return effect(event, _), str(event.detail.get("status", ""))
        case Assigned(owner=""):
            return _("{who} removed the owner", who=_.person(event.by)), ""
        case Assigned():
            return _("{who} owns the case", who=_.person(event.owner)), ""
        case Parked():
            return _("{who} could not go on", who=event.consumer), event.reason
        case Retried(dismissed=True):
            return _("{who} gave up the stuck step", who=_.person(event.by)), event.consumer
        case Retried():
            return _("{who} asked for another try", who=_.person(event.by)), event.consumer
        case Erased():
            return _("The case's content was erased"), ""
    return None


def effect(event: Observed, _: Formatter) -> str:
    if event.effect in WITHDRAWAL_REASONS:
        return _.reason(event.effect, withdrawal_reason(event))
    if event.effect == "clicked" and event.detail.get("scanner"):
        return _("The link was opened, perhaps by a link scanner")
    if event.effect == "bounced" and event.detail.get("recipient"):
        return _("The mail to {address} bounced", address=event.detail["recipient"])
    return _.effect(event.effect)
