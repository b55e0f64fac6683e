"""Says in words why each of several cases sent mail."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from henshin_contracts.requests import Trace

Fields = dict[str, Any]


def origin(received: Fields) -> str:
    trigger = received["trigger"]
    if follow_up := received.get("follow_up"):
        return f"{follow_up['by']}, as a follow-up to case {follow_up['parent']}"
    if trigger["type"] == "member":
        return f"the send to several people that was approved in case {trigger['parent']}"
    if trigger["type"] == "mail":
        return (
            f'a mail from {trigger["from_address"]}, "{trigger["subject"]}" {trigger["message_id"]}'.strip()
        )
    event = f", event {trigger['event_id']}" if trigger["event_id"] else ""
    fields = ", ".join(f"{name} {value}" for name, value in trigger["fields"].items())
    return f"the trigger {trigger['name']}{event}" + (f" ({fields})" if fields else "")


def effect(observed: Fields) -> str:
    detail = observed["detail"]
    notes = [detail.get("name"), detail.get("expired") and "the link had expired"]
    notes.append(detail.get("scanner") and f"maybe a link scanner: {detail.get('sign')}")
    said = "; ".join(filter(None, notes))
    return f"{observed['effect']} ({said})" if said else str(observed["effect"])


def _step(event: Fields, command: Fields) -> str | None:
    match event:
        case {"event": "received"}:
            return f"Started by {origin(event)}."
        case {"event": "reviewed", "verdict": "approved"}:
            return f"Approved by {event['by']}."
        case {"event": "settled", "result": "sent"} if "to" in command:
            return f"Sent to {command['to']}."
        case {"event": "settled", "result": "unknown"}:
            return "Delivery was not confirmed. The mail may have arrived."
        case {"event": "resolved", "resolution": "send_again"}:
            return f"{event['by']} asked to send it again."
        case {"event": "resolved", "resolution": "was_sent"}:
            return f"{event['by']} confirmed that it was sent."
        case {"event": "observed"}:
            return f"Effect: {effect(event)}."
    return None


def overview(traces: Sequence["Trace"]) -> Iterator[str]:
    yield f"{len(traces)} cases match. Mail went out in {sum(one.state == 'sent' for one in traces)}."
    first: dict[str, str] = {}
    for found in traces:
        command: Fields = found.command or {}
        events: Sequence[Fields] = found.events
        about = command.get("subject") if found.state == "sent" else None
        yield f"\nCase {found.case} is {found.state}: {about or found.reason}"
        for event in events:
            if step := _step(event, command):
                yield f"  {event['at'][:19].replace('T', ' ')} UTC  {step}"
        if found.state == "sent" and "to" in command and command["automatic"]:
            same = repr((command["to"], command["action"], sorted(command["arguments"].items())))
            if (earlier := first.setdefault(same, found.case)) != found.case:
                webhook = events[0].get("trigger", {}).get("fields")
                advice = " `once_per` on the trigger would make them one case." if webhook else ""
                yield f"  The same action and arguments as case {earlier}.{advice}"
    yield "\n`henshin trace CASE` shows one case's events and proofs."
