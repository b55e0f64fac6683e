"""Splits English and Japanese text into the words and figures that learning compares."""

import re
from itertools import pairwise

from henshin_decision_agent.local.sentences import plain

UNSPACED = "\u3005\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(f"[{UNSPACED}]|[^\\W{UNSPACED}]+")
_CONTENT = re.compile(f"[\u3005\u3400-\u9fff]+|[\u30a1-\u30fa\u30fc]{{2,}}|[^\\W\\d_{UNSPACED}]{{2,}}")
LINK = re.compile(r"(?:https?://|www\.)[!-~]*[\w/=]|(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", re.ASCII)
_NUMBER_WORDS = {
    word: str(number)
    for number, word in enumerate(
        ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"), 2
    )
} | {"fourteen": "14", "fifteen": "15", "twenty": "20", "thirty": "30", "sixty": "60", "ninety": "90"}
_FIGURE = re.compile(
    rf"{LINK.pattern}|(?<![A-Za-z0-9])[A-Z]*(?:\d[A-Z]+)*\d+(?:[.,:]\d+)*"
    rf"|(?i:\b(?:{'|'.join(_NUMBER_WORDS)})\b)|\d+"
    r"|[一二三四五六七八九十百千]+(?=営業日|日|週間|[かヶカ]月|時間|円|万)|[月火水木金土日]曜",
    re.ASCII,
)
_PROPER = re.compile(rf"(?<=[a-z,] )[A-Z][^\W\d_{UNSPACED}]+|(?<=[{UNSPACED}])[A-Z][A-Za-z]+")


def tokens(text: str) -> list[str]:
    """Words, and single letters of Japanese, with every figure alike."""
    return _TOKEN.findall(_FIGURE.sub(" 0 ", plain(text)).casefold())


def grams(words: list[str]) -> set[str]:
    """Each word and each two neighbours. A hiragana alone says nothing."""
    alone = {word for word in words if not "\u3040" <= word <= "\u309f"}
    return alone | {f"{first} {second}" for first, second in pairwise(words)}


def content_words(text: str) -> list[str]:
    """The words that carry meaning. In Japanese these are the runs of kanji or katakana."""
    return _CONTENT.findall(LINK.sub(" ", plain(text)).casefold())


def figures(text: str) -> list[str]:
    """Numbers, codes, links and addresses, each in one spelling."""
    found = _FIGURE.findall(plain(text))
    return [
        _NUMBER_WORDS.get(one.lower(), one).replace(",", "").removesuffix(".00").removesuffix(":00")
        for one in found
    ]


def facts(text: str) -> frozenset[str]:
    """What rewording leaves alone: figures, and names such as a weekday's or a carrier's."""
    return frozenset((*figures(text), *_PROPER.findall(LINK.sub(" ", plain(text)))))


def name_parts(name: str) -> list[str]:
    """How a reply may spell a part of this name. Japanese ones are often written without the space."""
    parts = re.findall(r"[^\W\d_]+", plain(name)[:100])
    starts = [part[:2] for part in parts if len(part) > 2 and "\u3400" <= part[0] <= "\u9fff"]
    spelled = (one for part in parts for one in (part, part.capitalize()) if not one.islower())
    return sorted({*starts, *(one for one in spelled if len(one) > 1 or not one.isascii())}, key=len)[::-1]


def mentions(text: str, parts: list[str]) -> bool:
    found = (part for part in parts if part in text)
    return any(re.search(rf"(?<![A-Za-z]){re.escape(part)}(?![a-z])", text) for part in found)
