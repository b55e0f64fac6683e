"""Decides past cases again and compares. It is handed values, and has no bus to write or send with."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from henshin_contracts import (
    ESCALATE,
    NO_REPLY,
    Case,
    Choice,
    Command,
    Decided,
    Manifest,
    Member,
    NoReply,
    Prepared,
    Received,
    Reviewed,
    Snapshot,
    ToolCall,
)
from henshin_contracts.message import Message
from henshin_decision_agent.context.tools import UNAVAILABLE, Tool, Tools
from henshin_decision_agent.decide.decider import Decider
from henshin_decision_agent.decide.question import Question
from henshin_runtime.settings import Environment

_AT_ONCE = 8


@dataclass(frozen=True)
class Past:
    question: Question
    decided: Decided
    people: str | None


class Comparison(Message):
    case: str
    old: Choice
    new: Choice
    changed: bool
    people: str | None
    """The action that people's verdicts point to, where they gave one."""
    unrecorded: bool
    """The new decider asked for customer data that the old one had not read."""


def wanted_by_people(case: Case) -> str | None:
    """The action that a person approved; `escalate` where they denied, took over or wrote by hand."""
    outcomes = {prepared.round: prepared.outcome for prepared in case.all(Prepared)}
    wanted = None
    for reviewed in case.all(Reviewed):
        if reviewed.by.startswith(("policy:", "system")) or reviewed.verdict == "revise":
            continue
        match reviewed.verdict, outcomes.get(reviewed.round):
            case "approved", NoReply():
                wanted = NO_REPLY
            case "approved", Command(automatic=True) | Manifest() as outcome:
                wanted = outcome.action
            case _:
                wanted = ESCALATE
    return wanted


def past(case: Case) -> Past | None:
    """None for a case in which there was nothing to decide."""
    received, decided = case.latest(Received), next(iter(case.all(Decided)), None)
    if received is None or decided is None or received.follow_up or isinstance(received.trigger, Member):
        return None
    return Past(Question.of(received), decided, wanted_by_people(case))


class RecordedTools:
    """Customer data is as it was then. Knowledge comes from the playbook that is being tried."""

    def __init__(self, calls: Sequence[ToolCall], today: Tools) -> None:
        self._calls = calls
        self._today = today
        self.missed = False

    async def call(self, tool: Tool, arguments: dict[str, str]) -> JsonValue:
        if tool == "search_knowledge":
            return await self._today.call(tool, arguments)
        for call in self._calls:
            if (call.tool, call.arguments) == (tool, arguments):
                return call.result
        if tool != "lookup":
            return []
        self.missed = True
        return UNAVAILABLE


async def decide_again(
    cases: Sequence[Past], snapshot: Snapshot, environment: Environment
) -> AsyncIterator[Comparison]:
    decider = Decider(environment)

    async def compare(case: Past) -> Comparison:
        old = case.decided.choice
        today = decider.tools(case.question, snapshot, case.decided.at)
        tools = RecordedTools(case.decided.deliberation.tool_calls, today)
        new, _ = await decider.decide(case.question, snapshot, tools)
        return Comparison(
            case=case.decided.case,
            old=old,
            new=new,
            changed=(old.action, old.arguments) != (new.action, new.arguments),
            people=case.people,
            unrecorded=tools.missed,
        )

    try:
        for start in range(0, len(cases), _AT_ONCE):
            for comparison in await asyncio.gather(*map(compare, cases[start : start + _AT_ONCE])):
                yield comparison
    finally:
        await decider.aclose()
