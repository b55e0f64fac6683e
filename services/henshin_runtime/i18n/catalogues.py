"""Finds the .po files, and reads each once."""

import re
from collections.abc import Sequence
from functools import cache
from gettext import GNUTranslations, NullTranslations
from io import BytesIO
from pathlib import Path
from string import Formatter

from babel.messages import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

from henshin_runtime.telemetry.logs import log

FOLDER = Path(__file__).parent

_ACCEPTED = re.compile(r"(?:^|,)\s*([a-z]{2})(?:[-_][\w-]*)?\b\s*(?:;\s*q=([01](?:\.\d+)?))?")


@cache
def languages() -> tuple[str, ...]:
    """English, and each language that has a catalogue."""
    return ("en", *sorted(path.stem for path in FOLDER.glob("[a-z][a-z].po") if path.stem != "en"))


def browser_language(accept_language: str, fallbacks: Sequence[str] = ()) -> str:
    """Of our languages, the one that the browser likes best, else the first among `fallbacks`."""
    offers = [*_ACCEPTED.findall(accept_language.lower()), *((language, "0") for language in fallbacks)]
    known = [offer for offer in offers if offer[0] in languages()]
    language: str = max(known, key=lambda offer: float(offer[1] or 1), default=("en",))[0]
    return language


def forms(text: str | Sequence[str] | None) -> Sequence[str]:
    """A message's one text, or its plural forms."""
    return [text or ""] if text is None or isinstance(text, str) else text


def fields_match(message: Message) -> bool:
    """Whether the translation has the English's fields. A single plural form may leave one out."""

    def fields(texts: Sequence[str]) -> set[tuple[str, str | None, str | None]]:
        parts = (part for text in texts for part in Formatter().parse(text))
        return {(name, spec, conversion) for _, name, spec, conversion in parts if name is not None}

    try:
        return fields(forms(message.id)) == fields(forms(message.string))
    except ValueError:
        return False


def read_catalogue(path: Path) -> Catalog:
    with path.open("rb") as file:
        return read_po(file, locale=path.stem, abort_invalid=True)


@cache
def catalogue(language: str) -> Catalog:
    """The language's usable translations. What it lacks is shown in English."""
    if language not in languages()[1:]:
        return Catalog()
    found = read_catalogue(FOLDER / f"{language}.po")
    for message in [message for message in found if message.id]:
        if message.fuzzy or not all(forms(message.string)):
            found.delete(message.id, message.context)
        elif not fields_match(message):
            log.warning(
                "%s.po: the translation of %r has other fields, and is not used", language, message.id
            )
            found.delete(message.id, message.context)
    return found


@cache
def translations(language: str) -> NullTranslations:
    compiled = BytesIO()
    write_mo(compiled, catalogue(language))
    return GNUTranslations(BytesIO(compiled.getvalue()))
