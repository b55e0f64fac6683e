"""Names the code that folds a view, so that a view made by any other code is rebuilt."""

import sqlite3
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import pydantic

from henshin_contracts.message import digest


def view_version(schema: str, projections: Iterable[object]) -> int:
    """Computes a version from the schema and the code.

    Whole packages count, since no list of the functions that a projection calls would stay true.
    """
    packages = {"henshin_contracts", "henshin_runtime"}
    packages |= {type(projection).__module__.partition(".")[0] for projection in projections}
    libraries = (sys.version, pydantic.VERSION, sqlite3.sqlite_version)
    return int(digest(schema, *libraries, *map(_source_digest, sorted(packages)))[:7], 16)


@cache
def _source_digest(package: str) -> str:
    folders = getattr(sys.modules.get(package), "__path__", ())
    return digest(*(file.read_bytes() for folder in folders for file in sorted(Path(folder).rglob("*.py"))))
