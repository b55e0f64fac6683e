"""Writes the JSON Schema and AsyncAPI files in contracts/schemas: `make schemas`."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import models_json_schema

from deploy.declarations import declarations
from henshin_contracts import Playbook, chat, exports, lessons, playbook_edits, previews, requests
from henshin_contracts.events import EVENTS, SCHEMA_VERSION
from henshin_contracts.subjects import event_subject, request_subject

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
REQUESTS: list[Any] = [
    kind
    for module in (requests, chat, exports, previews, lessons, playbook_edits)
    for kind in vars(module).values()
    if isinstance(kind, type) and hasattr(kind, "reply")
]


def asyncapi() -> dict[str, Any]:
    models = dict.fromkeys([*EVENTS.values(), *REQUESTS, *(kind.reply for kind in REQUESTS)])
    references, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )

    def channel(address: str | None, model: Any) -> dict[str, Any]:
        return {"address": address, "messages": {"body": {"payload": references[model, "validation"]}}}

    def link(name: str) -> dict[str, Any]:
        return {"channel": {"$ref": f"#/channels/{name}"}}

    channels: dict[str, Any] = {
        name: channel(event_subject("henshin", name, "{case}", "{slot}"), kind)
        | {"description": kind.__doc__, "parameters": {"case": {}, "slot": {}}}
        for name, kind in EVENTS.items()
    }
    for kind in REQUESTS:
        name = f"{kind.service}-{kind.name}"
        channels[name] = channel(request_subject("henshin", kind.service, kind.name), kind)
        channels[f"{name}-reply"] = channel(None, kind.reply)
    # FastStream's own document has a channel for each subscriber. Here a subject has one, as released.
    named = {one["address"]: name for name, one in channels.items()}
    operations: dict[str, Any] = {}
    for declared in declarations().values():
        for action, endpoints in (("send", declared.publishers), ("receive", declared.subscribers)):
            for endpoint in endpoints:
                name = named[endpoint.subject]
                reply = {"reply": link(f"{name}-reply")} if f"{name}-reply" in channels else {}
                operations[endpoint.title] = {"action": action, **link(name), **reply}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Henshin", "version": str(SCHEMA_VERSION)},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"schemas": schemas["$defs"]},
    }


def documents() -> dict[str, str]:
    schemas = {name: DIALECT | model.model_json_schema() for name, model in EVENTS.items()}
    schemas |= {"playbook": DIALECT | Playbook.model_json_schema(), "asyncapi": asyncapi()}
    return {f"{name}.json": json.dumps(schema, indent=1) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for file, text in documents().items():
        (Path(__file__).parents[2] / "contracts/schemas" / file).write_text(text)
