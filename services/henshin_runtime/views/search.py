"""How text and queries are folded, so that the console's search and the assistant's agree."""

import re
import unicodedata

SEARCHED_LETTERS = 10_000
_MOST_TERMS = 8

_APOSTROPHES = re.compile("[\u2018\u2019\u02bc]")
_QUOTES = re.compile("[\u201c\u201d\u201e「」『』]")
_JAPANESE = "[\u3005-\u3007\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
_SPACE_IN_JAPANESE = re.compile(f" (?<={_JAPANESE} )(?={_JAPANESE})")
_TERM = re.compile(r'"([^"]*)"|([^\s"]+)')


def folded(text: str) -> str:
    """Evens out letter case, full- and half-width forms, apostrophes, line breaks, and spaces in Japanese."""
    plain = _APOSTROPHES.sub("'", unicodedata.normalize("NFKC", text).casefold())
    return _SPACE_IN_JAPANESE.sub("", " ".join(plain.split()))


def search_terms(words: str) -> list[str]:
    """Each word, and each phrase in quotation marks."""
    found = _TERM.findall(_QUOTES.sub('"', unicodedata.normalize("NFKC", words)))
    return [term for phrase, word in found if (term := folded(phrase or word))][:_MOST_TERMS]
