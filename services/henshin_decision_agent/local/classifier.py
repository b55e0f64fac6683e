"""A linear classifier that learns, from its examples alone, how sure it must be to answer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.svm import LinearSVC

from henshin_contracts import ESCALATE
from henshin_decision_agent.local.features import Features

Floats = NDArray[np.float64]
Labels = NDArray[np.intp]

ENOUGH_EXAMPLES = 5
_FOLDS = 5
_ENOUGH_TRIALS = 6000
_MOST_ROUNDS = 3
# The precision that answers must reach, by the share of mail that is about something else.
_PRECISION = {0.0: 0.965, 0.25: 0.90}
# Where actions are few and far apart, trials allow any threshold, and say little about real strangers.
_LOWEST_THRESHOLD = 0.4


class Guess(NamedTuple):
    action: str
    score: float
    likeness: float
    """To the action's nearest example, from 0 to 1."""
    sure: bool
    ranking: tuple[str, ...]


class Trials(NamedTuple):
    """Guesses at examples that the guesser had not seen."""

    scores: Floats
    right: NDArray[np.bool_]
    stranger: NDArray[np.bool_]


def _fit(examples: csr_array, labels: Labels) -> tuple[NDArray[np.float32], Floats]:
    """Weights by column and label, and each label's offset."""
    svm = LinearSVC(C=2, tol=0.05, dual=True, random_state=0).fit(examples, labels)
    weights, offsets = svm.coef_, svm.intercept_
    if len(svm.classes_) == 2:
        weights, offsets = np.vstack([-weights, weights]), np.hstack([-offsets, offsets])
    return np.ascontiguousarray(weights.T, dtype=np.float32), offsets


def _score(margins: Floats, likeness: Floats | float) -> Floats:
    """High for a text well inside one action, clear of the next, and close to a real example."""
    ranked = np.sort(margins)
    best, second = ranked[..., -1], ranked[..., -2]
    return np.asarray(best + (best - second) / 2 + likeness / 2)


def _trials(examples: csr_array, labels: Labels, escalate: int) -> Iterator[Trials]:
    """Each fold withholds a fifth of the examples, and a fifth of the actions whole, to play strangers."""
    random, actions = np.random.default_rng(0), labels.max() + 1
    for _ in range(_MOST_ROUNDS):
        example_fold = np.lexsort((random.random(len(labels)), labels)).argsort() % _FOLDS
        action_fold = random.permutation(actions) % _FOLDS
        for fold in range(_FOLDS):
            stranger = (action_fold[labels] == fold) & (labels != escalate) & (actions > 2)
            kept = (example_fold != fold) & ~stranger
            known, seen_labels = np.unique(labels[kept], return_inverse=True)
            if len(known) < 2 or kept.all():
                continue
            seen, unseen = examples[kept], examples[~kept]
            weights, offsets = _fit(seen, seen_labels)
            margins = unseen.astype(np.float32) @ weights + offsets
            best, likeness = margins.argmax(axis=1), np.zeros(len(margins))
            for label in np.unique(best):
                alike = unseen[best == label] @ seen[seen_labels == label].T
                likeness[best == label] = alike.max(axis=1).toarray().ravel()
            # A guess of `escalate` is never an answer, however sure.
            scores = np.where(known[best] == escalate, -inf, _score(margins, likeness))
            yield Trials(scores, known[best] == labels[~kept], stranger[~kept])


def threshold(trials: Trials) -> float:
    """The lowest score above which the trials were precise enough."""
    order = np.argsort(-trials.scores)
    scores, right, stranger = trials.scores[order], trials.right[order], trials.stranger[order]
    good = np.isfinite(scores)
    for share, precision in _PRECISION.items():
        weights = np.where(stranger, share / max(stranger.sum(), 1), (1 - share) / max((~stranger).sum(), 1))
        good &= np.cumsum(weights * right) >= precision * np.cumsum(weights)
    return max(float(scores[good][-1]), _LOWEST_THRESHOLD) if good.any() else inf


class Classifier:
    def __init__(self, texts: Sequence[str], actions: Sequence[str]) -> None:
        """Needs examples of two actions. With too few of them, it guesses but is never sure."""
        self._actions = sorted(set(actions))
        numbers = {action: number for number, action in enumerate(self._actions)}
        labels = np.array([numbers[action] for action in actions])
        self._features = Features(texts)
        examples = self._features.matrix(texts)
        self.calibrated = sum(count >= ENOUGH_EXAMPLES for count in Counter(actions).values()) >= 2
        folds: list[Trials] = []
        for fold in _trials(examples, labels, numbers.get(ESCALATE, -1)) if self.calibrated else ():
            folds.append(fold)
            if sum(len(one.scores) for one in folds) >= _ENOUGH_TRIALS:
                break
        self._trials = Trials(*map(np.concatenate, zip(*folds, strict=True))) if folds else None
        self._threshold = threshold(self._trials) if self._trials else inf
        # Above this score, trials are too few to give a rate.
        self._top_tenth = np.quantile(self._trials.scores, 0.9, method="lower") if self._trials else inf
        self._weights, self._offsets = _fit(examples, labels)
        self._examples = [examples[labels == label] for label in numbers.values()]

    def guess(self, text: str) -> Guess:
        columns, values = self._features.of(text)
        # Not `@`: waking BLAS's threads costs more than this product.
        margins = np.einsum("i,ij->j", values, self._weights[columns]) + self._offsets
        best = margins.argsort()[-1]
        vector = np.zeros(len(self._weights))
        vector[columns] = values
        likeness = float((self._examples[best] @ vector).max())
        score = float(_score(margins, likeness))
        ranking = tuple(self._actions[label] for label in margins.argsort()[:-5:-1])
        return Guess(self._actions[best], score, likeness, score >= self._threshold, ranking)

    def confidence(self, guess: Guess) -> float | None:
        """How often trials with at least this score were right, strangers included."""
        if self._trials is None:
            return None
        scores = self._trials.scores
        right = self._trials.right[scores >= min(guess.score, self._top_tenth)]
        return round(float((right.sum() + 1) / (len(right) + 2)), 3)
