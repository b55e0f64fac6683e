"""Takes a reply apart: its salutation, its sentences, and its signature."""

import re
from typing import NamedTuple

from henshin_decision_agent.learning.pairs import Pair, customer_of
from henshin_decision_agent.learning.stock_phrases import ADDRESSEE, SALUTATION, SIGN_OFF, is_courtesy
from henshin_decision_agent.learning.words import LINK, UNSPACED, mentions, name_parts, tokens
from henshin_decision_agent.local.sentences import plain

LONGEST_REPLY = 6000
RULE = re.compile(r"[-_=*~─━ー＝＊・+#☆★◆◇■□ ]{4,}")
_ITEM = re.compile(r"[-*•・●■◆▼※【①-⑳]|[(（]?\d{1,2}[.)）．](?!\d)|[^:：.。、,]{1,20}(?:: |：)\S")
_END = re.compile(
    r"(?<=[。！？])(?![。！？」）)])\s*"
    r"|(?<=[.!?])(?<!\b[A-Z]\.)(?<!^\d\.)(?<!\b(?:Mr|Ms|Dr|No|no|St)\.)(?<!Mrs\.)(?<!\b[a-z]\.[a-z]\.)\s+"
)
_FINISHED = re.compile(r"(?:[.!?:。！？：]|ます|です|ません|ください|ませ|した)[\"')）」]?$")
_JAPANESE = re.compile(f"[{UNSPACED}、。]")
_PROSE = re.compile(r"(?:\b[a-z']+\b.*){4}|[a-z]{2}[.!?]$|。|ます|です|ください")
_NAME_LINE = re.compile(r"[-–—~ ]*[^\d:：・*•]{1,50}")
_HONOURED = re.compile(
    r"(?<![\u3005\u3400-\u9fff\u30a1-\u30fc])(?![お皆同仕多模各奥神王異一客])"
    r"(?:[\u3005\u3400-\u9fff]{1,5}|[\u30a1-\u30fc]{2,10}) ?(?<![客皆同仕多模])(?:様|さま)(?![々子式])"
)


class Sentence(NamedTuple):
    text: str
    """As written, less the customer's name where it only addresses them."""
    key: str
    """The same for sentences that differ only in figures, punctuation and letter case."""
    gap: str
    """What stood before it: nothing, a space, a line break or an empty line."""
    courtesy: bool
    named: bool
    """Whether it still holds the customer's name."""


class Reply(NamedTuple):
    pair: Pair
    customer: str
    salutation: str
    """Its first word, such as Hi."""
    sentences: list[Sentence]
    signature: list[str]


def read_reply(pair: Pair) -> Reply:
    lines = [" ".join(line.split()) for line in pair.reply[:LONGEST_REPLY].strip().splitlines()]
    salutation, addressed, lines = _without_salutation(lines)
    start = _signature_start(lines)
    names = name_parts(f"{pair.name} {addressed}")
    sentences, question = [], "".join(pair.question.split())
    for gap, line in _unwrapped(lines[:start]):
        for written in filter(None, _END.split(line)):
            text = _impersonal(written, names)
            # A quotation that the mail program did not mark is the customer's words.
            repeated = len(written) > 15 and "".join(written.lstrip(">＞").split()) in question
            if not repeated and (key := " ".join(tokens(text))):
                simple = plain(text)
                sentences.append(Sentence(text, key, gap, is_courtesy(simple), mentions(simple, names)))
            gap = "" if _JAPANESE.search(written) else " "
    return Reply(pair, customer_of(pair), salutation, sentences, list(filter(None, lines[start:])))


def addressee(reply: str) -> str:
    """The name that a reply greets."""
    return _without_salutation([line.strip() for line in reply.strip().splitlines()[:4]])[1]


def _without_salutation(lines: list[str]) -> tuple[str, str, list[str]]:
    """Splits off a salutation, and gives its first word, whom it names, and the rest.

    A Japanese one may have the company on a line above.
    """
    if lines and (hello := SALUTATION.match(lines[0])):
        named = " ".join(re.findall(r"\b[A-Z]\w+", lines[0][hello.end("word") : hello.end()]))
        rest = lines[0][hello.end() :]
        return hello["word"].capitalize(), named, [rest[:1].upper() + rest[1:], *lines[1:]]
    for number, line in enumerate(lines[:4]):
        if ADDRESSEE.fullmatch(line):
            return "", re.sub("お客|ご?担当者|様|さま|さん|御中", " ", line), lines[number + 1 :]
        if _PROSE.search(line):
            break
    return "", "", lines


def _signature_start(lines: list[str]) -> int:
    first = next((number for number, line in enumerate(lines) if line), 0)
    start = next(
        (n for n, line in enumerate(lines) if n > first and SIGN_OFF.fullmatch(plain(line))), len(lines)
    )
    # Without a sign-off, it starts at a rule or a name below the last sentence.
    for number in range(start - 1, first, -1):
        line, above = lines[number], next(filter(None, reversed(lines[:number])), "")
        if _PROSE.search(LINK.sub("", line)):
            break
        introduced = re.search(r"[:：]$|(?:以下|下記|次)の", above)
        opens = RULE.fullmatch(line) or (_NAME_LINE.fullmatch(line) and not _ITEM.match(line.lstrip("- ")))
        listed = line.startswith("- ") and (above.startswith("- ") or len(line.split()) > 3)
        if opens and not introduced and not listed and (not lines[number - 1] or _FINISHED.search(above)):
            start = number
    return start


def _unwrapped(lines: list[str]) -> list[tuple[str, str]]:
    """Each line with the gap before it, after joining those that were broken inside a sentence."""
    joined: list[tuple[str, str]] = []
    above = ""
    for line in lines:
        if line and above and _runs_on(above, line):
            gap, start = joined.pop()
            tight = _JAPANESE.match(above[-1]) or _JAPANESE.match(line)
            joined.append((gap, start + ("" if tight else " ") + line))
        elif line:
            joined.append(("\n" if above else "\n\n", line))
        above = line
    return joined


def _runs_on(above: str, line: str) -> bool:
    if _JAPANESE.search(above):
        broken = re.search("[、ぁ-ん]$", above) or len(above) >= 28
        return bool(broken) and not (_FINISHED.search(above) or _ITEM.match(line) or LINK.match(line))
    if _FINISHED.search(above) or re.match(r"[-*•] |\d{1,2}[.)] ", line):
        return False
    return len(above) + len(line.split()[0]) >= 58 or (line[0].islower() and not LINK.match(line))


def _impersonal(sentence: str, names: list[str]) -> str:
    if "様" in sentence or "さま" in sentence:
        sentence = _HONOURED.sub("お客様", sentence)
    if not any(name in sentence for name in names):
        return sentence
    name = rf"(?:(?:Mr|Ms|Mrs|Dr)\.? )?(?:(?:{'|'.join(map(re.escape, names))}) ?)+"
    sentence = re.sub(rf"{name}(?:様|さま|さん)", "お客様", sentence)
    sentence = re.sub(rf", {name}(?=[,.!?:]|$)", "", sentence)
    return re.sub(rf"^{name}, (\w)", lambda start: start[1].upper(), sentence)
