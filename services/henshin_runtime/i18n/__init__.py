"""Henshin's own phrases come in pairs, English and Japanese. Each service keeps its tables of them."""

import re
from collections.abc import Sequence

Words = dict[str, tuple[str, str]]

_ACCEPTED = re.compile(r"\b(en|ja)\b[\w-]*\s*(?:;\s*q=([01](?:\.\d+)?))?")


def word(words: Words, key: str, language: str) -> str:
    """A key without words, such as a flag from a newer release, is shown as it is."""
    return words[key][language == "ja"] if key in words else key.replace("_", " ")


def browser_language(accept_language: str, fallbacks: Sequence[str] = ()) -> str:
    """Of English and Japanese, the one that the browser likes best, else the first among `fallbacks`."""
    offers = _ACCEPTED.findall(accept_language.lower())
    offers += [(language, "0") for language in fallbacks if language in ("en", "ja")]
    language: str = max(offers, key=lambda offer: float(offer[1] or 1), default=("en",))[0]
    return language
