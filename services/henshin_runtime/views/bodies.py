"""Keeps a case's readable events in a view. They repeat each other, so they are compressed together."""

import asyncio
import sqlite3
import zlib
from contextlib import suppress
from typing import Any, NamedTuple, get_args

from pydantic_core import from_json, to_json

from henshin_contracts import (
    Case,
    Claimed,
    Decided,
    Event,
    Prepared,
    Received,
    Reviewed,
    Settled,
    Unreadable,
    Usage,
    decode,
)
from henshin_contracts.events import EVENTS
from henshin_contracts.message import Message
from henshin_runtime.bus.jetstream import Stream


def _skeleton(annotation: Any) -> str:
    """JSON with a model's field names and defaults. Of a union it takes the first member."""
    if not (isinstance(annotation, type) and issubclass(annotation, Message)):
        return _skeleton(get_args(annotation)[0]) if get_args(annotation) else '""'
    values = (
        (
            name,
            _skeleton(one.annotation) if one.is_required() else to_json(one.default, fallback=str).decode(),
        )
        for name, one in annotation.model_fields.items()
    )
    return "{" + ",".join(f'"{name}":{value}' for name, value in values) + "}"


_HTML = (
    '<!doctype html>\n<html lang="en"><body style="font-family:sans-serif;font-size:15px;line-height:1.6;'
    'color:#222">\n<p></p>\n<p><br>\n&gt; </p>\n</body></html>'
)
# What nearly every case holds. Other code means another view, so it need not stay the same.
_USUAL = (Received, Decided, Usage, Prepared, Reviewed, Claimed, Settled)
_DICTIONARY = to_json(_HTML) + "".join(map(_skeleton, _USUAL)).encode()
_READ = "SELECT names, packed FROM bodies WHERE case_id = ?"
_WRITE = "INSERT INTO bodies VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET names = ?2, packed = ?3"


class Body(NamedTuple):
    data: bytes
    event: Event


class Bodies(NamedTuple):
    """Holds one case's events."""

    names: dict[int, str]
    """Each event's name and slot by its sequence, readable or not."""
    readable: tuple[Body, ...]

    def case(self, case: str) -> Case | None:
        return Case(case, tuple(one.event for one in self.readable)) if self.readable else None


def read_bodies(db: sqlite3.Connection, case: str) -> Bodies:
    """Reads a case's events from the view, or only their names where it keeps no events."""
    names, packed = db.execute(_READ, (case,)).fetchone() or ("{}", None)
    parts = zlib.decompressobj(zdict=_DICTIONARY).decompress(packed).split(b"\0")[:-1] if packed else []
    stored = (part.partition(b" ") for part in parts)
    return Bodies(
        {int(sequence): name for sequence, name in from_json(names).items()},
        tuple(Body(data, EVENTS[name.decode()].model_validate_json(data)) for name, _, data in stored),
    )


async def fetch_bodies(journal: Stream, case: str, names: dict[int, str]) -> Bodies:
    """Reads a case's events from the journal, without what has been erased since."""
    readable = []
    for stored in await asyncio.gather(*map(journal.at, names)):
        if stored and stored.subject.split(".")[2] == case:
            with suppress(Unreadable):
                readable.append(Body(stored.data, decode(stored.subject, stored.data)))
    return Bodies(names, tuple(readable))


def write_bodies(db: sqlite3.Connection, case: str, bodies: Bodies, *, keep_events: bool) -> None:
    packed = None
    if keep_events:
        packer = zlib.compressobj(memLevel=6, zdict=_DICTIONARY)
        # JSON holds no NUL.
        joined = b"".join(b"%s %s\0" % (one.event.name.encode(), one.data) for one in bodies.readable)
        packed = packer.compress(joined) + packer.flush()
    db.execute(_WRITE, (case, to_json(bodies.names).decode(), packed))
