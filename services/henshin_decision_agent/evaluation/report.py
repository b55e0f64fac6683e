"""Works out the figures of an evaluation."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from pydantic import BaseModel
from scipy.stats import binomtest

from henshin_contracts import ESCALATE, Choice, Usage


class Result(NamedTuple):
    line: int
    expected: str
    guess: str
    """The likeliest action, even where the choice was to escalate."""
    choice: Choice
    usage: Usage = Usage()
    failure: str | None = None
    by_rule: bool = False


class Figures(BaseModel):
    """Accuracy, coverage and precision. A share of nothing is None."""

    n: int
    accuracy: float | None
    coverage: float | None
    precision: float | None
    intervals: dict[str, tuple[float, float]]
    """95% Wilson intervals of the three shares."""


class Confusion(BaseModel):
    expected: str
    chosen: str
    lines: list[int]


class Drafts(BaseModel):
    n: int
    scores: dict[str, float]
    """The mean of each score, over the drafts that have it."""


class Report(Figures):
    decider: str
    actions: dict[str, Figures]
    confusions: list[Confusion]
    drafts: Drafts | None
    usage: Usage
    failed: int
    """Rows on which the model did not decide. They are in no other figure but `usage`."""
    failures: dict[str, int]
    """The same by cause."""
    by_rule: int


def _figures(results: Sequence[Result]) -> Figures:
    answered = [result for result in results if result.choice.action != ESCALATE]
    right = sum(
        result.expected == (result.choice.action if result.expected == ESCALATE else result.guess)
        for result in results
    )
    shares = {
        "accuracy": (right, len(results)),
        "coverage": (len(answered), len(results)),
        "precision": (sum(result.choice.action == result.expected for result in answered), len(answered)),
    }
    intervals = {
        name: tuple(round(float(end), 4) for end in binomtest(part, whole).proportion_ci(method="wilson"))
        for name, (part, whole) in shares.items()
        if whole
    }
    values = {name: part / whole if whole else None for name, (part, whole) in shares.items()}
    return Figures.model_validate({"n": len(results), "intervals": intervals, **values})


def _drafts(results: Sequence[Result]) -> Drafts | None:
    drafts = [result.choice.draft.scores for result in results if result.choice.draft]
    names = Counter(name for scores in drafts for name in scores)
    means = {name: fmean(scores[name] for scores in drafts if name in scores) for name in names}
    return Drafts(n=len(drafts), scores=means) if drafts else None


def _total(usages: Sequence[Usage]) -> Usage:
    costs = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
    return Usage(
        requests=sum(usage.requests for usage in usages),
        input_tokens=sum(usage.input_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        cost_usd=sum(costs) if costs else None,
    )


def report(decider: str, rows: Sequence[Result]) -> Report:
    results = [row for row in rows if not row.failure]
    by_action, wrong = defaultdict(list), defaultdict(list)
    for result in results:
        by_action[result.expected].append(result)
        if result.choice.action not in (result.expected, ESCALATE):
            wrong[result.expected, result.choice.action].append(result.line)
    return Report(
        **dict(_figures(results)),
        decider=decider,
        actions={action: _figures(by_action[action]) for action in sorted(by_action)},
        confusions=[
            Confusion(expected=expected, chosen=chosen, lines=lines)
            for (expected, chosen), lines in sorted(wrong.items(), key=lambda item: -len(item[1]))
        ],
        drafts=_drafts(results),
        usage=_total([row.usage for row in rows]),
        failed=len(rows) - len(results),
        failures=Counter(row.failure for row in rows if row.failure),
        by_rule=sum(row.by_rule for row in rows),
    )
