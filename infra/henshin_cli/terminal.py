"""What the commands share: the bus, the operator's name, and output."""

import getpass
import json
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from henshin_runtime.errors import Refused

if TYPE_CHECKING:
    from henshin_runtime.bus.connection import Bus

T = TypeVar("T")

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")]

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def on_bus(work: Callable[["Bus"], Awaitable[T]], environment: Mapping[str, str] = os.environ) -> T:
    import asyncio
    import logging

    from henshin_runtime.bus.connection import operator
    from henshin_runtime.bus.jetstream import BusError, StoreFull
    from henshin_runtime.settings import Settings

    async def run() -> T:
        async with operator(Settings.read(environment)) as bus:
            return await work(bus)

    logging.disable(logging.WARNING)
    try:
        return asyncio.run(run())
    except StoreFull as full:
        raise Refused("store_full", str(full)) from None
    except BusError as error:
        raise Refused("bus", f"{error} Is JetStream on, and has `henshin setup` run?") from None


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid{os.getuid()}"


def without_controls(text: str) -> str:
    """Replaces control characters, so that mail cannot move the cursor or reorder the terminal's text."""
    return _CONTROLS.sub("\ufffd", text)


def say(text: str = "", *, error: bool = False) -> None:
    typer.echo(without_controls(text), err=error)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, ensure_ascii=False))


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], *, wrap: Sequence[str] = ()
) -> None:
    """Prints a table. Only the columns in `wrap` give way in a narrow terminal."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(
            column, no_wrap=column not in wrap, overflow="fold", min_width=12 if column in wrap else None
        )
    for row in rows:
        table.add_row(*(Text(without_controls("" if cell is None else str(cell))) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else 200
    console.print(table)
