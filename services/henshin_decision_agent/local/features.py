"""Text as TF-IDF vectors of character and word n-grams."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Vector = tuple[NDArray[np.int32], NDArray[np.float64]]
"""The columns that are not zero, and their values."""

_UNSPACED = "\u3005\u3040-\u30ff\u3400-\u9fff"
_TOKENS = re.compile(f"([{_UNSPACED}]+)|([^\\W{_UNSPACED}]+)")
_DIGITS = re.compile(r"\d")


def folded(text: str) -> str:
    """Folds letter case and digits. Which order number a mail names says nothing about what it asks."""
    return _DIGITS.sub("0", text.casefold())


def letter_grams(text: str) -> list[str]:
    grams: list[str] = []
    for unspaced, word in _TOKENS.findall(text):
        token, sizes = (unspaced, (1, 2, 3)) if unspaced else (f" {word} ", (2, 3, 4, 5))
        grams += [token[at : at + size] for size in sizes for at in range(len(token) - size + 1)]
    return grams


def word_grams(text: str) -> list[str]:
    """Splits text into words and pairs of words.

    Japanese has no spaces, but its runs of kanji or katakana are mostly its content words.
    """
    words: list[str] = []
    for unspaced, word in _TOKENS.findall(text):
        words += re.findall("[\u3005\u3400-\u9fff]{1,2}|[\u30a0-\u30ff]+|[\u3040-\u309f]+", unspaced) or [
            word
        ]
    return [*words, *map(" ".join, pairwise(words))]


_KINDS: tuple[tuple[Callable[[str], list[str]], float], ...] = ((letter_grams, 0.8), (word_grams, 0.6))


class Features:
    """Turns texts into vectors. Not scikit-learn's vectorizer, which drops n-grams that it has not seen.

    Here they count towards a text's length, so a text of mostly new words is far from every example.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._columns: list[dict[str, int]] = []
        counts: list[int] = []
        for grams, _ in _KINDS:
            seen = Counter(gram for text in texts for gram in dict.fromkeys(grams(folded(text))))
            self._columns.append({gram: column for column, gram in enumerate(seen, len(counts))})
            counts += seen.values()
        self._width = len(counts)
        # The last entry is for unseen n-grams.
        self._rarity = 1 + np.log((1 + len(texts)) / (1 + np.array([*counts, 0])))

    def of(self, text: str) -> Vector:
        text = folded(text)
        all_columns, all_values = [], []
        for (grams, weight), known in zip(_KINDS, self._columns, strict=True):
            counts = Counter(grams(text))
            columns = np.array([known.get(gram, -1) for gram in counts], dtype=np.int32)
            values = (1 + np.log(list(counts.values()))) * self._rarity[columns]
            values *= weight / (np.sqrt(values @ values) or 1)
            all_columns.append(columns[columns >= 0])
            all_values.append(values[columns >= 0])
        return np.concatenate(all_columns), np.concatenate(all_values)

    def matrix(self, texts: Sequence[str]) -> csr_array:
        columns, values = zip(*map(self.of, texts), strict=True)
        starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
        return csr_array(
            (np.concatenate(values), np.concatenate(columns), starts), shape=(len(texts), self._width)
        )
