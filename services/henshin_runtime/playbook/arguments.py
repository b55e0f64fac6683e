"""Reads an action's argument as a person types it: in a form, a CSV cell or on the command line."""

import unicodedata
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from henshin_contracts.message import Scalar
from henshin_contracts.playbook import Argument

_READERS = {
    name: TypeAdapter[Scalar](kind)
    for name, kind in {"string": str, "integer": int, "number": float, "boolean": bool}.items()
}


def read_argument(argument: Argument, text: str) -> Scalar | None:
    """Converts typed text to an argument's value. None unless the argument takes it."""
    # A Japanese keyboard types Ａ-１００２ for A-1002.
    for spelling in (text.strip(), unicodedata.normalize("NFKC", text).strip()):
        with suppress(ValidationError):
            if argument.accepts(value := _READERS[argument.type].validate_python(spelling)):
                return value
    return None
