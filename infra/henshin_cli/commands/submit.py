"""Hands mail files to ingest."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from henshin_cli.terminal import AsJson, on_bus, print_json, say
from henshin_runtime.errors import Refused

if TYPE_CHECKING:
    from henshin_contracts.requests import Accepted
    from henshin_runtime.bus.connection import Bus

app = typer.Typer()


def _holds_mail(file: Path) -> bool:
    """Apple Mail exports `Name.mbox/mbox`, and macOS leaves a `._` twin beside a copied file."""
    named = file.suffix.lower() in (".eml", ".mbox") or file.name == "mbox"
    return named and not file.name.startswith("._") and file.is_file()


def mails_in(path: Path) -> Iterator[tuple[str, bytes | str]]:
    """Each mail's name with its bytes, or with why it cannot be had."""
    import mailbox
    from contextlib import closing

    try:
        if path.is_dir():
            files = sorted(filter(_holds_mail, path.rglob("*")))
            if not files:
                yield str(path), "the folder has no .eml or .mbox files"
            for file in files:
                yield from mails_in(file)
            return
        with path.open("rb") as handle:
            is_mbox = handle.read(5) == b"From " and path.suffix.lower() != ".eml"
        if not is_mbox:
            yield str(path), path.read_bytes()
            return
        with closing(mailbox.mbox(path, create=False)) as box:
            for number, key in enumerate(box.iterkeys(), 1):
                # An mbox escapes these lines. Left so, the mail would differ from its copy in the inbox.
                yield f"{path}#{number}", re.sub(rb"(?m)^>(>*From )", rb"\1", box.get_bytes(key))
    except OSError as error:
        yield str(path), error.strerror or "cannot be read"


async def submit_mail(bus: "Bus", raw: bytes) -> "Accepted":
    from henshin_contracts.requests import Submit
    from henshin_runtime.bus.files import CHUNK, UPLOADS
    from henshin_runtime.bus.requests import ask

    request = Submit(raw=raw) if len(raw) <= CHUNK else Submit(upload=await bus.files.put(UPLOADS, raw))
    return await ask(bus, request)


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
