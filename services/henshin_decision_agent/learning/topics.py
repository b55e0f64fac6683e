"""Tells whether the questions of some pairs are about one thing."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer

from henshin_decision_agent.learning.replies import Reply
from henshin_decision_agent.learning.words import content_words
from henshin_decision_agent.local.sentences import plain, sentences

LONGEST_QUESTION = 2000
_ENOUGH_TO_JUDGE = 6
_MOST_TERMS = 4000


def asked(question: str) -> str:
    """A question without its greeting and signature."""
    return " ".join(sentences(plain(question[:LONGEST_QUESTION])))


def terms(text: str) -> list[str]:
    """Stems, roughly: a word's first five letters, and each kanji and each two of them."""
    found = []
    for word in content_words(text):
        if word[0] >= "\u3400":
            found += [*word, *(word[at : at + 2] for at in range(len(word) - 1))]
        else:
            found.append(word.removesuffix("s")[:5])
    return found


class Topic(NamedTuple):
    """Some questions, summed up so that likeness among and between them is one product."""

    total: NDArray[np.float32]
    size: int
    squares: float

    def joined(self, other: "Topic") -> "Topic":
        return Topic(self.total + other.total, self.size + other.size, self.squares + other.squares)

    def within(self) -> float:
        return (_dot(self.total, self.total) - self.squares) / max(self.size * (self.size - 1), 1)

    def towards(self, other: "Topic") -> float:
        return _dot(self.total, other.total) / max(self.size * other.size, 1)


def _dot(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    # Not `@`: waking BLAS's threads costs more than this product.
    return float(np.einsum("i,i", first, second))


class Topics:
    def __init__(self, replies: Sequence[Reply], *, one_topic: bool) -> None:
        self._replies = replies
        self._one_topic = one_topic
        self.questions = [asked(reply.pair.question) for reply in replies]
        # The empty term keeps the vocabulary from being empty.
        vectorizer = TfidfVectorizer(analyzer=lambda text: terms(text) or [""], binary=True, dtype=np.float32)
        vectors = vectorizer.fit_transform(self.questions)
        self._vectors = vectors[:, np.argsort(-vectors.getnnz(axis=0), kind="stable")[:_MOST_TERMS]]
        self._squares = np.asarray(self._vectors.multiply(self._vectors).sum(axis=1)).ravel()
        self._users = self._vectors.getnnz(axis=0)
        self._all = self._sum(list(range(len(replies))))

    def of(self, members: Sequence[int]) -> Topic:
        return self._sum(self._one_for_each_customer(members))

    def _one_for_each_customer(self, members: Sequence[int]) -> list[int]:
        """Counts each customer once, since one person's mails are alike whatever they ask."""
        return list({self._replies[member].customer: member for member in members}.values())

    def _sum(self, rows: list[int]) -> Topic:
        total = np.asarray(self._vectors[rows].sum(axis=0)).ravel()
        return Topic(total, len(rows), float(self._squares[rows].sum()))

    def scattered(self, members: Sequence[int]) -> bool:
        """Whether these questions are no more like each other than like the rest. False where few."""
        if self._one_topic or min(len(members), self._all.size - len(members)) < _ENOUGH_TO_JUDGE:
            return False
        size, within, outside = self._spread(members)
        unlike = size >= _ENOUGH_TO_JUDGE and within < (1.4 + 2 / size) * outside and within - outside < 0.04
        return unlike and not self._share_a_term(members)

    def _share_a_term(self, members: Sequence[int]) -> bool:
        """Whether a term sets these questions apart. Long mails on one topic share only a word or two."""
        rows = self._one_for_each_customer(members)
        inside = self._vectors[rows].getnnz(axis=0)
        outside = (self._users - inside) / (self._all.size - len(rows))
        return bool(((inside >= max(5, 0.5 * len(rows))) & (inside / len(rows) > 4 * outside)).any())

    def focused(self, members: Sequence[int]) -> bool:
        """Whether these questions are clearly more like each other than like the rest. False where few."""
        if len(members) < 3:
            return False
        size, within, outside = self._spread(members)
        return size >= 3 and within - outside > 0.03 + 0.25 / size

    def _spread(self, members: Sequence[int]) -> tuple[int, float, float]:
        topic = self.of(members)
        rest = Topic(self._all.total - self._sum(list(members)).total, self._all.size - len(members), 0)
        return topic.size, topic.within(), rest.towards(topic)

    def likeness(self, first: Topic, second: Topic) -> tuple[float, float]:
        """Compares two topics.

        About 1 for questions of one kind and 0 for unrelated ones, and how far chance can move it.
        """
        larger, smaller = (first, second) if first.size >= second.size else (second, first)
        both = first.joined(second)
        rest = self._all.size - both.size
        outside = Topic(self._all.total - both.total, rest, 0).towards(larger) if rest > 5 else 0
        own = larger.within() - outside
        if self._one_topic or larger.size < 3 or own < 0.01:
            return 1, 1
        return (larger.towards(smaller) - outside) / own, 1 / sqrt(smaller.size)
