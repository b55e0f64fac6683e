"""Runs the real decider without a bus: it has no memory, no daily budget and no way to send."""

from collections.abc import Awaitable, Callable

from henshin_contracts import Choice, Deliberation, Mail, Snapshot
from henshin_decision_agent.decide.decider import Decider
from henshin_decision_agent.decide.question import Question
from henshin_runtime.clock import utc_now
from henshin_runtime.settings import Environment


def offline_decider(
    snapshot: Snapshot, environment: Environment
) -> Callable[[Mail], Awaitable[tuple[Choice, Deliberation]]]:
    """Makes a function that decides one mail. Use it within one event loop.

    Raises `Misconfigured` where the model's key is missing.
    """
    decider = Decider(environment)

    async def decide(mail: Mail) -> tuple[Choice, Deliberation]:
        question = Question(mail)
        return await decider.decide(question, snapshot, decider.tools(question, snapshot, utc_now()))

    return decide
