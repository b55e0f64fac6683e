"""Commands that check, preview and publish the playbook."""

import os
from pathlib import Path
from typing import Annotated

import typer

from henshin_cli.terminal import on_bus, say
from henshin_runtime.errors import Refused

app = typer.Typer()
playbook = typer.Typer(help="Check, preview, publish or roll back the playbook.", no_args_is_help=True)
app.add_typer(playbook, name="playbook")

Folder = Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Defaults to HENSHIN_PLAYBOOK.")]


def _configured() -> Path:
    from henshin_runtime.settings import Settings

    return Settings.read(os.environ).playbook


@playbook.command()
def check(folder: Folder = None) -> None:
    """Find what would stop a publish. Needs no servers."""
    from henshin_cli.playbook.checks import Checks
    from henshin_cli.playbook.folder import read_playbook

    folder = folder or _configured()
    snapshot = read_playbook(folder)
    for advice in Checks(folder, snapshot).advice():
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
def publish() -> None:
    """Check the playbook and make it the current one. Running services take it up."""
    from henshin_cli.playbook.folder import read_playbook
    from henshin_runtime.playbook.store import Playbooks

    snapshot = read_playbook(_configured())
    on_bus(lambda bus: Playbooks(bus).publish(snapshot))
    say(f"Playbook {snapshot.digest[:12]} is now the current one.")


@playbook.command()
def rollback() -> None:
    """Return to the playbook that was current before this one."""
    from henshin_runtime.playbook.store import Playbooks

    digest = on_bus(lambda bus: Playbooks(bus).roll_back())
    say(f"Playbook {digest[:12]} is the current one again.")
    say("Revert the folder too: `henshin setup` and `henshin up` publish what is in it.")
