"""Renders an action's templates as the executor would, with values from the playbook's own data."""

from collections.abc import Mapping
from itertools import islice

from henshin_contracts import WRITE_REPLY, Refusal, Snapshot
from henshin_contracts.message import Scalar
from henshin_contracts.playbook import Argument, template_name
from henshin_executor.prepare.rendering import fill_link, render, with_footer
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.arguments import read_argument
from henshin_runtime.sources import Sources

_STAND_INS: dict[str, Scalar] = {"integer": 1, "number": 1.5, "boolean": True}


def _typed(name: str, argument: Argument, written: str) -> Scalar:
    value = read_argument(argument, written)
    if value is None:
        raise Refused("invalid_field", f"{name} does not take the value {written}.")
    return value


async def _values(
    snapshot: Snapshot, name: str, sources: Sources, given: Mapping[str, str], to: str
) -> dict[str, object]:
    playbook = snapshot.playbook
    action = playbook.actions[name]
    values: dict[str, object] = {
        field: _typed(field, argument, given[field])
        for field, argument in action.arguments.items()
        if field in given
    }
    for variable, lookup in action.lookups.items():
        source = playbook.sources[lookup.source]
        key = str(values[lookup.by]) if lookup.by in values else None
        if to:
            rows = await sources.owned_by(source, to, key)
        elif key:
            rows = [row] if (row := await sources.with_key(source, key)) else []
        else:
            rows = list(islice((row for row in await sources.all(source) if "@" in row[source.owner]), 1))
        if not rows:
            raise Refused("not_found", f"{lookup.source} has no row to show. Try another --to or --set.")
        values[variable], to = rows[0], rows[0][source.owner]
        if lookup.by:
            values[lookup.by] = _typed(lookup.by, action.arguments[lookup.by], rows[0][source.key])
    for field, argument in action.arguments.items():
        stand_in = _STAND_INS.get(argument.type, next(iter(argument.choices), f"<{field}>"))
        values.setdefault(field, stand_in if argument.required else None)
    values["mailbox"] = {"name": playbook.mailbox.name, "address": playbook.mailbox.address}
    if name == WRITE_REPLY:
        values["body"] = "<the drafted text>"
    if action.link:
        values["link"] = fill_link(action.link, {"case": "case"} | values)
    if action.promotional:
        values["unsubscribe"] = "<unsubscribe link>"
    return values


async def previews(
    snapshot: Snapshot, name: str, sources: Sources, given: Mapping[str, str], to: str
) -> list[tuple[str, str, str]]:
    """The template's name, subject and text in each language."""
    values = await _values(snapshot, name, sources, given, to)
    shown = []
    for language in snapshot.playbook.languages_of(name):
        template = template_name(name, snapshot.playbook.actions[name].version, language)
        link = values.get("link")
        rendered = link if isinstance(link, Refusal) else render(snapshot, template, values)
        if isinstance(rendered, Refusal):
            raise Refused(rendered.code, rendered.reason)
        subject, text = rendered
        shown.append((template, subject, with_footer(text, str(values.get("unsubscribe", "")), language)))
    return shown
