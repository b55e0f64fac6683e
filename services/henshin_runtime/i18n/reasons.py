"""Translates the reasons that events record in English, by matching them against the catalogue's msgids."""

import re
from contextlib import suppress
from datetime import datetime
from functools import cache
from string import Formatter
from zoneinfo import ZoneInfo

from henshin_runtime.i18n.catalogues import catalogue
from henshin_runtime.i18n.translator import Translator

CONTEXT = "stored reason"

# Fixed words are short, and a long text would make the patterns slow.
_LONGEST = 600


def stored_reason(english: str, /, **fields: object) -> str:
    """The English to record, marked for `make translations`. A field `{reason}` holds another reason,
    and `{causes}` a list of counts.
    """
    return english.format(**fields)


def in_zone(reason: str, zone: str) -> str:
    """With its times, which are recorded in UTC, in the reader's zone."""

    def local(found: re.Match[str]) -> str:
        with suppress(ValueError, OverflowError):
            return f"{datetime.fromisoformat(found[1] + 'Z').astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M %Z}"
        return found[0]

    return re.sub(r"(\d{4}-\d\d-\d\d \d\d:\d\d) UTC", local, reason)


def _causes(counted: str, language: str) -> str:
    """A list such as "3 failed, 1 left out"."""
    _ = Translator(language)
    names = {
        "closed": _.context("counted", "closed"),
        "delivery unknown": _.context("counted", "delivery unknown"),
        "duplicate": _.context("counted", "duplicate"),
        "erased": _.context("counted", "erased"),
        "failed": _.context("counted", "failed"),
        "invalid field": _.context("counted", "invalid field"),
        "left out": _.context("counted", "left out"),
        "missing field": _.context("counted", "missing field"),
        "no address": _.context("counted", "no address"),
        "not found": _.context("counted", "not found"),
        "not started": _.context("counted", "not started"),
        "parked": _.context("counted", "parked"),
        "suppressed": _.context("counted", "suppressed"),
        "unfinished": _.context("counted", "unfinished"),
    }

    def named(found: re.Match[str]) -> str:
        return _.context("counted", "{n} {what}", n=found[1], what=names.get(found[2], found[2]))

    return re.sub(r"(\d[\d,]*) ([a-z][a-z ]*)", named, counted)


def translate_reason(reason: str, language: str) -> str:
    """Words that are not Henshin's own, such as a model's or a mail server's, stay as they are."""
    for pattern, translation in _patterns(language) if len(reason) <= _LONGEST else ():
        if found := pattern.fullmatch(reason):
            fields = found.groupdict()
            if "reason" in fields:
                fields["reason"] = translate_reason(fields["reason"], language)
            if "causes" in fields:
                fields["causes"] = _causes(fields["causes"], language)
            return "".join(text + fields.get(name, "") for text, name in _parts(translation))
    return reason


def _parts(message: str) -> list[tuple[str, str]]:
    """Each run of fixed text, with the name of the field that follows it."""
    return [(text, name or "") for text, name, _, _ in Formatter().parse(message)]


@cache
def _patterns(language: str) -> list[tuple[re.Pattern[str], str]]:
    """The longest fixed opening comes first, then the most fixed text, since a field matches anything."""

    def fixed(english: str) -> tuple[bool, int, int]:
        lengths = [len(text) for text, _ in _parts(english)]
        # What is added to another reason comes off first, or that reason's last field would swallow it.
        return english.startswith("{reason} "), lengths[0], sum(lengths)

    def pattern(english: str) -> re.Pattern[str]:
        source = ""
        for text, name in _parts(english):
            field = f"(?P={name})" if f"(?P<{name}>" in source else f"(?P<{name}>.+?)"
            source += re.escape(text) + (field if name else "")
        return re.compile(source, re.DOTALL)

    reasons = {str(one.id): str(one.string) for one in catalogue(language) if one.context == CONTEXT}
    return [(pattern(english), reasons[english]) for english in sorted(reasons, key=fixed, reverse=True)]
