"""Swaps personal identifiers for placeholders on the way to a model, and back on the way home."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from stdnum import iban, luhn
from stdnum.jp import in_ as my_number

PLACEHOLDER = re.compile(r"\[(?:EMAIL|PHONE|CARD|IBAN|MY_NUMBER)_\d+\]")

# One character for one, so that a position in the plain text is the same position in the original.
_PLAIN = (
    {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
    | dict.fromkeys(map(ord, "‐‑‒–—―−ーｰ"), ord("-"))
    | dict.fromkeys(map(ord, "\u3000\u00a0\u2009\u202f\u200b\t"), ord(" "))
)
_LETTER = r"A-Za-z0-9\u00c0-\u024f\u0370-\u052f"
_LABEL = rf"[{_LETTER}-]{{1,63}}"
# A link writes the at sign as %40, and a Japanese keyboard gives 。 for the dot.
_EMAIL = re.compile(
    rf"[{_LETTER}_][{_LETTER}._%+'&=-]{{0,63}}(?:@|%40){_LABEL}(?:(?:\.{_LABEL}){{1,8}}|(?:。{_LABEL}){{1,8}})"
)
_IBAN = re.compile(
    r"(?:(?<![A-Z0-9])|(?<=IBAN))[A-Z]{2} ?[0-9]{2}(?=((?:[ .>\r\n-]{0,4}[A-Z0-9]){11,30}))",
    re.IGNORECASE | re.ASCII,
)
_HARMLESS = re.compile(
    r"(?<![0-9.-])(?:(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d|[0-3]?\d([-./])[0-3]?\d\2(?:19|20)\d\d)(?![-.]?[0-9])"
    # A case's or a trace's id.
    r"|(?<![0-9A-Za-z])(?=[0-9]*[a-f])(?:[0-9a-f]{20}|[0-9a-f]{32})(?![0-9A-Za-z])"
    r"|〒 ?\d{3}-\d{4}(?![-\d])|(?<= )[0-2]?\d(?=:[0-5]\d(?!\d))"
)
_OPENING = r"(?:\(\+|\+ ?\(?|\()?"
_DIGITS = re.compile(rf"{_OPENING}[0-9]+(?:[ .()/>\r\n_・･の─━-]{{1,5}}[0-9]+)*")
_GROUP = re.compile(rf"{_OPENING}([0-9]+)")
_NORTH_AMERICAN = re.compile(r"(?:1[ .-]?)?\(?[2-9][0-9]{2}[ .)-]{1,2}[0-9]{3}[ .-][0-9]{4}")
_DIALLED = re.compile(r"\(?(?:[0-9]+[ )-]{1,2}){0,3}[0-9]{4,}")
_LONGEST_IDENTIFIER = 400
_MOST_DIGITS = 19

Found = tuple[int, int, str]


class Mask:
    """One case's placeholders. The same value gets the same one, however it is spaced."""

    def __init__(self) -> None:
        self._placeholders: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._hidden: dict[str, str] = {}

    def hide(self, value: Any) -> Any:
        """Replaces identifiers with placeholders, in text or in JSON data."""
        return _each_text(value, self._hide)

    def restore(self, value: Any) -> Any:
        """Puts the values back for their placeholders.

        A placeholder that this mask never gave out stays as it is.
        """
        return _each_text(value, lambda text: PLACEHOLDER.sub(lambda m: self._values.get(m[0], m[0]), text))

    def hidden_in(self, text: str) -> list[str]:
        """The values in the text that a model knows only by their placeholders."""
        return [value for value in self._values.values() if value in text]

    def _hide(self, text: str) -> str:
        if text not in self._hidden:
            pieces, position = list[str](), 0
            for start, end, kind in identifiers(text):
                pieces += text[position:start], self._placeholder(kind, text[start:end])
                position = end
            self._hidden[text] = "".join((*pieces, text[position:]))
        return self._hidden[text]

    def _placeholder(self, kind: str, value: str) -> str:
        plain = value.translate(_PLAIN).lower()
        same = plain if kind == "EMAIL" else _bare(plain)
        if same not in self._placeholders:
            self._counts[kind] += 1
            self._placeholders[same] = placeholder = f"[{kind}_{self._counts[kind]}]"
            self._values[placeholder] = value
        return self._placeholders[same]


def clipped(text: str, length: int) -> str:
    """Cuts text to a length.

    Ends before an identifier that it would cut, since the mask cannot recognise a part of one.
    """
    if len(text) <= length:
        return text
    offset = max(length - _LONGEST_IDENTIFIER, 0)
    near = identifiers(text[offset : length + _LONGEST_IDENTIFIER])
    return text[: next((offset + start for start, end, _ in near if start < length - offset < end), length)]


def identifiers(text: str) -> list[Found]:
    """Start, end and kind of each, in order."""
    plain, found = text.translate(_PLAIN), list[Found]()
    for finder in (_addresses, _ibans, _harmless, _numbers):
        pieces, position = list[str](), 0
        for start, end, kind in finder(plain):
            if start >= position:
                found.append((start, end, kind))
                pieces += plain[position:start], "#" * (end - start)
                position = end
        plain = "".join((*pieces, plain[position:]))
    return sorted(one for one in found if one[2])


def _addresses(text: str) -> Iterator[Found]:
    for match in _EMAIL.finditer(text) if "@" in text or "%40" in text else ():
        yield *match.span(), "EMAIL"


def _ibans(text: str) -> Iterator[Found]:
    for match in _IBAN.finditer(text):
        # The words that follow look like more of the number, so each possible end is tried.
        for end in range(match.end(1), match.end() + 10, -1):
            whole = text[end - 1].isalnum() and not (
                text[end : end + 1].isascii() and text[end : end + 1].isalnum()
            )
            if whole and iban.is_valid(_bare(text[match.start() : end]), check_country=False):
                yield match.start(), end, "IBAN"
                break


def _bare(written: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", written)


def _harmless(text: str) -> Iterator[Found]:
    """Finds dates, hours and postal codes, only so that they do not pass for part of a phone number."""
    for match in _HARMLESS.finditer(text):
        yield *match.span(), ""


def _numbers(text: str) -> Iterator[Found]:
    for run in _DIGITS.finditer(text):
        readings = list(_readings(text, list(_GROUP.finditer(text, *run.span()))))
        ends = {start: end for start, end, _ in readings}
        current = None
        for start, end, kind in readings:
            if current is None or start >= current[1]:
                if current:
                    yield current
                current = start, end, kind
            elif end > current[1]:
                # Either of two overlapping readings may be the real one, so the rest of this one is hidden
                # too, unless the next number covers it.
                following = _GROUP.search(text, current[1])
                if not (following and ends.get(following.start(), 0) >= end):
                    current = current[0], end, current[2]
        if current:
            yield current


def _readings(text: str, groups: list[re.Match[str]]) -> Iterator[Found]:
    """The longest identifier from each group on, since an expiry or a second number may follow closely."""
    for index, first in enumerate(groups):
        digits, best = "", None
        for last in groups[index : index + 8]:
            digits += last[1]
            if len(digits) > _MOST_DIGITS:
                break
            if kind := _kind(text[first.start() : last.end()], digits):
                best = first.start(), last.end(), kind
        if best:
            yield best


def _kind(written: str, digits: str) -> str | None:
    if len(digits) < 8:
        return None
    if "+" in written:
        return "PHONE" if len(digits) <= 15 else None
    if len(digits) >= 13 and digits[0] in "123456" and luhn.is_valid(digits):
        return "CARD"
    if len(digits) == 12 and my_number.is_valid(digits):
        return "MY_NUMBER"
    # Most countries start a national number with 0, and an international one with 00.
    if digits[0] == "0" and 9 <= len(digits) <= (15 if digits[1] == "0" else 12):
        return "PHONE"
    if _NORTH_AMERICAN.fullmatch(written):
        return "PHONE"
    if len(digits) in (10, 11, 12) and _DIALLED.fullmatch(written):
        # It is large, and memory uses this module even where there is no model.
        import phonenumbers

        readings = (phonenumbers.parse(digits, region) for region in ("US", "JP", "IN"))
        return "PHONE" if any(map(phonenumbers.is_valid_number, readings)) else None
    return None


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {_each_text(key, change): _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(item, change) for item in value]
    if isinstance(value, int) and (changed := change(str(value))) != str(value):
        return changed
    return value
