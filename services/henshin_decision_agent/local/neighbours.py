"""Guesses a text's action from its nearest examples, by kernel ridge regression on those alone.

Nothing is fitted ahead. So an example sways only the texts near it, and can be left out of a trial exactly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from henshin_decision_agent.local.features import Features
from henshin_runtime.embeddings import Embedder

Floats = NDArray[np.float32]
Numbers = NDArray[np.intp]

_NEIGHBOURS = 64
_SHARPNESS = 1.5
_RIDGE = 0.1
_SHARE_OF_MEANING = 0.7
_WEIGHT_OF_CENTRE = 0.7
# Up to here, a table of every pair takes 25 MB, and is quicker than comparing neighbours anew.
_LARGEST_TABLE = 2500


class Vote(NamedTuple):
    labels: Numbers
    """The neighbours' labels, likeliest first."""
    score: float
    """High for a text well inside one action, clear of the next, and close to a real example."""
    nearest: int
    """The closest example with the likeliest label."""
    likeness: float


def _kernel(likeness: Floats) -> Floats:
    return np.asarray(np.expm1(_SHARPNESS * likeness) / np.expm1(_SHARPNESS), dtype=np.float32)


class Neighbours:
    def __init__(self, texts: Sequence[str], labels: Numbers, mixed: int, embedder: Embedder | None) -> None:
        """Indexes the examples. The examples with the label `mixed` have nothing in common."""
        self._labels, self._mixed, self._embedder = labels, mixed, embedder
        self._features = Features(texts)
        self._words = self._features.matrix(texts).astype(np.float32)
        self._by_word = self._words.T.tocsr()
        self._meanings = embedder.encode(texts) if embedder else None
        self._table = self._among(np.arange(len(texts))) if len(texts) <= _LARGEST_TABLE else None
        self._tightness = np.array([self._tightness_of(labels == label) for label in range(labels.max() + 1)])

    def likeness(self, text: str) -> Floats:
        """How like each example the text is, from 0 to 1."""
        columns, values = self._features.of(text)
        by_words = values.astype(np.float32) @ self._by_word[columns]
        if self._embedder is None or self._meanings is None:
            return np.asarray(by_words)
        # Not `@`: waking BLAS's threads costs more than this product.
        return _joined(by_words, np.einsum("ij,j->i", self._meanings, self._embedder.encode([text])[0]))

    def vote(self, likeness: Floats, without: NDArray[np.bool_] | None = None) -> Vote:
        """Ranks the labels by the nearest examples.

        `without` marks examples to leave out, and must leave one.
        """
        known = np.arange(len(likeness)) if without is None else np.flatnonzero(~without)
        near = known[np.argsort(-likeness[known], kind="stable")[:_NEIGHBOURS]]
        among = self._among(near) if self._table is None else self._table[np.ix_(near, near)]
        weights = np.linalg.solve(_kernel(among) + _RIDGE * np.eye(len(near)), _kernel(likeness[near]))
        labels, first, places = np.unique(self._labels[near], return_index=True, return_inverse=True)
        # The likeness to the centre of a label's examples steadies a guess from few of them.
        totals, counts = (np.bincount(self._labels[known], each)[labels] for each in (likeness[known], None))
        centre = totals / counts / self._tightness[labels]
        centre = np.where(labels == self._mixed, likeness[near[first]], centre)
        support = np.bincount(places, weights) + _WEIGHT_OF_CENTRE * centre
        order = np.argsort(-support)
        nearest = int(near[first[order[0]]])
        runner_up = support[order[1]] if len(order) > 1 else 0
        # Shared words say less than shared meaning does, so without embeddings the lead counts for more.
        clear, close = (0.33, 0.33) if self._embedder else (0.6, 0.15)
        score = support[order[0]] - clear * runner_up + close * likeness[nearest]
        return Vote(labels[order], float(score), nearest, float(likeness[nearest]))

    def _tightness_of(self, examples: NDArray[np.bool_]) -> float:
        """How alike the examples are: the length of their mean vector."""
        square = np.square(self._words[examples].mean(axis=0)).sum()
        if self._meanings is not None:
            square = _joined(square, np.square(self._meanings[examples].mean(axis=0)).sum())
        return float(np.sqrt(square)) or 1

    def _among(self, examples: Numbers) -> Floats:
        words = self._words[examples]
        by_words = (words @ words.T).toarray()
        if self._meanings is None:
            return np.asarray(by_words)
        return _joined(by_words, self._meanings[examples] @ self._meanings[examples].T)


def _joined(by_words: Floats, by_meaning: Floats) -> Floats:
    return np.asarray((1 - _SHARE_OF_MEANING) * by_words + _SHARE_OF_MEANING * by_meaning, dtype=np.float32)
