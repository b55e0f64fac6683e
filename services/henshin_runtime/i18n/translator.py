"""Gives messages in one reader's language."""

from dataclasses import dataclass

from henshin_runtime.i18n.catalogues import translations


@dataclass(frozen=True)
class Translator:
    """Name it `_` and give it literal texts, so that `make translations` finds them."""

    language: str

    def __call__(self, english: str, /, **fields: object) -> str:
        return translations(self.language).gettext(english).format(**fields)

    def plural(self, one: str, many: str, n: int, /, **fields: object) -> str:
        """The form that suits `n`, which is also the field `{n}`."""
        return translations(self.language).ngettext(one, many, n).format(n=n, **fields)

    def context(self, context: str, english: str, /, **fields: object) -> str:
        """For English that needs another translation here than elsewhere."""
        return translations(self.language).pgettext(context, english).format(**fields)
