"""Splits a reply's text from the quotation that it ends in.

A command has no field for this, since an older service would drop it and then find the digest wrong.
"""

import re

_INTRODUCTION = re.compile(r".*\d{4}-\d\d-\d\d \d\d:\d\d.*[:：]")


def split_quote(text: str) -> tuple[str, str]:
    """The reply's own words, and the quotation with the dated line that introduces it."""
    own, _, last = text.rpartition("\n\n")
    introduction, *lines = last.split("\n")
    quoted = own and lines and all(line.startswith(">") for line in lines)
    return (own, last) if quoted and _INTRODUCTION.fullmatch(introduction[:1000]) else (text, "")
