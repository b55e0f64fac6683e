"""Translates Henshin's own words. The English is the msgid, and each other language is one .po file here.

`make translations` finds the literal texts given to `_`, `_.plural`, `_.context` and `stored_reason`.
"""

from henshin_runtime.i18n.catalogues import browser_language, languages
from henshin_runtime.i18n.reasons import stored_reason, translate_reason
from henshin_runtime.i18n.translator import Translator

__all__ = ["Translator", "browser_language", "languages", "stored_reason", "translate_reason"]
