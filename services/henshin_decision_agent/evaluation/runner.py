"""Puts labelled mail through the configured decider."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from henshin_contracts import Choice, Mail, Snapshot, Usage
from henshin_decision_agent.decide.decider import by_rule
from henshin_decision_agent.decide.question import Question
from henshin_decision_agent.evaluation.offline import offline_decider
from henshin_decision_agent.evaluation.report import Report, Result, report
from henshin_decision_agent.model import LOCAL, ModelSettings
from henshin_runtime.playbook.examples import Example
from henshin_runtime.settings import Environment

Decide = Callable[[Mail], Awaitable[tuple[str, Choice, Usage]]]

_AT_ONCE = 4


def _local(snapshot: Snapshot) -> Decide:
    """Asked directly, since only it can say what it would have guessed when it escalates."""
    from henshin_decision_agent.local.decider import LocalDecider

    decider = LocalDecider(snapshot)

    async def decide(mail: Mail) -> tuple[str, Choice, Usage]:
        if ruled := by_rule(Question(mail), snapshot.playbook):
            return ruled.action, ruled, Usage()
        return *decider.weigh(mail.subject, mail.text), Usage()

    return decide


def _remote(snapshot: Snapshot, environment: Environment) -> Decide:
    decider = offline_decider(snapshot, environment)

    async def decide(mail: Mail) -> tuple[str, Choice, Usage]:
        choice, deliberation = await decider(mail)
        return choice.action, choice, deliberation.usage

    return decide


async def evaluate(
    snapshot: Snapshot,
    environment: Environment,
    examples: Sequence[Example],
    language_of: Callable[[str, str], str],
    on_progress: Callable[[int], None],
) -> Report:
    model = ModelSettings.read(environment).model
    decide = _local(snapshot) if model == LOCAL else _remote(snapshot, environment)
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
            results.append(Result(example.line, example.action, *await decide(mail)))
            on_progress(len(results))

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    return report(model, sorted(results, key=lambda result: result.line))
