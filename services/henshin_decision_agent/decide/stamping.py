"""What code adds to a choice: template version, recipient scope, time window and keys."""

from datetime import timedelta

from henshin_contracts import (
    Choice,
    Decided,
    Deliberation,
    Playbook,
    Received,
    Scope,
    Signal,
    Snapshot,
    Window,
)
from henshin_contracts.playbook import VALID_DAYS
from henshin_runtime.telemetry.tracing import EventEnvelope


def decided_event(
    choice: Choice,
    deliberation: Deliberation,
    received: Received,
    round: int,
    snapshot: Snapshot,
    envelope: EventEnvelope,
) -> Decided:
    action = snapshot.playbook.actions.get(choice.action)
    validity = timedelta(days=action.valid_days if action else VALID_DAYS)
    return Decided(
        **envelope,
        round=round,
        choice=choice,
        deliberation=deliberation,
        playbook=snapshot.digest,
        template_version=action.version if action else None,
        scope=scope_of(received, snapshot.playbook),
        window=Window(not_before=envelope["at"], not_after=envelope["at"] + validity),
        idempotency_key=received.decision_key(round),
        trace=received.trace_id,
    )


def scope_of(received: Received, playbook: Playbook) -> Scope:
    signal = received.trigger
    if not isinstance(signal, Signal):
        return Scope(kind="sender")
    if signal.customer_ids:
        return Scope(kind="customers", customer_ids=signal.customer_ids)
    trigger = playbook.triggers.get(signal.name)
    if trigger and trigger.segment:
        return Scope(kind="segment", segment=trigger.segment)
    customer = signal.fields.get(trigger.customer) if trigger and trigger.customer else None
    return Scope(kind="customers", customer_ids=() if customer is None else (str(customer),))
