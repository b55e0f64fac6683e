"""Where messages travel, and who writes and reads each event."""

from typing import Literal, get_args

from pydantic import ValidationError

from henshin_contracts.events import EVENTS, SCHEMA_VERSION, Event

ServiceName = Literal["ingest", "decision-agent", "executor", "approval", "notifier"]
SERVICES: tuple[ServiceName, ...] = get_args(ServiceName)

WRITES: dict[ServiceName, tuple[str, ...]] = {
    "ingest": ("received", "observed", "noted", "replied", "shown", "parked"),
    "decision-agent": ("decided", "parked"),
    "executor": ("received", "prepared", "claimed", "settled", "observed", "parked"),
    "approval": (
        "reviewed",
        "resolved",
        "assigned",
        "observed",
        "notified",
        "parked",
        "retried",
        "erased",
        "noted",
        "tagged",
        "snoozed",
        "reminded",
        "merged",
        "moved",
        "shown",
        "objected",
        "unlearned",
    ),
    "notifier": ("notified", "parked"),
}

# One durable consumer for each, named `<service>-<event>`: nats-server 2.9 allows one filter a consumer.
READS: dict[ServiceName, tuple[str, ...]] = {
    "ingest": (),
    "decision-agent": ("received", "shown", "reviewed", "retried"),
    "executor": ("decided", "prepared", "reviewed", "resolved", "retried"),
    "approval": ("prepared", "settled", "snoozed", "retried"),
    "notifier": ("settled", "observed", "noted", "reminded", "parked", "retried"),
}


class Unreadable(ValueError):
    """A message is not the event that its subject promises. The text holds none of its content."""


def event_subject(prefix: str, event: str, case: str = "*", slot: str | int = "*") -> str:
    return f"{prefix}.{event}.{case}.{slot}"


def request_subject(prefix: str, service: str, request: str) -> str:
    """A request's subject. It has three tokens, so the journal, which takes four, never stores it."""
    return f"{prefix}.{service}.{request}"


def decode(subject: str, data: bytes) -> Event:
    _, name, case, slot = subject.split(".")
    if name not in EVENTS:
        raise Unreadable(f"This release knows no event called {name}.")
    try:
        event = EVENTS[name].model_validate_json(data)
    except ValidationError as error:
        faults = error.errors(include_input=False)
        if any(fault["loc"] == ("schema_version",) for fault in faults):
            raise Unreadable(f"Its schema_version is not {SCHEMA_VERSION}. Upgrade this service.") from None
        named = ", ".join(f"{'.'.join(map(str, f['loc'])) or 'body'}: {f['type']}" for f in faults[:5])
        raise Unreadable(f"It is not a valid {name} event ({named}).") from None
    if (event.case, event.slot) != (case, slot):
        raise Unreadable("Its body names another case or slot than its subject.")
    return event
