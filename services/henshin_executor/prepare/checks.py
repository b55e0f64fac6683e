"""What a decision must satisfy before anything is rendered. Each rule has a named refusal."""

from datetime import datetime

from henshin_contracts import Choice, Decided, Mail, Playbook, Received, Refusal, Scope, Signal
from henshin_contracts.playbook import Action
from henshin_executor.send.holds import check_window


def check_decision(decided: Decided, received: Received, current: Playbook, now: datetime) -> Refusal | None:
    """Says why a decision is refused, if it is.

    Permissions come from the current playbook, whichever one the case was decided under.
    """
    return (
        check_permission(decided.choice.action, decided.scope, received, current)
        or (None if received.follow_up and received.follow_up.action else check_menu(decided, current))
        or check_trace(decided, received)
        or check_window(decided.window, now)
        or check_key(decided, received)
    )


def check_permission(name: str, scope: Scope, received: Received, current: Playbook) -> Refusal | None:
    trigger = received.trigger
    action = current.at(received.mailbox).actions.get(name)
    if action is None:
        return Refusal(code="action_not_permitted", reason=f"The playbook has no action called {name}.")
    if isinstance(trigger, Signal):
        declared = current.triggers.get(trigger.name)
        if declared is None or name not in declared.actions:
            return Refusal(
                code="action_not_permitted", reason=f"The trigger {trigger.name} may not use {name}."
            )
    if scope.kind not in action.scopes or isinstance(trigger, Mail) != (scope.kind == "sender"):
        return Refusal(
            code="scope_not_permitted", reason=f"{name} may not be sent to the scope {scope.kind} here."
        )
    return check_sender(trigger) if isinstance(trigger, Mail) else None


def check_menu(decided: Decided, current: Playbook) -> Refusal | None:
    """Refuses an action that no decider may choose.

    A meeting's reply comes only from a person's click, since a decider would invent its date.
    """
    if decided.scope.kind == "sender" and decided.choice.action not in current.menu:
        return Refusal(code="action_not_permitted", reason=f"No decider may choose {decided.choice.action}.")
    return None


def check_sender(mail: Mail) -> Refusal | None:
    if mail.kind != "human":
        return Refusal(code="automatic_mail", reason="Automatic mail is never answered.")
    if not mail.reply_to:
        return Refusal(code="empty_scope", reason="The mail has no address that an answer could go to.")
    return None


def check_fields(choice: Choice, action: Action) -> Refusal | None:
    for name, argument in action.arguments.items():
        if argument.required and name not in choice.arguments:
            return Refusal(code="missing_field", reason=f"{choice.action} needs {name}, and none was found.")
    for name, value in choice.arguments.items():
        if name not in action.arguments or not action.arguments[name].accepts(value):
            return Refusal(
                code="invalid_field", reason=f"{choice.action} does not take this value for {name}."
            )
    return None


def check_trace(decided: Decided, received: Received) -> Refusal | None:
    if decided.trace != received.trace_id:
        return Refusal(code="trace_id_mismatch", reason="The decision does not carry its case's trace id.")
    return None


def check_key(decided: Decided, received: Received) -> Refusal | None:
    if decided.idempotency_key != received.decision_key(decided.round):
        return Refusal(
            code="idempotency_key_mismatch", reason="The decision's idempotency key is not its case's."
        )
    return None
