"""Runs typed steps in a fixed order. A model can ask for a workflow, and only a person can start it.

The plan and each step's result are write-once notes of the thread, so any replica can go on with them.
"""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from inspect import getdoc
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import BaseModel, JsonValue, TypeAdapter
from pydantic_ai import RunContext

from henshin_contracts.chat import Offer, Setback, ToolEnded, ToolStarted
from henshin_decision_agent.assistant.context import AssistantContext
from henshin_decision_agent.assistant.lease import lease
from henshin_decision_agent.assistant.toolbox import Toolbox
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import translate_reason
from henshin_runtime.telemetry.tracing import span

A = TypeVar("A")
B = TypeVar("B")

_ASKED = "The person sees the plan. Nothing runs until they confirm it, which you cannot do."


class Run(BaseModel):
    id: str
    steps: list[str]
    request: JsonValue


@dataclass(frozen=True)
class Step:
    function: Callable[[AssistantContext, Any], Awaitable[Any]]
    takes: Any
    gives: Any

    @classmethod
    def of(cls, function: Callable[[AssistantContext, Any], Awaitable[Any]]) -> "Step":
        _, takes, gives = get_type_hints(function).values()
        return cls(function, takes, gives)

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def line(self) -> str:
        """Its line in the plan, translated where a catalogue has it as a stored reason."""
        return getdoc(self.function) or ""


@dataclass(frozen=True)
class Workflow(Generic[A]):
    """A goal and its steps. `A` is what the next step takes. A step's docstring is its line in the plan."""

    goal: Step
    steps: tuple[Step, ...] = ()

    def then(self, function: Callable[[AssistantContext, A], Awaitable[B]]) -> "Workflow[B]":
        step = Step.of(function)
        if step.takes != (given := self.steps[-1].gives if self.steps else self.goal.takes):
            raise TypeError(f"The step {step.name} takes {step.takes}, but is given {given}.")
        if step.name in self._names or not getdoc(function):
            raise TypeError(f"The step {step.name} needs a name of its own, and a docstring for the plan.")
        return Workflow(self.goal, (*self.steps, step))

    def add_to(self, toolbox: Toolbox) -> None:
        async def tool(context: RunContext[AssistantContext], request: Any) -> str:
            await self._ask(context.deps, request)
            return _ASKED

        tool.__name__, tool.__doc__ = self.goal.name, self.goal.function.__doc__
        tool.__annotations__["request"] = self.goal.takes
        toolbox.delegate(tool)
        toolbox.confirmed(self.goal.name)(self._run)

    @property
    def _names(self) -> list[str]:
        return [step.name for step in self.steps]

    async def _ask(self, deps: AssistantContext, request: Any) -> None:
        goal = await self.goal.function(deps, request)
        _ = deps.translate
        lines = (
            f"{number}. {translate_reason(step.line, _.language)}"
            for number, step in enumerate(self.steps, 1)
        )
        plan = "\n".join([goal, *lines])
        if not any(isinstance(part, Offer) and part.text == plan for part in deps.parts):
            stored = TypeAdapter(self.goal.takes).dump_python(request, mode="json")
            run = Run(id=secrets.token_hex(8), steps=self._names, request=stored)
            await deps.offer(plan, _("Start"), then=self.goal.name, data=run.model_dump())

    async def _run(self, deps: AssistantContext, data: JsonValue) -> None:
        run = Run.model_validate(data)
        if run.steps != self._names:
            raise Refused("plan_changed", "The steps have changed since this plan was shown. Ask again.")
        async with lease(deps.service.bus, f"workflow.{run.id}"):
            with span(f"workflow {self.goal.name}"):
                await self._run_steps(deps, run)

    async def _run_steps(self, deps: AssistantContext, run: Run) -> None:
        _, value, ran = deps.translate, run.request, False
        for step in self.steps:
            name = f"{run.id}.{step.name}"
            # In a list, since a step may give None.
            kept = await deps.recall(name)
            if kept is None:
                try:
                    kept, ran = await self._run_step(deps, step, value, name), True
                except Refused as refused:
                    deps.show(Setback(code=refused.code, reason=refused.reason))
                    text = _(
                        "The plan stopped at step {n}. Finished steps are kept.", n=self.steps.index(step) + 1
                    )
                    await deps.offer(text, _("Try again"), then=self.goal.name, data=run.model_dump())
                    return
            assert isinstance(kept, list)
            (value,) = kept
        if not ran:
            deps.show(Setback(code="already_confirmed", reason="That plan has been carried out already."))
            if self.steps[-1].gives is Offer:
                deps.show(Offer.model_validate(value))

    async def _run_step(self, deps: AssistantContext, step: Step, value: JsonValue, name: str) -> JsonValue:
        call, tool = next(deps.calls), f"{self.goal.name}.{step.name}"
        deps.show(ToolStarted(call=call, tool=tool, arguments={}))
        try:
            with span(f"step {tool}"):
                result = await step.function(deps, TypeAdapter(step.takes).validate_python(value))
                stored = TypeAdapter(step.gives).dump_python(result, mode="json", warnings="error")
                kept = await deps.remember(name, [stored])
        except Refused as refused:
            deps.show(ToolEnded(call=call, tool=tool, result={"error": refused.code}))
            raise
        deps.show(ToolEnded(call=call, tool=tool, result="done"))
        return kept


def workflow(goal: Callable[[AssistantContext, A], Awaitable[str]]) -> Workflow[A]:
    """Starts a workflow's definition.

    `goal` checks a request and words it for the plan. The model sees its name, docstring and type.
    """
    return Workflow(Step.of(goal))
