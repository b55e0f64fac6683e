"""Puts labelled mail through the configured decider."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from henshin_contracts import Mail, Snapshot
from henshin_decision_agent.decide.decider import by_rule
from henshin_decision_agent.decide.question import Question
from henshin_decision_agent.evaluation.offline import offline_decider
from henshin_decision_agent.evaluation.report import Report, Result, report
from henshin_decision_agent.model import LOCAL, ModelSettings, failure_of
from henshin_runtime.embeddings import embedder
from henshin_runtime.playbook.examples import Example
from henshin_runtime.settings import Environment

Decide = Callable[[Example, Mail], Awaitable[Result]]

_AT_ONCE = 4


def _local(snapshot: Snapshot, environment: Environment) -> Decide:
    """Asks the local decider directly, since only it can say what it guessed when it escalates."""
    from henshin_decision_agent.local.decider import LocalDecider

    decider = LocalDecider(snapshot, embedder=embedder(environment))

    async def decide(row: Example, mail: Mail) -> Result:
        if ruled := by_rule(Question(mail), snapshot.playbook):
            return Result(row.line, row.action, ruled.action, ruled, by_rule=True)
        return Result(row.line, row.action, *decider.weigh(mail.subject, mail.text))

    return decide


def _remote(snapshot: Snapshot, environment: Environment) -> Decide:
    decider = offline_decider(snapshot, environment)

    async def decide(row: Example, mail: Mail) -> Result:
        choice, how = await decider(mail)
        failure, ruled = failure_of(choice, how), how.decider == "rule"
        return Result(row.line, row.action, choice.action, choice, how.usage, failure, ruled)

    return decide


async def evaluate(
    snapshot: Snapshot,
    environment: Environment,
    examples: Sequence[Example],
    language_of: Callable[[str, str], str],
    on_progress: Callable[[int], None],
) -> Report:
    model = ModelSettings.read(environment).model
    decide = _local(snapshot, environment) if model == LOCAL else _remote(snapshot, environment)
    waiting, results = iter(examples), []

    async def work() -> None:
        for example in waiting:
            sender = example.sender or "customer@example.org"
            mail = Mail(
                from_address=sender,
                reply_to=sender,
                subject=example.subject,
                text=example.text,
                language=language_of(example.text, example.subject),
            )
            results.append(await decide(example, mail))
            on_progress(len(results))

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    return report(model, sorted(results, key=lambda result: result.line))
