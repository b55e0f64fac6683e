"""What an action's templates must agree on with the action, in a folder or in the console."""

from collections.abc import Mapping

from henshin_contracts import WRITE_REPLY
from henshin_contracts.playbook import Action
from henshin_executor.prepare.templates import Variables, template_faults
from henshin_runtime.sources.csv_tables import Table


def variables_of(name: str, action: Action, tables: Mapping[str, Table]) -> Variables:
    """`tables` has the sources whose columns are known."""
    variables: dict[str, tuple[str, ...] | None] = dict.fromkeys(action.arguments)
    for variable, lookup in action.lookups.items():
        table = tables.get(lookup.source)
        variables[variable] = table.columns if table else None
    offered = {"body": name == WRITE_REPLY, "link": action.link, "unsubscribe": action.promotional}
    return {**variables, "mailbox": ("name", "address")} | {one: None for one in offered if offered[one]}


def reply_faults(source: str, action: Action, variables: Variables) -> list[tuple[int, str]]:
    faults = list(template_faults(source, variables))
    if not source.lower().startswith("subject:"):
        if source.lstrip().lower().startswith(("subject:", "subject：")):
            faults.append((1, "write `Subject:` at the very start, or it is sent as text."))
        elif "sender" not in action.scopes:
            faults.append((1, "a mail that is no reply needs a first line `Subject: ...`."))
    return faults
