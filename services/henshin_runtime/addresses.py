"""Checks and compares mail addresses."""

import re

_BARE = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]{1,64}@[\w-]+(?:\.[\w-]+)+")


def is_bare_address(text: str) -> bool:
    """Whether the text is one address alone. A list or a line break must not reach a header."""
    return _BARE.fullmatch(text) is not None


def without_tag(address: str) -> str:
    """Turns kim+shop@example.org into kim@example.org."""
    return re.sub(r"\+[^@]*@", "@", address)
