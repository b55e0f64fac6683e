"""Tells whether one of the playbook's rules applies to a mail."""

import re
import unicodedata
from functools import lru_cache

from henshin_contracts.playbook import Rule

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff]")
# Japanese has no spaces, so a mail program may break a line inside any word.
_GAP_IN_JAPANESE = re.compile(r"(?<=[^\x00-\x7f]) (?=[^\x00-\x7f])")


def about_envelope(rule: Rule) -> bool:
    """Whether it has conditions on sender, recipient or headers, which ingest tests."""
    return bool(rule.senders or rule.domains or rule.recipients or rule.headers)


def applies(rule: Rule, envelope_matches: bool, text: str, folded: str | None = None) -> bool:
    """Whether a rule applies to a mail.

    A rule with no condition applies to nothing. Give `folded_words(text)` to spare the work.
    """
    if about_envelope(rule) and not envelope_matches:
        return False
    if not (rule.words or rule.pattern):
        return about_envelope(rule)
    folded = folded_words(text) if folded is None else folded
    if rule.words and _any_of(rule.words).search(folded):
        return True
    return bool(rule.pattern and any(re.search(rule.pattern, form, re.IGNORECASE) for form in (text, folded)))


def folded_words(text: str) -> str:
    """Removes what hides a word from a search: letter case, width, invisible characters, line breaks."""
    plain = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold().replace("’", "'")
    return _GAP_IN_JAPANESE.sub("", " ".join(plain.split()))


@lru_cache(maxsize=256)
def _any_of(words: tuple[str, ...]) -> re.Pattern[str]:
    """A pattern for any of the words. Latin ones match whole, so `sue` is not found in `issue`."""
    patterns = [
        ("(?<![a-z0-9])" if word[0].isascii() else "")
        + re.escape(word)
        + ("(?![a-z0-9])" if word[-1].isascii() else "")
        for word in filter(None, map(folded_words, words))
    ]
    return re.compile("|".join(patterns) or "(?!)")
