"""Hands mail files to ingest."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from henshin_cli.mail_files import mails_in
from henshin_cli.terminal import AsJson, on_bus, print_json, say
from henshin_runtime.errors import Refused

if TYPE_CHECKING:
    from henshin_contracts.requests import Accepted
    from henshin_runtime.bus.connection import Bus

app = typer.Typer()


async def submit_mail(bus: "Bus", raw: bytes) -> "Accepted":
    from henshin_contracts.message import digest
    from henshin_contracts.requests import Submit
    from henshin_runtime.bus.files import CHUNK, UPLOADS
    from henshin_runtime.bus.jetstream import BusError
    from henshin_runtime.bus.requests import ask

    if len(raw) <= CHUNK:
        return await ask(bus, Submit(raw=raw))
    try:
        return await ask(bus, Submit(upload=await bus.files.put(UPLOADS, raw)))
    except BaseException:
        # Ingest deletes an upload only once it has a case.
        with suppress(BusError):
            await bus.files.delete(UPLOADS, digest(raw))
        raise


@app.command()
def submit(paths: Annotated[list[Path], typer.Argument(metavar="PATH...")], as_json: AsJson = False) -> None:
    """Hand .eml files, folders of them, or mbox files to ingest."""

    async def run(bus: "Bus") -> bool:
        refused = False
        for name, raw in (mail for path in paths for mail in mails_in(path)):
            try:
                if isinstance(raw, str):
                    raise Refused("unreadable", raw)
                accepted = await submit_mail(bus, raw)
            except Refused as refusal:
                if refusal.code == "unavailable":
                    raise
                say(f"{name}: {refusal.reason}", error=True)
                refused = True
                continue
            if as_json:
                print_json({"file": name, **accepted.model_dump()})
            else:
                say(f"{accepted.case}  {'accepted' if accepted.new else 'known   '}  {name}")
        return refused

    raise typer.Exit(on_bus(run))
