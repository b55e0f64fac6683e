"""The command that saves cases as a spreadsheet."""

from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from henshin_cli.terminal import on_bus, say
from henshin_runtime.errors import Refused

if TYPE_CHECKING:
    from henshin_contracts.exports import ExportFilter
    from henshin_runtime.bus.connection import Bus

app = typer.Typer()


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="A new file whose name ends in .xlsx or .csv.")],
    action: Annotated[str, typer.Option(help="Only cases with this action.")] = "",
    state: Annotated[str, typer.Option(help="A state, or `denied`.")] = "",
    language: Annotated[str, typer.Option(help="Two letters, such as ja.")] = "",
    from_month: Annotated[str, typer.Option(help="The first month, such as 2026-11.")] = "",
    to_month: Annotated[str, typer.Option(help="The last month.")] = "",
    mailbox: Annotated[str, typer.Option(help="A mailbox's name, or `main`.")] = "",
) -> None:
    """Save cases for Excel, or as CSV."""
    from henshin_approval.export.filters import read_filter

    if file.suffix.lower() not in (".xlsx", ".csv"):
        raise Refused("usage", f"{file}: the name must end in .xlsx or .csv.")
    months = {"from_month": from_month, "to_month": to_month}
    typed = {"action": action, "state": state, "language": language, "mailbox": mailbox}
    typed |= {**months, "format": file.suffix[1:]}
    wanted = read_filter(typed.items())
    try:
        with file.open("xb") as output:
            try:
                rows = on_bus(partial(_save, wanted, output))
            except BaseException:
                file.unlink()
                raise
    except OSError as error:
        raise Refused("usage", f"{file}: cannot be written: {error.strerror}. Give another name.") from None
    say(f"Saved {rows:,} {'case' if rows == 1 else 'cases'} to {file}.")


def command_for(wanted: "ExportFilter") -> str:
    """The `henshin export` line for a filter, whose values hold nothing that a shell would read."""
    given = wanted.model_dump(exclude_none=True, exclude={"format"})
    options = (f"--{name.replace('_', '-')} {value}" for name, value in given.items())
    return " ".join(["henshin export", wanted.file_name, *options])


async def _save(wanted: "ExportFilter", output: IO[bytes], bus: "Bus") -> int:
    from henshin_contracts.exports import ExportCases
    from henshin_runtime.bus.requests import replies

    size, rows = -1, 0
    async for piece in replies(bus, ExportCases(filter=wanted)):
        output.write(piece.data)
        size, rows = piece.size, piece.rows
    output.flush()
    if output.tell() != size:
        raise Refused(
            "unavailable", "A part of the file was lost on the bus, so nothing is saved. Try again."
        )
    return rows
