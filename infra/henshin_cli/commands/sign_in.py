"""The command that lets an approver into the console."""

from typing import Annotated

import typer

from henshin_cli.terminal import on_bus, say

app = typer.Typer()


@app.command()
def sign_in(name: Annotated[str, typer.Argument(help="As in the playbook's [approvers.NAME].")]) -> None:
    """Print a console sign-in link for an approver. It works once, within 15 minutes."""
    from henshin_contracts.requests import SignIn
    from henshin_runtime.bus.requests import ask

    say(on_bus(lambda bus: ask(bus, SignIn(approver=name[:100]))).url)
