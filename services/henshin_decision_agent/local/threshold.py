"""Sets how sure the local decider must be, from its guesses at mail that it was not shown."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Rows = NDArray[np.float64]
"""Of the trials that would be answers: their scores, whether they were right, and their weights."""

# Trials this near a threshold count in part, so that no single one moves it far.
_BLUR = 0.05


class Trial(NamedTuple):
    score: float
    """Minus infinity for a guess of `escalate`, which is never an answer."""
    right: bool


class Aim(NamedTuple):
    precision: float
    expected_noise: float
    """Mistakes among the surest guesses are taken for wrong labels, and forgiven, beyond this share."""
    most_noise: float
    least_answered: float
    """The share of right guesses that stay above the threshold, whatever the precision."""


class Aims(NamedTuple):
    lowest: float
    """Where actions are few and far apart, trials allow any threshold, and say little about real mail."""
    withheld: Aim
    escalated: Aim
    verdicts: Aim


BY_WORDS = Aims(0.44, Aim(0.92, 0.02, 0.15, 0.4), Aim(0.935, 0.02, 0.15, 0.5), Aim(0.94, 0.02, 0.05, 0.4))
BY_MEANING = Aims(0.98, Aim(0.90, 0.01, 0.15, 0.4), Aim(0.96, 0.02, 0.15, 0.4), Aim(0.955, 0.02, 0.05, 0.4))
# With this many real mails, they have half the say.
_HALF_SAY = 40


class Trials(NamedTuple):
    own: Sequence[Trial]
    """Of the playbook's examples of actions."""
    withheld: Sequence[Trial]
    """Of the same examples, with their whole action withheld, so that they play strangers."""
    escalated: Sequence[Trial]
    """Of the playbook's `escalate` examples."""
    verdicts: Sequence[Trial]
    """Of the team's mail."""


def threshold(trials: Trials, aims: Aims) -> float:
    """Works out the score from which a guess is sure.

    Each kind of trial gives a threshold. The closer a kind is to the team's mail, the more say it has.
    """
    own, labelled = _rows(trials.own, 1), _rows(trials.own, 1, trials.escalated, 1)
    verdicts = _rows(trials.verdicts, 1)
    # A withheld action's close relative is a true mistake, however sure, so only `own` shows wrong labels.
    found = _lowest(_rows(trials.own, 3, trials.withheld, 1), own, aims.withheld, aims.lowest)
    for count, rows, aim in (
        (len(trials.escalated), labelled, aims.escalated),
        (len(trials.verdicts), verdicts, aims.verdicts),
    ):
        better = _lowest(rows, rows, aim, aims.lowest)
        if found is None or better is None:
            found = found or better
        else:
            found += (better - found) * count**2 / (count**2 + _HALF_SAY**2)
    return found or inf


def _rows(some: Sequence[Trial], weight: float, others: Sequence[Trial] = (), theirs: float = 0) -> Rows:
    mix = ((some, weight), (others, theirs))
    rows = [(*trial, share / len(group)) for group, share in mix for trial in group if trial.score > -inf]
    return np.array(rows).reshape(-1, 3).T


def _precision(rows: Rows, thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
    scores, right, weights = rows
    above = expit((scores - thresholds[:, None]) / _BLUR) * weights
    return np.asarray((above * right).sum(axis=1) / above.sum(axis=1))


def _lowest(rows: Rows, labelled: Rows, aim: Aim, lowest: float) -> float | None:
    """The lowest threshold that meets the aim. None where no guess was right."""
    scores, right, _ = rows
    if not right.any():
        return None
    highest, surest = np.quantile(scores[right > 0], [1 - aim.least_answered, 0.6])
    noise = np.clip(1 - _precision(labelled, np.array([surest]))[0] - aim.expected_noise, 0, aim.most_noise)
    candidates = np.linspace(lowest, max(highest, lowest), 100)
    good = candidates[_precision(rows, candidates) >= aim.precision * (1 - noise)]
    return float(good[0] if len(good) else candidates[-1])
