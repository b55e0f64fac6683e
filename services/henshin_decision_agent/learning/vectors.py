"""Weighs features as sparse vectors, and finds the vectors that are most alike."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from heapq import nlargest
from math import log, sqrt

Vector = dict[str, float]

_INDEXED_FEATURES = 24
_MOST_POSTINGS = 50
_MOST_CANDIDATES = 6


def unit(weights: Mapping[str, float]) -> Vector:
    length = sqrt(sum(weight * weight for weight in weights.values())) or 1
    return {feature: weight / length for feature, weight in weights.items()}


def cosine(first: Vector, second: Vector) -> float:
    return sum(first[feature] * second[feature] for feature in first.keys() & second.keys())


class Nearest:
    """Finds the vectors most like a new one, in a time that does not grow with their number."""

    def __init__(self) -> None:
        self._vectors: list[Vector] = []
        self._postings: dict[str, list[int]] = defaultdict(list)

    def add(self, vector: Vector) -> None:
        for feature in nlargest(_INDEXED_FEATURES, sorted(vector), key=vector.__getitem__):
            if len(self._postings[feature]) < _MOST_POSTINGS:
                self._postings[feature].append(len(self._vectors))
        self._vectors.append(vector)

    def to(self, vector: Vector, least: float) -> list[tuple[float, int]]:
        """The likeness and position of each, the best first."""
        hits = Counter(number for feature in sorted(vector) for number in self._postings.get(feature, ()))
        scored = ((cosine(vector, self._vectors[n]), n) for n, _ in hits.most_common(_MOST_CANDIDATES))
        return sorted((one for one in scored if one[0] >= least), key=lambda one: -one[0])


def rarities(documents: Iterable[Iterable[str]]) -> dict[str, float]:
    listed = list(documents)
    counts = Counter(feature for document in listed for feature in document)
    return {feature: log(1 + (len(listed) + 10) / (count + 2)) for feature, count in counts.items()}
