"""Tells which answers in different languages are the same answer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import sqrt

import numpy as np

from henshin_decision_agent.learning.common_wording import Wording
from henshin_decision_agent.learning.glossary import english_terms
from henshin_decision_agent.learning.pairs import Embed
from henshin_decision_agent.learning.vectors import cosine, unit
from henshin_decision_agent.learning.words import figures

_SAME_MEANING = 0.6
_CLEAR_LEAD = 0.05


@dataclass(frozen=True)
class Version:
    """An answer in one language."""

    language: str
    wording: Wording
    pairs: tuple[int, ...]
    questions: tuple[str, ...]


def across_languages(versions: Sequence[Version], embed: Embed | None) -> list[list[Version]]:
    """Joins versions in different languages where each is clearly the other's best match."""
    languages = np.array([version.language for version in versions])
    if len(set(languages)) < 2:
        return [[version] for version in versions]
    scores = _by_figures(versions)
    if embed:
        scores = np.maximum(scores, _by_meaning(versions, embed))
    answers = {number: [number] for number in range(len(versions))}
    for first, second in np.argwhere(
        np.triu(scores >= _SAME_MEANING) & (languages[:, None] != languages)
    ).tolist():
        rivals = np.r_[
            scores[first, languages == languages[second]], scores[second, languages == languages[first]]
        ]
        joined = answers[first] + answers[second]
        clear = (rivals > scores[first, second] - _CLEAR_LEAD).sum() == 2
        held_back = {versions[number].wording.held_back == "needs_source" for number in joined}
        if clear and len(held_back) == 1 and len(set(languages[joined])) == len(joined):
            answers |= dict.fromkeys(joined, joined)
    return [[versions[n] for n in joined] for number, joined in answers.items() if joined[0] == number]


def _by_figures(versions: Sequence[Version]) -> np.ndarray:
    """Scores each two versions by their figures and terms.

    A link or a price is the same in every language. A small number counts only beside shared terms.
    """
    stated = [set(figures(version.wording.text)) for version in versions]
    ever = [now | version.wording.outdated for now, version in zip(stated, versions, strict=True)]
    counted = [english_terms(version.wording.text, version.questions[-20:]) for version in versions]
    spread = Counter(term for own in counted for term in own)
    terms = [unit({term: count / sqrt(spread[term]) for term, count in own.items()}) for own in counted]
    uses = Counter(figure for own in ever for figure in own)
    scores = np.zeros((len(versions), len(versions)))
    for first, second in combinations(range(len(versions)), 2):
        if versions[first].language == versions[second].language:
            continue
        shared = ever[first] & ever[second]
        if stated[first] - shared and stated[second] - shared:
            continue
        evidence = sum((1 if len(figure) > 2 else 0.5) * 2 / uses[figure] for figure in shared)
        scores[first, second] = scores[second, first] = 0.5 * min(evidence, 1.2) + cosine(
            terms[first], terms[second]
        )
    return scores


def _by_meaning(versions: Sequence[Version], embed: Embed) -> np.ndarray:
    """Scores each two versions by embeddings. Both the answers and their questions must be alike."""
    answers = embed([version.wording.text for version in versions])
    questions = np.array([embed(version.questions[-20:]).mean(axis=0) for version in versions])
    questions /= np.linalg.norm(questions, axis=1, keepdims=True)
    return np.asarray(np.minimum(answers @ answers.T, questions @ questions.T))
