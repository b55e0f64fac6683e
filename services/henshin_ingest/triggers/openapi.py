"""The OpenAPI description of the current playbook's triggers."""

from random import Random
from typing import Any

from rstr.xeger import Xeger

from henshin_contracts import Playbook
from henshin_contracts.playbook import Argument, Trigger
from henshin_contracts.playbook.values import NAME_PATTERN
from henshin_ingest.triggers.payload import alternatives

Json = dict[str, Any]

_EXAMPLES = {"string": "text", "integer": 1, "number": 1.5, "boolean": True}
_ANSWERS = {
    200: "The trigger's condition does not hold. No case is opened.",
    202: "Stored. For a repeat, new is false.",
    401: "The secret or signature is missing or wrong.",
    404: "There is no such trigger or case.",
    409: "The id was used before, with other fields.",
    413: "The body is larger than 1 MB.",
    422: "The body, a field or the event id is not valid. field names it.",
    503: "The bus is down. Send the same request again later.",
}
_TEXT = {"type": "string"}
_COMPONENTS = {
    "securitySchemes": {
        "bearer": {"type": "http", "scheme": "bearer", "description": "The value of HENSHIN_WEBHOOK_SECRET."},
        "signature": {
            "type": "apiKey",
            "in": "header",
            "name": "webhook-signature",
            "description": "Standard Webhooks with that secret, beside webhook-id and webhook-timestamp.",
        },
    },
    "schemas": {
        "Accepted": {
            "type": "object",
            "properties": {"case": {"type": ["string", "null"]}, "new": {"type": "boolean"}, "reason": _TEXT},
            "required": ["case", "new"],
        },
        "Refusal": {
            "type": "object",
            "properties": {"code": _TEXT, "reason": _TEXT, "field": _TEXT},
            "required": ["code", "reason"],
        },
    },
}


def describe(playbook: Playbook, url: str) -> Json:
    paths = {
        f"/v1/events/{name}": {"post": _event(name, trigger, playbook)}
        for name, trigger in playbook.triggers.items()
        if not trigger.cron
    }
    schema = {
        "type": "object",
        "properties": {"name": _TEXT | {"pattern": NAME_PATTERN}, "reference": _TEXT},
        "required": ["name"],
    }
    paths["/v1/cases/{case}/effects"] = {
        "post": {
            "operationId": "reportEffect",
            "summary": "Report what a mail led to, such as a paid order.",
            "description": "The case is in the event's answer, and in henshin_case after a click.",
            "parameters": [{"name": "case", "in": "path", "required": True, "schema": _TEXT}],
            **_exchange(schema, {"name": "order_paid"}, without=(200, 409)),
        }
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Henshin events", "version": "1"},
        "servers": [{"url": url}],
        "security": [{"bearer": []}, {"signature": []}],
        "paths": paths,
        "components": _COMPONENTS,
    }


def _event(name: str, trigger: Trigger, playbook: Playbook) -> Json:
    conditional = bool(trigger.when or trigger.unless)
    schema: Json = {"type": "object"}
    example: Json = {}
    for field_name, field in trigger.fields.items():
        path = field.path or field_name
        # An event that fails the condition needs no field.
        taken = (playbook.actions[action].arguments.get(field_name) for action in trigger.actions)
        limits, value = _limits(next(filter(None, taken), None), _EXAMPLES[field.type])
        _declare(schema, path, field.type, required=field.required and not conditional).update(limits)
        _place(example, path, value)
    if trigger.customers:
        _declare(schema, trigger.customers, "array", required=not conditional)
        _place(example, trigger.customers, ["text"])
    for path in trigger.event_id:
        if path not in (field.path or one for one, field in trigger.fields.items()):
            _place(example, path, "text")
    for path, values in trigger.when.items():
        _place(example, path, values[0])
    notes = [f"Leads to {' or '.join(trigger.actions)}."]
    notes += [f"Only when {path} is {alternatives(values)}." for path, values in trigger.when.items()]
    notes += [f"Not when {path} is {alternatives(values)}." for path, values in trigger.unless.items()]
    notes += [f"Once per {' and '.join(trigger.once_per)}."] if trigger.once_per else []
    key = {
        "name": "Idempotency-Key",
        "in": "header",
        "description": "The event's id. A signed request has it in webhook-id.",
        "required": not trigger.once_per,
        "schema": _TEXT,
    }
    return {
        "operationId": name,
        "summary": trigger.description or name,
        "description": " ".join(notes),
        "parameters": [] if trigger.event_id else [key],
        **_exchange(schema, example, without=() if conditional else (200,)),
    }


def _limits(argument: Argument | None, usual: object) -> tuple[Json, object]:
    """What the action asks of a field, and a value that meets it."""
    if argument and argument.choices:
        return {"enum": list(argument.choices)}, argument.choices[0]
    if argument and argument.pattern and argument.type == "string":
        # Seeded, so that the page stays the same.
        made = (Xeger(Random(seed)).xeger(argument.pattern) for seed in range(20))
        return {"pattern": f"^(?:{argument.pattern})$"}, min(
            made, key=lambda one: (not one.isprintable(), len(one) < 4, len(one))
        )
    return {}, usual


def _declare(schema: Json, path: str, kind: str, *, required: bool) -> Json:
    """Returns the field's own schema."""
    for step in path.split("."):
        if step.isdecimal():
            # It may be a list or an object, so nothing is claimed about it.
            return {}
        if required and step not in schema.setdefault("required", []):
            schema["required"].append(step)
        schema = schema.setdefault("properties", {}).setdefault(step, {})
    schema["type"] = kind
    return schema


def _place(example: Json, path: str, value: object) -> None:
    *parents, last = path.split(".")
    for step in parents:
        if not isinstance(example.get(step), dict):
            example[step] = {}
        example = example[step]
    example[last] = value


def _exchange(schema: Json, example: Json, *, without: tuple[int, ...]) -> Json:
    def answer(status: int) -> Json:
        reference = {"$ref": f"#/components/schemas/{'Accepted' if status < 300 else 'Refusal'}"}
        shown = {"example": {"case": "3f9c2a7be41d8c605a1e", "new": True}} if status == 202 else {}
        return {
            "description": _ANSWERS[status],
            "content": {"application/json": {"schema": reference, **shown}},
        }

    content = {"application/json": {"schema": schema, "example": example}}
    return {
        "requestBody": {"required": True, "content": content},
        "responses": {str(status): answer(status) for status in _ANSWERS if status not in without},
    }
