"""Scores for a draft, from 0 to 1. They inform the approver, who reads every draft."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal

from henshin_contracts import Draft

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_CLAIM = re.compile(
    "|".join(
        (
            r"(?P<link>(?:https?://|www\.)[!#-'*-;=?-~]+"
            r"|(?<![a-z0-9.+_-])(?:[a-z0-9.+_-]{1,64}@)?(?:[a-z0-9-]{1,63}\.){1,6}[a-z]{2,24}(?:/[!#-'*-;=?-~]*)?)",
            r"(?P<y1>\d{4})[-/.](?P<m1>\d\d?)[-/.](?P<d1>\d\d?)(?!\d)",
            r"(?:(?P<y2>\d{4}) ?年 ?)?(?P<m2>\d\d?) ?月 ?(?P<d2>\d\d?) ?日",
            rf"\b(?P<m3>{_MONTH})\.? (?P<d3>\d\d?)(?:st|nd|rd|th)?\b(?:,? (?P<y3>\d{{4}})\b)?",
            rf"\b(?P<d4>\d\d?)(?:st|nd|rd|th)? (?:of )?(?P<m4>{_MONTH})\b(?:,? (?P<y4>\d{{4}})\b)?",
            r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)|時(?!間)(?:(?P<fun>\d\d?)分)?|(?= ?[ap]m\b))"
            r"(?: ?(?P<half>[ap]m)\b)?",
            r"(?P<code>(?<![a-z0-9])[a-z]{1,10}-?\d[a-z0-9-]*)",
            r"(?P<sign>[$€£])?(?P<number>\d+(?:,\d{3})*(?:\.\d+)?)(?P<unit> ?%|万)?",
            r"(?P<kanji>[一二三四五六七八九十百千万]{1,12}(?:円|割|日間|週間|か月|営業日))",
        )
    ),
    re.IGNORECASE,
)
_JAPANESE = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_KANA = re.compile("[\u3040-\u30ff]")
_ENGLISH = re.compile(
    r"\b(?:the|and|you|your|we|our|is|are|to|of|for|it|with|will|can|have|has|please|thank|yes|not)\b", re.I
)
_MOST_LISTED = 30


def scored(body: str, citations: Iterable[str], language: str, sources: Iterable[str]) -> Draft:
    """`sources` are the texts that the draft may take facts from."""
    known = {form for source in sources for _, forms in _claims(source) for form in forms}
    claims = {written: forms[0] for written, forms in _claims(body)}
    ungrounded = [written for written, meaning in claims.items() if meaning not in known]
    scores = {"grounding": round(1 - len(ungrounded) / len(claims), 3) if claims else 1.0}
    if language in ("en", "ja"):
        scores["language"] = float(language_of(body) == language)
    return Draft(
        body=body,
        citations=tuple(dict.fromkeys(citations)),
        ungrounded=tuple(ungrounded[:_MOST_LISTED]),
        scores=scores,
    )


def language_of(text: str) -> str:
    """`ja`, `en`, or empty for any other."""
    words = len(re.findall("[A-Za-z]+", text))
    if _KANA.search(text) and len(_JAPANESE.findall(text)) > words:
        return "ja"
    return "en" if len(_ENGLISH.findall(text)) > words / 12 else ""


def _claims(text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each figure, date, price and link as written; what it means; and what else it vouches for."""
    for match in _CLAIM.finditer(unicodedata.normalize("NFKC", text)):
        written = match[0].rstrip(".,;:!?")
        parts = {name.rstrip("1234"): part.lower() for name, part in match.groupdict().items() if part}
        if "link" in parts:
            yield written, (re.sub(r"^https?://", "", written.lower()).rstrip("/"),)
        elif "d" in parts:
            month = int(parts["m"]) if parts["m"].isdigit() else _MONTHS.index(parts["m"][:3]) + 1
            day = f"date {month}-{int(parts['d'])}"
            yield written, (f"{day} {parts['y']}", day) if "y" in parts else (day,)
        elif "hour" in parts:
            hour = int(parts["hour"])
            hour = hour % 12 + 12 * (parts["half"] == "pm") if "half" in parts else hour
            yield written, (f"time {hour}:{int(parts.get('minute') or parts.get('fun') or 0)}",)
        elif "number" in parts:
            unit = parts.get("unit", "").strip()
            amount = Decimal(parts["number"].replace(",", "")) * (10_000 if unit == "万" else 1)
            yield written, (f"{amount.normalize()}{'%' if unit == '%' else ''}",)
        else:
            yield written, (written.lower(),)
