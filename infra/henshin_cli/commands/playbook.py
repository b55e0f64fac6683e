"""Commands that check, preview, publish and pull the playbook."""

import os
from pathlib import Path
from typing import Annotated

import typer

from henshin_cli.terminal import on_bus, say, user
from henshin_runtime.errors import Refused

app = typer.Typer()
playbook = typer.Typer(help="Check, preview, publish, pull or roll back the playbook.", no_args_is_help=True)
app.add_typer(playbook, name="playbook")

Folder = Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Defaults to HENSHIN_PLAYBOOK.")]


def _configured() -> Path:
    from henshin_runtime.settings import Settings

    return Settings.read(os.environ).playbook


@playbook.command()
def check(folder: Folder = None) -> None:
    """Find what would stop a publish. Needs no servers, but compares with the bus where one answers."""
    import asyncio
    import logging

    from henshin_cli.playbook.bus_history import history_if_reachable, unchanged_folder_notice
    from henshin_cli.playbook.checks import Checks, unsubscribe_advice
    from henshin_cli.playbook.folder import read_playbook
    from henshin_cli.playbook.pull import last_pull
    from henshin_runtime.playbook.history import is_news

    folder = folder or _configured()
    snapshot = read_playbook(folder)
    logging.disable(logging.WARNING)
    published = asyncio.run(history_if_reachable(os.environ))
    if published is None:
        say("No bus answered, so the folder was not compared with what is published.")
    elif not is_news(published, snapshot, last_pull(folder)) and published.current != snapshot.digest:
        say(unchanged_folder_notice(published.current))
    # Without the setting, this is a folder that is being written, and not yet a deployment.
    links = unsubscribe_advice(snapshot.playbook, os.environ.get("HENSHIN_PUBLIC_URL") or "https://")
    for advice in filter(None, (*Checks(folder, snapshot).advice(), links)):
        say(f"warning: {advice}", error=True)
    say(f"Playbook {snapshot.digest[:12]} can be published. Actions: {', '.join(snapshot.playbook.actions)}.")


@playbook.command()
def preview(
    action: Annotated[str | None, typer.Argument(metavar="[ACTION]", help="Defaults to all.")] = None,
    to: Annotated[str, typer.Option(metavar="ADDRESS", help="Look up this customer's rows.")] = "",
    arguments: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="An argument's value.")
    ] = None,
) -> None:
    """Show the mail that an action sends, in each language. Sends nothing."""
    import asyncio

    from henshin_cli.playbook.folder import read_playbook
    from henshin_executor.prepare.template_previews import previews
    from henshin_runtime.playbook.examples import suggestion
    from henshin_runtime.sources import Sources

    folder = _configured()
    snapshot = read_playbook(folder)
    actions = snapshot.playbook.actions
    if action and action not in actions:
        raise Refused("unknown_action", f"There is no action called {action}. {suggestion(action, actions)}")
    names = [action] if action else list(actions)
    given = dict(argument.partition("=")[::2] for argument in arguments or ())
    for field in given.keys() - {field for name in names for field in actions[name].arguments}:
        raise Refused("invalid_field", f"There is no argument called {field}. Write --set NAME=VALUE.")

    async def show() -> bool:
        sources, refused = Sources(folder), False
        for name in names:
            try:
                for template, subject, text in await previews(snapshot, name, sources, given, to):
                    say(f"--- {template}\nSubject: {subject or 'Re: <their subject>'}\n\n{text}\n")
            except Refused as refusal:
                say(f"{name}: {refusal.reason}", error=True)
                refused = True
        return refused

    raise typer.Exit(asyncio.run(show()))


@playbook.command()
def publish(
    force: Annotated[
        bool, typer.Option("--force", help="Replace the console's changes, or undo a rollback.")
    ] = False,
) -> None:
    """Check the playbook and, if it has changed, make it the current one. Running services take it up."""
    from henshin_cli.playbook.bus_history import unchanged_folder_notice
    from henshin_cli.playbook.folder import read_playbook
    from henshin_cli.playbook.pull import last_pull
    from henshin_runtime.playbook.store import Playbooks

    folder = _configured()
    snapshot = read_playbook(folder)
    current = on_bus(lambda bus: Playbooks(bus).publish(snapshot, last_pull(folder), by=user(), force=force))
    if current == snapshot.digest:
        say(f"Playbook {current[:12]} is now the current one.")
    else:
        say(f"{unchanged_folder_notice(current)} `henshin playbook publish --force` replaces it.")


@playbook.command()
def pull() -> None:
    """Write the current playbook into the folder. Your own changes and comments stay."""
    from henshin_cli.playbook.pull import pull
    from henshin_runtime.playbook.store import Playbooks

    folder = _configured()
    current, changes = on_bus(lambda bus: pull(Playbooks(bus), folder))
    for path, text in sorted(changes.files.items()):
        say(f"{'Removed' if text is None else 'Wrote'} {folder / path}")
    for note in changes.notes:
        say(f"warning: {note}", error=True)
    if changes.conflicts:
        raise Refused(
            "conflict",
            f"Both sides changed the same lines of {', '.join(changes.conflicts)}. Both wordings are there, "
            "between <<<<<<< and >>>>>>>. Keep the right one, and then publish.",
        )
    say(f"The folder has all that playbook {current.digest[:12]} holds.")
    if current.based_on:
        say("Read the changes. `henshin playbook publish`, `setup` or `up` then adopts them.")


@playbook.command()
def rollback() -> None:
    """Return to the playbook that was current before this one."""
    from henshin_runtime.playbook.store import Playbooks

    digest = on_bus(lambda bus: Playbooks(bus).roll_back(user()))
    say(f"Playbook {digest[:12]} is the current one again.")
    say("It stays until the folder changes. `henshin playbook pull` reverts the folder too.")
