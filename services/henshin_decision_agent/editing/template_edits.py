"""Finds where in its template a person changed a proposed reply, so that values and conditions stay."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

_SENTENCE = re.compile(r"\S.*?(?:[。！？]+|[.!?]+(?=\s)|$)", re.MULTILINE)


class Edit(NamedTuple):
    start: int
    end: int
    """The stretch of the template that the text replaces. It is empty where the text was added."""
    text: str
    before: str = ""
    after: str = ""
    """The spaces or line breaks that set an added text apart."""


def edits_of(template: str, proposal: str, reply: str) -> Iterator[Edit]:
    """Finds the edits, by whole sentences. A change to one that holds a value is left out."""
    old, new = list(_SENTENCE.finditer(proposal)), list(_SENTENCE.finditer(reply))
    said = [one[0].strip() for one in old]
    places = _places(template, said)
    matcher = SequenceMatcher(None, said, [one[0].strip() for one in new], autojunk=False)
    for change, first, last, start, end in matcher.get_opcodes():
        if change == "equal":
            continue
        text = reply[new[start].start() : new[end - 1].end()].strip() if end > start else ""
        if first < last:
            fixed = [place for place in places[first:last] if place]
            # A greeting with the customer's name in it can be changed along with the sentence below.
            if fixed and not re.search(r"\{[{%]", template[fixed[0][0] : fixed[-1][1]]):
                yield Edit(fixed[0][0], fixed[-1][1], text)
        elif first and (above := places[first - 1]):
            yield Edit(above[1], above[1], text, before=reply[new[start - 1].end() : new[start].start()])
        elif first < len(old) and (below := places[first]):
            yield Edit(below[0], below[0], text, after=reply[new[end - 1].end() : new[end].start()])
        elif first and (signature := template.rstrip().rfind("\n\n")) > 0:
            yield Edit(signature + 2, signature + 2, text, after="\n\n")


def _places(template: str, sentences: list[str]) -> list[tuple[int, int] | None]:
    """Where each sentence stands in the template's text, word for word."""
    places: list[tuple[int, int] | None] = []
    start = len(template.partition("\n")[0]) if template.lower().startswith("subject:") else 0
    for sentence in sentences:
        at = template.find(sentence, start)
        places.append((at, at + len(sentence)) if at >= 0 else None)
        start = at + len(sentence) if at >= 0 else start
    return places


def with_edits(template: str, edits: list[Edit]) -> str:
    """Applies edits to a template. Of those that overlap, the first in the list counts."""
    apart: list[Edit] = []
    for edit in edits:
        if all(edit.end <= one.start or one.end <= edit.start for one in apart):
            apart.append(edit)
    for start, end, text, before, after in sorted(apart, reverse=True):
        rest = template[end:] if text else template[end:].lstrip(" ")
        template = f"{template[:start]}{before}{text}{after}{rest}"
    return re.sub(r"\n{3,}", "\n\n", template)
