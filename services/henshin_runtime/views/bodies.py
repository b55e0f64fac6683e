"""Keeps a case's readable events in a view. They repeat each other, so they are compressed together."""

import marshal
import sqlite3
import zlib
from typing import NamedTuple

from pydantic_core import to_json

from henshin_contracts import (
    Choice,
    Command,
    Decided,
    Deliberation,
    Event,
    Mail,
    Prepared,
    Received,
    Reviewed,
    Settled,
    decode,
)

_USUAL = (Received, Mail, Decided, Choice, Deliberation, Prepared, Command, Reviewed, Settled)
# What nearly every case holds. Other contracts mean another view, so it need not stay the same.
_DICTIONARY = ",".join(
    f'"{name}":{"" if field.is_required() else to_json(field.default, fallback=str).decode()}'
    for model in _USUAL
    for name, field in model.model_fields.items()
).encode()


class Body(NamedTuple):
    subject: str
    data: bytes
    event: Event


def read_bodies(db: sqlite3.Connection, case: str) -> tuple[Body, ...]:
    row = db.execute("SELECT packed FROM bodies WHERE case_id = ?", (case,)).fetchone()
    stored = marshal.loads(zlib.decompressobj(zdict=_DICTIONARY).decompress(row[0])) if row else ()
    return tuple(Body(subject, data, decode(subject, data)) for subject, data in stored)


def write_bodies(db: sqlite3.Connection, case: str, bodies: tuple[Body, ...]) -> None:
    packer = zlib.compressobj(4, memLevel=6, zdict=_DICTIONARY)
    packed = packer.compress(marshal.dumps([(one.subject, one.data) for one in bodies])) + packer.flush()
    db.execute("INSERT OR REPLACE INTO bodies VALUES (?, ?)", (case, packed))
