"""Writes and reads a backup: every message that Henshin keeps on the bus, as gzipped JSON lines.

It holds no server's own format, so it moves between versions of nats-server, and to a cluster.
"""

import asyncio
import gzip
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, ValidationError

from henshin_contracts.message import Message
from henshin_runtime.bus.buckets import BUCKETS
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.files import RESERVE, UPLOADS
from henshin_runtime.bus.jetstream import Stored, Stream
from henshin_runtime.errors import Misconfigured

_AT_ONCE = 32


class Line(Message):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format: Literal[1] = 1
    store: str
    key: str
    data: bytes


def stores_of(bus: Bus) -> dict[str, tuple[Stream, str]]:
    """Each store's stream and the start of its subjects, in the order that keeps a live backup whole.

    A cursor may lag behind the journal but never lead it, and files are written before what names them.
    """
    prefix = bus.prefix
    stores = {str(b): (Stream(bus.client, f"KV_{prefix}-{b}"), f"$KV.{prefix}-{b}.") for b in BUCKETS}
    stores["journal"] = bus.journal.stream, f"{prefix}."
    stores["files"] = bus.files.stream, f"{prefix}_files."
    return stores


async def _messages(stream: Stream, *, changing: bool) -> AsyncIterator[Stored]:
    if changing:
        # A bucket's sequences are mostly gaps, and a key that changes moves to the end.
        async for stored in stream.walk(">"):
            yield stored
        return
    state = (await stream.api("STREAM.INFO"))["state"]
    sequences = range(max(state["first_seq"], 1), state["last_seq"] + 1)
    for start in range(0, len(sequences), _AT_ONCE):
        for found in await asyncio.gather(*map(stream.at, sequences[start : start + _AT_ONCE])):
            if found:
                yield found


async def back_up(bus: Bus, path: Path) -> int:
    written = 0
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.touch(0o600)
        with gzip.open(partial, "wt") as file:
            for store, (stream, root) in stores_of(bus).items():
                async for stored in _messages(stream, changing=store in BUCKETS):
                    if store == "files" and stored.subject.split(".")[1] in (UPLOADS, RESERVE):
                        continue
                    line = Line(store=store, key=stored.subject.removeprefix(root), data=stored.data)
                    print(line.model_dump_json(), file=file)
                    written += 1
        partial.replace(path)
    except OSError as error:
        raise Misconfigured(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            partial.unlink()
    return written


def read_backup(path: Path) -> Iterator[Line]:
    try:
        with gzip.open(path) as file:
            yield from map(Line.model_validate_json, file)
    except (OSError, EOFError, zlib.error, ValidationError) as error:
        cause = getattr(error, "strerror", None) or "it is cut short, or not a backup of format 1"
        raise Misconfigured(f"Cannot restore {path}: {cause}.") from None
