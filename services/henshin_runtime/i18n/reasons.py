"""Translates the reasons that events record in English, by matching them against the catalogue's msgids."""

import re
from functools import cache
from string import Formatter

from henshin_runtime.i18n.catalogues import catalogue

CONTEXT = "stored reason"

# Fixed words are short, and a long text would make the patterns slow.
_LONGEST = 600


def stored_reason(english: str, /, **fields: object) -> str:
    """The English to record, marked for `make translations`. A field `{reason}` holds another reason."""
    return english.format(**fields)


def translate_reason(reason: str, language: str) -> str:
    """Words that are not Henshin's own, such as a model's or a mail server's, stay as they are."""
    for pattern, translation in _patterns(language) if len(reason) <= _LONGEST else ():
        if found := pattern.fullmatch(reason):
            fields = found.groupdict()
            if "reason" in fields:
                fields["reason"] = translate_reason(fields["reason"], language)
            return "".join(text + fields.get(name, "") for text, name in _parts(translation))
    return reason


def _parts(message: str) -> list[tuple[str, str]]:
    """Each run of fixed text, with the name of the field that follows it."""
    return [(text, name or "") for text, name, _, _ in Formatter().parse(message)]


@cache
def _patterns(language: str) -> list[tuple[re.Pattern[str], str]]:
    """The longest fixed opening comes first, then the most fixed text, since a field matches anything."""

    def fixed(english: str) -> tuple[int, int]:
        lengths = [len(text) for text, _ in _parts(english)]
        return lengths[0], sum(lengths)

    def pattern(english: str) -> re.Pattern[str]:
        source = ""
        for text, name in _parts(english):
            field = f"(?P={name})" if f"(?P<{name}>" in source else f"(?P<{name}>.+?)"
            source += re.escape(text) + (field if name else "")
        return re.compile(source, re.DOTALL)

    reasons = {str(one.id): str(one.string) for one in catalogue(language) if one.context == CONTEXT}
    return [(pattern(english), reasons[english]) for english in sorted(reasons, key=fixed, reverse=True)]
