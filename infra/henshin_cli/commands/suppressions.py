"""Commands that list and lift the addresses that are no longer written to."""

from typing import TYPE_CHECKING, Annotated

import typer

from henshin_cli.terminal import AsJson, on_bus, print_json, print_table, say

if TYPE_CHECKING:
    from henshin_runtime.bus.connection import Bus

app = typer.Typer()
suppressions = typer.Typer(rich_markup_mode=None)
app.add_typer(suppressions, name="suppressions")


@suppressions.callback(invoke_without_command=True)
def by_default(context: typer.Context, as_json: AsJson = False) -> None:
    """List or lift the addresses that bounced, complained or unsubscribed."""
    if context.invoked_subcommand is None:
        list_suppressions(as_json)


@suppressions.command("list")
def list_suppressions(as_json: AsJson = False) -> None:
    """List suppressed addresses, oldest first."""
    from henshin_runtime.stores.send_controls import Suppression, Suppressions

    async def run(bus: "Bus") -> list[tuple[str, Suppression]]:
        return [entry async for entry in Suppressions(bus).listed()]

    found = sorted(on_bus(run), key=lambda entry: entry[1].at)
    if as_json:
        for address, one in found:
            print_json({"address": address, **one.model_dump(mode="json")})
    elif found:
        rows = (
            (address or "(erased)", cause, case, f"{one.at:%Y-%m-%d %H:%M} UTC")
            for address, one in found
            for cause, case in one.causes.items()
        )
        print_table(("Address", "Cause", "Case", "Since"), rows)
    else:
        say("No address is suppressed.")


@suppressions.command()
def lift(addresses: Annotated[list[str], typer.Argument(metavar="ADDRESS...")]) -> None:
    """Allow mail to these addresses again."""
    from henshin_runtime.stores.send_controls import Suppressions

    async def run(bus: "Bus") -> bool:
        refused = False
        for address in addresses:
            if await Suppressions(bus).lift(address):
                say(f"Lifted {address}.")
            else:
                say(f"{address} is not suppressed. See `henshin suppressions list`.", error=True)
                refused = True
        return refused

    raise typer.Exit(on_bus(run))
