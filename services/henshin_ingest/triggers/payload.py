"""Reduces a request's body to what its trigger declares."""

import json
import math
import re
from collections.abc import Mapping
from itertools import accumulate

from henshin_contracts.message import Scalar
from henshin_contracts.playbook import Trigger, TriggerField
from henshin_runtime.errors import Refused

DEEPEST = 64
LONGEST_VALUE = 2000
LONGEST_ID = 255
MOST_CUSTOMERS = 1000
LONGEST_CUSTOMER_ID = 100

_ALL_BUT_BRACKETS = re.compile(r'(?:"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++)++', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_WANTED = {
    "string": f"text of at most {LONGEST_VALUE} characters",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}


class BadField(Refused):
    """Refuses one field of a request. The reason never repeats the value."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__("invalid", reason)
        self.field = field


def parse(body: bytes) -> dict[str, object]:
    try:
        text = body.decode("utf-8-sig")
        depths = accumulate(1 if mark in "[{" else -1 for mark in _ALL_BUT_BRACKETS.sub("", text))
        if any(depth > DEEPEST for depth in depths):
            raise BadField("body", f"The body is nested more than {DEEPEST} levels deep.")
        document = json.loads(text)
    except ValueError:
        raise BadField("body", "The body is not JSON in UTF-8.") from None
    if not isinstance(document, dict):
        raise BadField("body", "The body must be one JSON object. Send one event a request.")
    return document


def at(document: object, path: str) -> object:
    """The value at a dotted path, or None. A number picks from a list."""
    for step in path.split("."):
        if isinstance(document, list) and step.isdecimal() and int(step) < len(document):
            document = document[int(step)]
        elif isinstance(document, dict):
            document = document.get(step)
        else:
            return None
    return document


def alternatives(values: tuple[Scalar, ...]) -> str:
    return " or ".join(json.dumps(value, ensure_ascii=False) for value in values)


def unmet(trigger: Trigger, document: object) -> str | None:
    """Why the trigger's condition does not hold."""

    def holds(path: str, values: tuple[Scalar, ...]) -> bool:
        found = at(document, path)
        return any(found == one and isinstance(found, bool) == isinstance(one, bool) for one in values)

    for path, values in trigger.when.items():
        if not holds(path, values):
            return f"{path} is not {alternatives(values)}."
    for path, values in trigger.unless.items():
        if holds(path, values):
            return f"{path} has a value that `unless` rules out."
    return None


def pick(fields: Mapping[str, TriggerField], document: object) -> dict[str, Scalar]:
    picked = {}
    for name, field in fields.items():
        value = at(document, field.path or name)
        where = f"{name} (at {field.path})" if field.path else name
        if isinstance(value, str):
            value = value.strip() or None
        if value is None:
            if field.required:
                raise BadField(name, f"{where} is missing.")
        elif (typed := _typed(value, field.type)) is None:
            raise BadField(name, f"{where} must be {_WANTED[field.type]}.")
        else:
            picked[name] = typed
    return picked


def customer_ids(trigger: Trigger, document: object) -> tuple[str, ...]:
    """The listed customer ids, sorted and distinct: the same people in another order are the same event."""
    if not (path := trigger.customers):
        return ()
    listed = at(document, path)
    if not isinstance(listed, list) or not listed:
        raise BadField(path, f"{path} must be a list of one or more customer ids.")
    if len(listed) > MOST_CUSTOMERS:
        raise BadField(path, f"{path} has more than {MOST_CUSTOMERS:,} ids. Split it, or use a segment.")
    ids = [str(_typed(one, "string") or "").strip() for one in listed]
    for index, one in enumerate(ids):
        if not 0 < len(one) <= LONGEST_CUSTOMER_ID:
            wanted = f"a whole number or text of at most {LONGEST_CUSTOMER_ID} characters"
            raise BadField(path, f"{path}.{index} must be {wanted}.")
    return tuple(sorted(set(ids)))


def _typed(value: object, wanted: str) -> Scalar | None:
    """One value has one form, so that 7, 7.0 and "7" cannot get past `once_per` as three."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    match wanted, value:
        case "boolean", bool(flag):
            return flag
        case _, bool():
            return None
        case "string", int(whole) if abs(whole) < 10**30:
            return str(whole)
        case "string", str(text) if len(text) <= LONGEST_VALUE and not _SURROGATE.search(text):
            return text
        case "integer" | "number", int(whole) if abs(whole) < 10**30:
            return whole
        case "number", float(number) if math.isfinite(number):
            return number
    return None


def event_id(trigger: Trigger, document: object, header: str) -> str:
    """The event's id. Empty where `once_per` alone tells events apart.

    The playbook's paths outrank the header: Debezium makes up a new `webhook-id` when it sends again.
    """
    parts = pick(dict.fromkeys(trigger.event_id, TriggerField()), document)
    if parts:
        return json.dumps(list(parts.values()), ensure_ascii=False)
    if len(header) > LONGEST_ID:
        raise BadField("Idempotency-Key", f"The event id is longer than {LONGEST_ID} characters.")
    if not header and not trigger.once_per:
        raise BadField(
            "Idempotency-Key",
            "The event has no id. Set the header Idempotency-Key or webhook-id, or give the trigger "
            "`event_id` or `once_per` in the playbook.",
        )
    return header
