"""The one table that folds a case's events into a state."""

from typing import Literal, NamedTuple, get_args

from henshin_contracts.events import (
    Claimed,
    Decided,
    Erased,
    Event,
    Observed,
    Parked,
    Prepared,
    Received,
    Resolved,
    Retried,
    Reviewed,
    Settled,
    Withdrawal,
)
from henshin_contracts.outcomes import Command, Escalation, NoReply, Refusal
from henshin_contracts.triggers import Mail

State = Literal[
    "working",
    "awaiting_approval",
    "escalated",
    "scheduled",
    "delivery_unknown",
    "failed",
    "parked",
    "sent",
    "ignored",
    "closed",
]
STATES: tuple[State, ...] = get_args(State)
WITHDRAWALS: tuple[Withdrawal, ...] = get_args(Withdrawal)
LEFT_OUT = "left_out"
"""The code of a manifest's recipient who unsubscribed, or was suppressed, while it was pending."""

NEEDS_A_PERSON: frozenset[State] = frozenset(
    {"awaiting_approval", "escalated", "delivery_unknown", "failed", "parked"}
)
_ANY = frozenset(STATES)
_BUSY: frozenset[State] = frozenset({"working", "parked"})
_ASKING: frozenset[State] = frozenset({"awaiting_approval", "escalated", "parked"})
_DOUBTFUL: frozenset[State] = frozenset({"delivery_unknown", "failed", "parked"})


class Transition(NamedTuple):
    sources: frozenset[State]
    target: State
    reason: str
    """Formatted with the event as `e`."""


# `prepared`, `claimed` and `settled` leave any state: after a forged verdict or resolution they are
# how the executor brings the case back to a person.
TRANSITIONS: dict[str, Transition] = {
    "received": Transition(_BUSY, "working", "Waiting for a decision."),
    "received.automatic": Transition(_BUSY, "ignored", "Automatic mail ({e.trigger.kind}) is not answered."),
    "decided": Transition(_BUSY, "working", "Preparing the reply."),
    "prepared.proposal": Transition(_ANY, "awaiting_approval", "{e.reason}"),
    "prepared.member": Transition(_BUSY, "working", "Approved as part of case {e.approved_in}. Sending."),
    "prepared.no_reply": Transition(_ANY, "awaiting_approval", "No reply is proposed. {e.outcome.reason}"),
    "prepared.escalation": Transition(_ANY, "escalated", "{e.outcome.reason}"),
    "prepared.refusal": Transition(_ANY, "escalated", "{e.outcome.reason} ({e.outcome.code})"),
    "reviewed.approved": Transition(_ASKING, "working", "Approved by {e.by}. Sending."),
    "reviewed.no_reply": Transition(_ASKING, "closed", "Closed without a reply by {e.by}."),
    "reviewed.edited": Transition(_ASKING, "working", "Preparing the answer of {e.by}."),
    "reviewed.revise": Transition(_ASKING, "working", "{e.by} asked for a revision."),
    "reviewed.denied": Transition(_ASKING, "closed", "Denied by {e.by}. {e.note}"),
    "reviewed.by_hand": Transition(_ASKING, "working", "Denied by {e.by}, to be answered by hand."),
    "reviewed.taken_over": Transition(_ASKING, "closed", "Taken over by {e.by}."),
    "reviewed.expired": Transition(_ASKING, "working", "Nobody approved the reply in time."),
    "reviewed.superseded": Transition(_ASKING, "closed", "{e.note}"),
    "claimed": Transition(_ANY, "working", "Sending."),
    "settled.sent": Transition(_ANY, "sent", "{e.reason}"),
    "settled.deferred": Transition(_ANY, "scheduled", "{e.reason}"),
    "settled.failed": Transition(_ANY, "failed", "{e.reason}"),
    "settled.withheld": Transition(_ANY, "failed", "{e.reason}"),
    "settled.withdrawn": Transition(_ANY, "closed", "{e.reason}"),
    "settled.unknown": Transition(_ANY, "delivery_unknown", "{e.reason}"),
    "resolved.was_sent": Transition(_DOUBTFUL, "sent", "{e.by} confirmed that it was sent."),
    "resolved.send_again": Transition(_DOUBTFUL, "working", "{e.by} asked to send it again."),
    "resolved.abandon": Transition(_DOUBTFUL, "closed", "Abandoned by {e.by}."),
    "observed.late_sent": Transition(
        frozenset({"delivery_unknown"}), "sent", "The mail server accepted it, late."
    ),
    "observed.bounced": Transition(frozenset({"sent"}), "sent", "Sent, but it bounced."),
    "observed.cc_bounced": Transition(frozenset({"sent"}), "sent", "Sent, but a copy on Cc bounced."),
    "parked": Transition(_BUSY | _ASKING | {"scheduled"}, "parked", "{e.consumer} gave up: {e.reason}"),
    "retried.dismissed": Transition(frozenset({"parked"}), "closed", "{e.by} gave up the parked message."),
    "erased": Transition(_ANY, "closed", "Erased."),
}

WITHDRAWAL_REASONS: dict[str, str] = {
    "superseded": "The sender wrote again, and the newer case covers this mail.",
    "answered": "A colleague answered from their own mail client.",
    "cancelled": "A person cancelled the send.",
}


ANSWERED_BEFORE_RESTORE = "It was answered before the restore: the reply is in the sent mailbox."


def withdrawal_reason(withdrawal: Observed) -> str:
    restored = withdrawal.effect == "answered" and withdrawal.detail.get("by") == "restore"
    return ANSWERED_BEFORE_RESTORE if restored else WITHDRAWAL_REASONS[withdrawal.effect]


def about_cc(event: Observed, prepared: Prepared | None) -> bool:
    """Whether a bounce, delay or complaint is about somebody on Cc, and not about the recipient."""
    command = prepared.outcome if prepared else None
    return isinstance(command, Command) and event.detail.get("recipient") in [cc.lower() for cc in command.cc]


def step(event: Event, prepared: Prepared | None) -> str | None:
    """The event's row in the table. `prepared` is the case's latest before it."""
    match event:
        case Received(trigger=Mail(kind=kind)) if kind != "human":
            return "received.automatic"
        # An attempt that a later round overtook matters only if its mail may be out.
        case Claimed() | Settled(result="deferred" | "failed" | "withheld") if (
            prepared and event.round < prepared.round
        ):
            return None
        case Received() | Decided() | Claimed() | Erased() | Parked(blocking=True):
            return event.name
        case Prepared(outcome=Escalation() | Refusal() | NoReply() as outcome):
            return f"prepared.{outcome.type}"
        case Prepared():
            return "prepared.member" if event.approved_in else "prepared.proposal"
        case Reviewed() if prepared is None or prepared.round != event.round:
            return None
        case Reviewed(verdict="approved") if prepared and isinstance(prepared.outcome, NoReply):
            return "reviewed.no_reply"
        case Reviewed(verdict="denied", by_hand=True):
            return "reviewed.by_hand"
        case Reviewed():
            return f"reviewed.{event.verdict}"
        case Settled(result="withheld") if event.code in (*WITHDRAWALS, LEFT_OUT):
            return "settled.withdrawn"
        case Settled():
            return f"settled.{event.result}"
        case Retried(dismissed=True):
            return "retried.dismissed"
        case Resolved():
            return f"resolved.{event.resolution}"
        case Observed(effect="late_result", detail={"result": "sent"}):
            return "observed.late_sent"
        case Observed(effect="bounced") if about_cc(event, prepared):
            return "observed.cc_bounced"
        case Observed(effect="bounced"):
            return "observed.bounced"
    return None


def fold(events: tuple[Event, ...]) -> tuple[State, str]:
    """The state after `events`, in journal order, and its reason in plain words."""
    state: State = "working"
    reason = ""
    prepared = None
    retried = {event.slot for event in events if isinstance(event, Retried) and not event.dismissed}
    for event in events:
        if isinstance(event, Parked) and event.slot in retried:
            continue
        row = step(event, prepared) or ""
        # That the customer did not get the mail matters more than that a copy bounced too.
        if row == "observed.cc_bounced" and reason == TRANSITIONS["observed.bounced"].reason:
            continue
        transition = TRANSITIONS.get(row)
        if transition and state in transition.sources:
            state, reason = transition.target, transition.reason.format(e=event).strip()
        if isinstance(event, Prepared):
            prepared = event
    return state, reason
