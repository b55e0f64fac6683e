"""Makes customers' questions fit to keep as examples: what they ask, without who asked."""

import re
from collections import defaultdict
from collections.abc import Sequence

from henshin_decision_agent.learning.pairs import ENOUGH_CUSTOMERS
from henshin_decision_agent.learning.topics import asked
from henshin_decision_agent.learning.words import LINK, UNSPACED, name_parts
from henshin_decision_agent.local.sentences import plain

HIDDEN = "***"

_LONGEST_EXAMPLE = 600
_KANJI = "[\u3005\u3400-\u9fff\u30a1-\u30fc]"
_WORD = re.compile(rf"[^\W\d_{UNSPACED}]+")
_PERSONAL = re.compile(
    "|".join(
        (
            LINK.pattern,
            # A street, a postcode, and a code of letters and digits.
            r"\b\d+\w? (?:[\w'.]+ ){1,3}(?i:street|st|road|rd|avenue|ave|lane|drive|close|court|blvd)\b",
            r"\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b|\b(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{6,}\b",
            r"(?i:(?<=my name is )|(?<=my name's ))[^\s.,]+(?: [A-Z]\w+)*",
            r"(?i:(?<=password is )|(?<=password: ))\S*[^a-z\s.,]\S*",
            r"(?:(?<=\bMr )|(?<=\bMs )|(?<=\bDr )|(?<=\bMrs )|(?<=\b[MD][rs]\. )|(?<=\bMrs\. ))[A-Z]\w+",
            rf"(?:東京都|北海道|大阪府|京都府|{_KANJI}{{2,3}}県){_KANJI}*[市区町村郡][^\s、。にへではを]*",
            rf"{_KANJI}{{1,6}}[市区町村]{_KANJI}*\d[^\s、。にへではを]*",
            rf"(?:株式|有限|合同)会社 ?(?:{_KANJI}|[A-Za-z])+(?:の{_KANJI}{{1,5}}(?=です|と申))?",
            rf"{_KANJI}{{1,20}}(?:株式|有限|合同)会社",
            rf"{_KANJI}{{1,6}}(?: {_KANJI}{{1,4}})?(?<![客皆同仕多模者奥子])(?=様|さん|と申し)",
        )
    ),
    re.ASCII,
)


def masked_questions(questions: Sequence[tuple[str, str, str]]) -> list[str]:
    """Masks names and figures in questions, each given as its text, sender's address and display name.

    A result is empty where nothing is left. A capitalised word is taken for a name unless several customers
    use it, and it is no sender's.
    """
    texts = [asked(text)[:_LONGEST_EXAMPLE] for text, _, _ in questions]
    users: dict[str, set[str]] = defaultdict(set)
    for text, (_, address, _) in zip(texts, questions, strict=True):
        for word in _WORD.findall(text):
            if len(users[word]) < ENOUGH_CUSTOMERS:
                users[word].add(address)
    names = {part for _, _, name in questions for part in name_parts(name)}

    def hide_name(word: re.Match[str]) -> str:
        written = word[0]
        if not written[0].isupper() or len(written) < 2 or len(users.get(written.lower(), ())) > 1:
            return written
        opens = word.start() < 2 or word.string[word.start() - 2] in ".?!"
        rare = len(users.get(written, ())) < ENOUGH_CUSTOMERS and not opens and written.lower() not in users
        return HIDDEN if rare or written in names else written

    masked = []
    for text, (_, address, name) in zip(texts, questions, strict=True):
        text = _PERSONAL.sub(HIDDEN, text)
        local = [part for part in re.split(r"[\W\d_]+", address.partition("@")[0]) if len(part) > 3]
        for part in (*name_parts(name), *_WORD.findall(plain(name).lower()), *local):
            if len(part) > 1 and (not part.islower() or len(users.get(part, ())) < ENOUGH_CUSTOMERS):
                text = (
                    re.sub(rf"(?<![A-Za-z]){re.escape(part)}(?![a-z])", HIDDEN, text)
                    if part in text
                    else text
                )
        text = re.sub(r"\d", "0", _WORD.sub(hide_name, text))
        # A spreadsheet would run a cell that starts with one of these.
        text = re.sub(r"\*{3}(?: ?\*{3})+", HIDDEN, text).lstrip("=+-@ ")
        masked.append(text if re.search(r"[^\W\d_]{2}", text) else "")
    return masked
