"""What the console's search and the assistant's agree on."""

import unicodedata

SEARCHED_LETTERS = 10_000
_MOST_TERMS = 8


def folded(text: str) -> str:
    """Letter case and full- or half-width forms make no difference to a search."""
    return unicodedata.normalize("NFKC", text).casefold()


def search_terms(words: str) -> list[str]:
    return folded(words).split()[:_MOST_TERMS]
