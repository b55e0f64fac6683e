"""Decides past cases again and compares. It is handed values, and has no bus to write or send with."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass

from pydantic import JsonValue

from henshin_contracts import Case, Choice, Decided, Member, Received, Snapshot
from henshin_contracts.message import Message
from henshin_decision_agent.context.memory import Exchanges, history
from henshin_decision_agent.context.tools import Tool, Tools
from henshin_decision_agent.decide.decider import Decider
from henshin_decision_agent.decide.question import Question
from henshin_decision_agent.model import failure_of
from henshin_runtime.settings import Environment
from henshin_runtime.views.lessons import wanted_by_people

_AT_ONCE = 8


@dataclass(frozen=True)
class PastCase:
    question: Question
    decided: Decided
    people: str | None
    history: list[JsonValue]


class Comparison(Message):
    case: str
    old: Choice
    new: Choice
    changed: bool
    people: str | None
    """The action that people's verdicts point to, where they gave one."""
    unrecorded: bool
    """The new decider asked for customer data that the old one had not read, and got today's."""
    failure: str | None = None
    """Why the model did not decide. Such a case has not changed, and is no part of any comparison."""
    old_failure: str | None = None
    by_rule: bool = False


def past_cases(cases: Sequence[Case], earlier: Iterable[Case] = ()) -> list[PastCase]:
    """The cases in which there was something to decide. `earlier` ones only supply history."""
    found = []
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        db.executescript(Exchanges.schema)
        for case in (*earlier, *cases):
            Exchanges().update(db, case)
        for case in cases:
            received, decided = case.latest(Received), next(iter(case.all(Decided)), None)
            if not (received and decided) or received.follow_up or isinstance(received.trigger, Member):
                continue
            wanted = wanted_by_people(case)
            exchanges = history(db, case.mail.reply_to, received.at) if case.mail else []
            found.append(
                PastCase(Question.of(received), decided, wanted.action if wanted else None, exchanges)
            )
    return found


class RecordedTools:
    """Answers a decider's tool calls as they were answered then, and else with today's data.

    Knowledge comes from the playbook that is being tried.
    """

    def __init__(self, case: PastCase, today: Tools) -> None:
        self._case = case
        self._today = today
        self.unrecorded = False

    async def call(self, tool: Tool, arguments: dict[str, str]) -> JsonValue:
        for call in self._case.decided.deliberation.tool_calls:
            if (call.tool, call.arguments) == (tool, arguments) and tool != "search_knowledge":
                return call.result
        if tool == "history":
            return self._case.history
        self.unrecorded |= tool == "lookup"
        return await self._today.call(tool, arguments)


async def decide_again(
    cases: Sequence[PastCase], snapshot: Snapshot, environment: Environment
) -> AsyncIterator[Comparison]:
    decider = Decider(environment)

    async def compare(case: PastCase) -> Comparison:
        old = case.decided.choice
        today = decider.tools(case.question, snapshot, case.decided.at)
        tools = RecordedTools(case, today)
        new, how = await decider.decide(case.question, snapshot, tools)
        failure = failure_of(new, how)
        return Comparison(
            case=case.decided.case,
            old=old,
            new=new,
            changed=not failure and (old.action, old.arguments) != (new.action, new.arguments),
            people=case.people,
            unrecorded=tools.unrecorded,
            failure=failure,
            by_rule=how.decider == "rule",
            old_failure=failure_of(old, case.decided.deliberation),
        )

    try:
        for start in range(0, len(cases), _AT_ONCE):
            for comparison in await asyncio.gather(*map(compare, cases[start : start + _AT_ONCE])):
                yield comparison
    finally:
        await decider.aclose()
