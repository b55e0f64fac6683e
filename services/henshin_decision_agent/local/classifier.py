"""Guesses a text's action from examples, and tells whether the guess is sure enough to act on."""

import random
from collections import Counter
from collections.abc import Sequence
from math import inf
from statistics import median
from typing import Literal, NamedTuple

import numpy as np

from henshin_contracts import ESCALATE
from henshin_decision_agent.local.neighbours import Floats, Neighbours, Vote
from henshin_decision_agent.local.threshold import BY_MEANING, BY_WORDS, Trial, Trials, threshold
from henshin_runtime.embeddings import Embedder

ENOUGH_EXAMPLES = 3
_MOST_TRIALS = 600

Use = Literal["firm", "unless_routine", "trial_only"]


class Example(NamedTuple):
    text: str
    action: str
    line: int = 0
    """In examples.csv. Without one, the example comes from verdicts."""
    case: str = ""
    use: Use = "firm"


class Guess(NamedTuple):
    action: str
    score: float
    likeness: float
    """To `nearest`, from 0 to 1."""
    nearest: Example
    sure: bool
    ranking: tuple[str, ...]


class Classifier:
    def __init__(self, examples: Sequence[Example], embedder: Embedder | None = None) -> None:
        """Trains on the examples.

        Needs firm examples of two actions. With too few of them, it guesses but is never sure.
        """
        self._examples = examples
        self._actions = sorted({one.action for one in examples})
        numbers = {action: number for number, action in enumerate(self._actions)}
        self._labels = np.array([numbers[one.action] for one in examples])
        texts = [one.text for one in examples]
        self._neighbours = Neighbours(texts, self._labels, numbers.get(ESCALATE, -1), embedder)
        self._ignored = np.array([one.use == "trial_only" for one in examples])
        counts = Counter(one.action for one in examples if one.use != "trial_only")
        self.calibrated = sum(count >= ENOUGH_EXAMPLES for count in counts.values()) >= 2
        trials = self._try_examples() if self.calibrated else Trials((), (), (), ())
        self._threshold = threshold(trials, BY_MEANING if embedder else BY_WORDS)
        self._trials = np.array([trial for group in trials for trial in group]).reshape(-1, 2)
        answerable = trials.own or trials.verdicts
        answered = sum(one.right and one.score >= self._threshold for one in answerable)
        self.answers = answered / max(len(answerable), 1)
        """The share of the examples of actions that get their action when they are left out."""

    def guess(self, text: str, without: int | None = None) -> Guess:
        """Guesses the text's action. `without` is the index of an example to leave out."""
        vote = self._vote(self._neighbours.likeness(text), without)
        ranking = tuple(self._actions[label] for label in vote.labels)
        nearest, sure = self._examples[vote.nearest], vote.score >= self._threshold
        return Guess(ranking[0], vote.score, vote.likeness, nearest, sure, ranking)

    def confidence(self, guess: Guess) -> float | None:
        """How often trials with at least this score were right, strangers included."""
        if not len(self._trials):
            return None
        scores, right = self._trials.T
        # Above the top tenth, trials are too few to give a rate.
        right = right[scores >= min(guess.score, np.quantile(scores, 0.9, method="lower"))]
        return round(float((right.sum() + 1) / (len(right) + 2)), 3)

    def _vote(self, likeness: Floats, without: int | None) -> Vote:
        left_out = self._ignored.copy()
        if without is not None:
            left_out[without] = True
        return self._neighbours.vote(likeness, left_out)

    def _trial(self, number: int, vote: Vote) -> Trial:
        if self._actions[vote.labels[0]] == ESCALATE:
            return Trial(-inf, False)
        return Trial(vote.score, bool(vote.labels[0] == self._labels[number]))

    def _try_examples(self) -> Trials:
        """Also sets aside each lone denial of a mail that is routine by all the other examples."""
        numbered = list(enumerate(self._examples))
        written = [number for number, one in numbered if one.line]
        random.Random(0).shuffle(written)
        own, withheld, escalated, verdicts = [], [], [], {}
        for number in [one for one in written if self._examples[one].action != ESCALATE][:_MOST_TRIALS]:
            likeness = self._neighbours.likeness(self._examples[number].text)
            own.append(self._trial(number, self._vote(likeness, number)))
            stranger = self._neighbours.vote(likeness, self._ignored | (self._labels == self._labels[number]))
            withheld.append(self._trial(number, stranger))
        for number in [one for one in written if self._examples[one].action == ESCALATE][:_MOST_TRIALS]:
            escalated.append(self._left_out(number))
        for number in [number for number, one in numbered if not one.line][-_MOST_TRIALS:]:
            verdicts[number] = self._left_out(number)
        routine = median([trial.score for trial in (*own, *verdicts.values()) if trial.right] or [inf])
        for number, one in numbered:
            if one.use == "unless_routine":
                self._ignored[number] = (verdicts.get(number) or self._left_out(number)).score >= routine
        return Trials(own, withheld, escalated, list(verdicts.values()))

    def _left_out(self, number: int) -> Trial:
        return self._trial(number, self._vote(self._neighbours.likeness(self._examples[number].text), number))
