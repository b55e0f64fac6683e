"""Names and describes each answer by the words that set its questions apart."""

from collections import Counter
from collections.abc import Sequence
from math import log
from textwrap import shorten

from henshin_contracts import ESCALATE, NO_REPLY, WRITE_REPLY
from henshin_decision_agent.learning.glossary import in_english, keywords
from henshin_decision_agent.learning.translations import Version

_DESCRIPTIONS = {
    "en": "The sender asks about: {words}. The reply says: {start}",
    "ja": "{words}についての問い合わせ。返信: {start}",
}
_SAMPLE = 200


def names_and_descriptions(answers: Sequence[Sequence[Version]]) -> list[tuple[str, str]]:
    """Gives each answer its name and description.

    Only words of the answer itself or of three questions are used, so none is one customer's.
    """
    versions = [min(answer, key=lambda version: version.language != "en") for answer in answers]
    counted = [
        Counter(
            word for question in version.questions[-_SAMPLE:] for word in dict.fromkeys(keywords(question))
        )
        for version in versions
    ]
    shares = [
        {word: count / min(len(version.questions), _SAMPLE) for word, count in counts.items()}
        for version, counts in zip(versions, counted, strict=True)
    ]
    spread: Counter[str] = Counter()
    for own in shares:
        spread.update(own)
    taken, named = {ESCALATE, NO_REPLY, WRITE_REPLY}, []
    for version, counts, own in zip(versions, counted, shares, strict=True):
        said = dict.fromkeys(keywords(version.wording.text))
        scores = {
            word: (own.get(word, 0) + 0.02)
            * log(1 + len(versions) / (spread[word] + 0.5))
            * (2 if word in said else 1)
            for word in (*said, *(word for word, count in counts.items() if count >= 3 and own[word] > 0.2))
        }
        words = list({word[:4]: word for word in sorted(scores, key=scores.__getitem__)}.values())
        words.sort(key=lambda word: -scores[word])
        words = [word for word in words if scores[word] >= 0.25 * scores[words[0]]]
        name = _name(words, version.questions[-_SAMPLE:], taken)
        taken.add(name)
        text = " ".join(version.wording.text.split())
        if version.language == "ja":
            listed, start = (
                "・".join([word for word in words if len(word) > 1][:3]),
                text.partition("。")[0][:80],
            )
        else:
            listed, start = ", ".join(words[:4]), shorten(text, 120, placeholder="…")
        form = _DESCRIPTIONS.get(version.language, _DESCRIPTIONS["en"])
        named.append((name, form.format(words=listed, start=start)))
    return named


def _name(words: Sequence[str], questions: Sequence[str], taken: set[str]) -> str:
    usable = [word for word in words[:8] if in_english(word)]

    def place(word: str) -> float:
        found = [question.casefold().find(word) / len(question) for question in questions if question]
        places = [one for one in found if one >= 0]
        return sum(places) / len(places) if places else 1

    name = "answer"
    for length in range(2, 5):
        parts = (part for word in sorted(usable[:length], key=place) for part in in_english(word))
        name = "_".join(dict.fromkeys(parts))[:50].strip("_") or name
        if name not in taken:
            return name
    return next(f"{name}_{n}" for n in range(2, len(taken) + 2) if f"{name}_{n}" not in taken)
