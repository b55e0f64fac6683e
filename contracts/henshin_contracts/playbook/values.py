"""The value types of playbook.toml, and the base of its sections."""

import re
import unicodedata
from datetime import time
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, ConfigDict, StringConstraints

from henshin_contracts.message import Message


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; write one like Asia/Tokyo") from None
    return name


def plain_tag(tag: str) -> str:
    """One spelling for a tag, however it was typed."""
    return "-".join(unicodedata.normalize("NFKC", tag).strip().lstrip("#").casefold().split())


def _tag(tag: str) -> str:
    if not re.fullmatch(r"[^,]{1,40}", tag := plain_tag(tag)) or not tag.isprintable():
        raise ValueError("a tag has 1 to 40 characters, and no comma")
    return tag


def _address_or_domain(text: str) -> str:
    text = text.strip().lower().removeprefix("*").removeprefix("@")
    if not re.fullmatch(r"(?:[^\s@<>,;]+@)?[\w-]+(?:\.[\w-]+)*", text):
        raise ValueError("write an address such as kim@example.com, or a domain such as example.com")
    return text


def _padded_time(value: object) -> object:
    written = unicodedata.normalize("NFKC", value).strip() if isinstance(value, str) else None
    return value if written is None else re.sub(r"^(?=\d:)", "0", written)


TimeOfDay = Annotated[time, BeforeValidator(_padded_time)]
NAME_PATTERN = r"^[a-z][a-z0-9_]{0,59}$"
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
Address = Annotated[
    str, StringConstraints(pattern=r"^[^\s@<>,;]+@[^\s@<>,;]+$", to_lower=True, strip_whitespace=True)
]
Language = Annotated[str, StringConstraints(pattern=r"^[a-z]{2}$")]
Pattern = Annotated[str, AfterValidator(_compiles)]
Zone = Annotated[str, AfterValidator(_known_zone)]
Tag = Annotated[str, AfterValidator(_tag)]
AddressOrDomain = Annotated[str, AfterValidator(_address_or_domain)]
Priority = Literal["low", "normal", "high", "urgent"]
Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


class Section(Message):
    """A misspelt key is an error here: a person wrote it, and ignoring it would hide the mistake."""

    model_config = ConfigDict(extra="forbid")
