"""How text and queries are folded, so that the console's search and the assistant's agree."""

import re
import unicodedata
from collections.abc import Iterable

SEARCHED_LETTERS = 10_000
_MOST_TERMS = 8

_APOSTROPHES = re.compile("[\u2018\u2019\u02bc]")
_QUOTES = re.compile("[\u201c\u201d\u201e「」『』]")
_JAPANESE = "[\u3005-\u3007\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
_SPACE_IN_JAPANESE = re.compile(f" (?<={_JAPANESE} )(?={_JAPANESE})")
_PLAIN = re.compile("(?=([a-z0-9@]{1,8}))")
_RARE_FIRST = "zqj@kvxwygpum9876543210bfhlcdrsnioate"
_TERM = re.compile(r'"([^"]*)"|([^\s"]+)')


def folded(text: str) -> str:
    """Evens out letter case, full- and half-width forms, apostrophes, line breaks, and spaces in Japanese."""
    plain = _APOSTROPHES.sub("'", unicodedata.normalize("NFKC", text).casefold())
    return _SPACE_IN_JAPANESE.sub("", " ".join(plain.split()))


def searched_text(parts: Iterable[str]) -> str:
    """Joins the parts into the text to search.

    It is folded, and without repeats, such as the subject beside the reply's, since a search scans it all.
    """
    text = ""
    for part in sorted(parts, key=len, reverse=True):
        text += "" if part in text[: 2 * SEARCHED_LETTERS] else f"{part}\n"
    return folded(text.replace("\0", " "))


def holds_term(column: str, name: str, term: str) -> tuple[str, dict[str, object]]:
    """SQL that tests a column of UTF-8 bytes for a term, and its values, which are called `name`.

    GLOB skips to an ASCII letter much faster than `instr` steps, so the term's rarest one is sought first.
    """
    test, values = f"instr({column}, :{name})", {name: term.encode()}
    if (
        rare := min(_PLAIN.finditer(term), key=lambda one: _RARE_FIRST.find(one[1][0]), default=None)
    ) is None:
        return test, {**values}
    return f"CAST({column} AS TEXT) GLOB :{name}_part AND {test}", {**values, f"{name}_part": f"*{rare[1]}*"}


def search_terms(words: str) -> list[str]:
    """Each word, and each phrase in quotation marks."""
    found = _TERM.findall(_QUOTES.sub('"', unicodedata.normalize("NFKC", words)))
    return [term for phrase, word in found if (term := folded(phrase or word))][:_MOST_TERMS]
