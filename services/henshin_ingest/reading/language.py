"""Tells the language of what the sender wrote by its script."""

import re

_SIGNATURE = re.compile(
    r"(?im)^[ \t]*(?:-- ?|[-_=*~─━＝＊]{4,}.*|sent from my .*|get outlook for .*|.{0,20}から送信"
    r"|(?:(?:best|kind|warm) )?regards,?|sincerely,?|best,|thanks,|cheers,|begin forwarded message:)[ \t]*$"
)
_NOT_PROSE = re.compile(r"https?://\S+|(?<![\w.+-])[\w.+-]+@[\w.-]+", re.A)
_HIRAGANA = re.compile("[ぁ-ゖ]")
_KANA = re.compile("[ぁ-ヺｦ-ﾟ]")
_JAPANESE = re.compile("[ぁ-ヺー一-鿿ｦ-ﾟ]")
_COMPANY = re.compile("(?:株式|有限|合同)会社|[(（]株[)）]|㈱")
_POLITE = re.compile("です|ます|ません|ください|[。？]")
_LOWER_CASE_WORD = re.compile(r"(?<![A-Za-z])[a-z]{2,}\b")
_WORDS = {
    "en": re.compile("[A-Za-z]{2,}"),
    "ko": re.compile("[가-힣]+"),
    "ru": re.compile("[\u0400-\u04ff]+"),
}


def language_of(text: str, subject: str) -> str:
    """The language of the text, or else of the subject. Empty where there are no words."""
    sections = (*_SIGNATURE.split(text[:5000]), re.sub(r"(?i)\b(?:re|fwd?):", "", subject))
    return next(filter(None, map(_language, sections)), "")


def _language(text: str) -> str:
    lines = [line for line in _NOT_PROSE.sub("", text).splitlines() if line.strip()]
    words = {language: sum(len(word.findall(line)) for line in lines) for language, word in _WORDS.items()}
    language = max(words, key=lambda one: words[one])
    # Japanese sentences have hiragana. Names, companies and addresses mostly do not.
    sentences = [len(_JAPANESE.findall(line)) if _is_sentence(line) else 0 for line in lines]
    if sum(sentences) > words[language] or _opens_in_japanese(lines):
        return "ja"
    characters = sum(len(_JAPANESE.findall(line)) for line in lines)
    # A few words with a name under them: the words come first.
    if (
        characters
        and not _JAPANESE.search(lines[0])
        and _LOWER_CASE_WORD.search(lines[0])
        and not any(sentences)
    ):
        return language
    only_names = language == "en" and not any(map(_LOWER_CASE_WORD.search, lines))
    if characters and (words[language] < 3 or (only_names and not _WORDS["en"].search(lines[0]))):
        return "ja" if characters < 20 or _KANA.search(text) else "zh"
    return language if words[language] else ""


def _is_sentence(line: str) -> bool:
    return bool(_HIRAGANA.search(line) and (_POLITE.search(line) or not _COMPANY.search(line)))


def _opens_in_japanese(lines: list[str]) -> bool:
    """Whether the first lines are Japanese. Then the mail is, however long the log or signature below."""
    for line in lines[:3]:
        latin = len(_WORDS["en"].findall(line))
        if len(_HIRAGANA.findall(line)) > max(3, latin):
            return True
        if latin:
            break
    return False
