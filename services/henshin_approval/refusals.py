"""Tells a person who acts second what happened first, in the console and in Slack."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from henshin_approval import labels
from henshin_contracts import (
    Case,
    Event,
    Objected,
    Observed,
    Playbook,
    Resolved,
    Retried,
    Reviewed,
    Shown,
)
from henshin_contracts.transitions import WITHDRAWALS, withdrawal_reason
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import Translator

# The rules word these for the command line, with digests and the names of states.
_OVERTAKEN = (
    "already_decided",
    "stale",
    "no_proposal",
    "nothing_to_decide",
    "nothing_to_resolve",
    "nothing_to_cancel",
    "nothing_parked",
    "not_ignored",
    "not_ended",
)


class Act(NamedTuple):
    at: datetime
    words: str


def last_act(cases: Iterable[Case], _: Translator, playbook: Playbook) -> Act | None:
    """Finds who last decided what about any of the cases."""
    acts = (Act(event.at, _words(case, event, _, playbook)) for case in cases for event in case.events)
    return max((act for act in acts if act.words), default=None)


def _words(case: Case, event: Event, _: Translator, playbook: Playbook) -> str:
    """The event as a sentence, or nothing where it decides nothing."""

    def by(what: str, who: str) -> str:
        return _("{what} by {who}.", what=labels.verdicts(_)[what], who=labels.person(who, _, playbook))

    match event:
        case Reviewed(verdict="expired"):
            return labels.codes(_)["expired"]
        case Reviewed() if event.by != "system":
            return by(labels.verdict_kind(case, event), event.by)
        case Resolved():
            return by(event.resolution, event.by)
        case Retried():
            return by("given_up" if event.dismissed else "retried", event.by)
        case Shown():
            return by("shown", event.by)
        case Objected():
            return by("objected", event.by)
        case Observed(effect="cancelled", detail={"by": str(who)}):
            return by("cancelled", who)
        case Observed() if event.effect in WITHDRAWALS:
            return labels.explain("", withdrawal_reason(event), _.language)
    return ""


def explain_refusal(refused: Refused, case: Case | None, _: Translator, playbook: Playbook) -> str:
    if case is None or refused.code not in _OVERTAKEN:
        return labels.explain(refused.code, refused.reason, _.language, playbook)
    act = last_act([case], _, playbook)
    sentences = (
        _("Nothing was done, because this has changed since you opened it."),
        act.words if act else "",
        _("Its state is now: {state}.", state=labels.states(_)[case.state]),
    )
    return " ".join(filter(None, sentences))
