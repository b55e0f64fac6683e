"""Commands for what is stored: backup, restore and erasure."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from henshin_cli.terminal import on_bus, say

if TYPE_CHECKING:
    from henshin_runtime.bus.connection import Bus

app = typer.Typer()

File = Annotated[Path, typer.Argument(metavar="FILE")]


@app.command()
def backup(file: File) -> None:
    """Write the journal, files and buckets to FILE, while the services run."""
    from henshin_cli.backup import back_up

    written = on_bus(lambda bus: back_up(bus, file))
    say(f"Wrote {written:,} messages to {file}. It holds customers' mail, and not the keys.")


@app.command()
def restore(file: File) -> None:
    """Fill an empty bus from a backup. Sending comes back paused."""
    from henshin_cli.bootstrap import SetupSettings
    from henshin_cli.restore import restore

    replicas = SetupSettings.read(os.environ).replicas
    doubtful = on_bus(lambda bus: restore(bus, file, replicas))
    say(f"Restored, and paused. {doubtful:,} approved mails will be looked for in the sent mailbox.")
    say("Mail that was answered since the backup closes as answered, or waits for a person if the sent")
    say("mailbox cannot be read. Repeat later erasures and suppressions, then run `henshin resume`.")


@app.command()
def erase(address: str) -> None:
    """Remove a person's cases for good. A suppression of the address still holds."""
    from henshin_contracts.requests import Erase
    from henshin_runtime.bus.requests import ask

    async def run(bus: "Bus") -> None:
        erased = await ask(bus, Erase(address=address))
        say(f"Erased {len(erased.cases):,} cases.")
        if erased.posts_left:
            say(f"{erased.posts_left:,} Slack posts are still to be deleted. Approval keeps trying.")

    on_bus(run)
