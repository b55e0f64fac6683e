"""Writes a playbook from a mailbox's history."""

import os
import unicodedata
from datetime import datetime
from email.utils import parseaddr
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y年%m月%d日"]


@app.command()
def learn(
    into: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the playbook.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH...]", help="mbox files, .eml files and folders. Default: the mailbox."),
    ] = None,
    address: Annotated[str, typer.Option(help="The mailbox's. Default: the one that most mail is to.")] = "",
    since: Annotated[
        datetime | None, typer.Option(metavar="DATE", formats=_DATES, help="Leave out older mail.")
    ] = None,
) -> None:
    """Write a playbook from the team's own replies. Only reads mail, and needs no servers or model."""
    import logging

    from henshin_cli.learn import run

    logging.disable(logging.WARNING)
    typed = unicodedata.normalize("NFKC", address)
    run.learn(paths or [], into, (parseaddr(typed)[1] or typed).lower(), since and since.date(), os.environ)
