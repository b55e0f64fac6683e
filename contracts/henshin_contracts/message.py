"""The base of every message, which is frozen, and the canonical form that is digested and signed."""

import hashlib
import json
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

CaseId = Annotated[str, StringConstraints(pattern=r"^[^\s.*>]{1,128}$")]
Scalar = str | int | float | bool


class Message(BaseModel):
    """Unknown fields are ignored, so a newer writer can add an optional one."""

    model_config = ConfigDict(frozen=True, extra="ignore", defer_build=True)


def canonical(message: Message, *, without: frozenset[str] = frozenset()) -> bytes:
    """The bytes to digest or sign.

    Fields at their default are left out, so adding an optional field changes no stored digest.
    """
    fields = message.model_dump(mode="json", exclude_defaults=True, exclude=set(without))
    named = [type(message).__name__, fields]
    return json.dumps(named, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def digest(*parts: str | bytes) -> str:
    """SHA-256 of length-prefixed parts: no two different lists of parts give the same input."""
    state = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        state.update(len(data).to_bytes(8))
        state.update(data)
    return state.hexdigest()
