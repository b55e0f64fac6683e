"""What an action's templates must agree on with the action, in a folder or in the console."""

from collections.abc import Iterator, Mapping

from henshin_contracts import WRITE_REPLY
from henshin_contracts.playbook import Action, Mailbox
from henshin_executor.prepare.sender_names import SENDER_FIELDS
from henshin_executor.prepare.templates import (
    WRITTEN_ONCE,
    Variables,
    names_read,
    template_faults,
    written_once,
)
from henshin_runtime.sources.csv_tables import Table


def variables_of(name: str, action: Action, tables: Mapping[str, Table]) -> Variables:
    """Lists the variables that an action's templates may use.

    `tables` has the sources whose columns are known.
    """
    variables: dict[str, tuple[str, ...] | None] = dict.fromkeys(action.arguments)
    for variable, lookup in action.lookups.items():
        table = tables.get(lookup.source)
        variables[variable] = table.columns if table else None
    offered = {"body": name == WRITE_REPLY, "link": action.link, "unsubscribe": action.promotional}
    return {**variables, "mailbox": ("name", "address")} | {one: None for one in offered if offered[one]}


def reply_faults(source: str, action: Action, variables: Variables) -> list[tuple[int, str]]:
    faults = list(
        template_faults(source, {"sender": SENDER_FIELDS, **dict.fromkeys(WRITTEN_ONCE), **variables})
    )
    if not source.lower().startswith("subject:"):
        if source.lstrip().lower().startswith(("subject:", "subject：")):
            faults.append((1, "write `Subject:` at the very start, or it is sent as text."))
        elif "sender" not in action.scopes:
            faults.append((1, "a mail that is no reply needs a first line `Subject: ...`."))
    return faults


def greeting_faults(mailbox: Mailbox) -> Iterator[tuple[str, str]]:
    """Yields what would fail in a greeting or signature, with its key."""
    for language in mailbox.languages:
        for name, source in written_once(mailbox, language).items():
            for _, problem in template_faults(
                source, {"sender": SENDER_FIELDS, "mailbox": ("name", "address")}
            ):
                yield f"mailbox.{name}.{language}", problem


def unwritten(source: str, variables: Variables, mailbox: Mailbox, language: str) -> list[tuple[int, str]]:
    """Lists the lines where a sound template uses a greeting or signature that its language does not have."""
    missing = set(WRITTEN_ONCE) - {*variables, *written_once(mailbox, language)}
    return [
        (name.lineno, f"playbook.toml has no mailbox.{name.name}.{language}.")
        for name in names_read(source)
        if name.name in missing
    ]
