"""Registers the assistant's tools, sub-agents and workflows.

def add_to(toolbox: Toolbox) -> None:
    @toolbox.tool
    async def shout(context: RunContext[AssistantContext], text: str) -> str:
        '''The model reads this line.'''
        return text.upper()
"""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from pydantic import JsonValue
from pydantic_ai import FunctionToolset, ModelRetry, RunContext
from pydantic_ai.tools import GenerateToolJsonSchema
from pydantic_ai.toolsets import ToolsetTool
from pydantic_core import to_jsonable_python
from pydantic_core.core_schema import WithDefaultSchema

from henshin_contracts.chat import ToolEnded, ToolStarted
from henshin_decision_agent.assistant.context import AssistantContext
from henshin_runtime.errors import Refused
from henshin_runtime.telemetry.tracing import span

F = TypeVar("F", bound=Callable[..., Awaitable[Any]])
Confirmed = Callable[[AssistantContext, JsonValue], Awaitable[None]]

MOST_CALLS = 24


class _WithoutDefaults(GenerateToolJsonSchema):
    """Leaves `default` out of a tool's schema, since Gemini does not take that keyword."""

    def default_schema(self, schema: WithDefaultSchema) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])


class ShownTools(FunctionToolset[AssistantContext]):
    """Shows each tool call to the person, and traces it. A tool's `Refused` becomes its result."""

    def __init__(self, *functions: Callable[..., Any]) -> None:
        super().__init__(functions, schema_generator=_WithoutDefaults)

    async def call_tool(
        self,
        name: str,
        tool_args: dict[str, Any],
        ctx: RunContext[AssistantContext],
        tool: ToolsetTool[AssistantContext],
    ) -> Any:
        deps = ctx.deps
        call = next(deps.calls)
        if call > MOST_CALLS:
            raise Refused("over_budget", f"The assistant did not finish within {MOST_CALLS} tool calls.")
        deps.show(ToolStarted(call=call, tool=name, arguments=to_jsonable_python(tool_args)))
        try:
            with span(
                f"execute_tool {name}", {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
            ):
                result = to_jsonable_python(await super().call_tool(name, tool_args, ctx, tool))
        except Refused as refused:
            result = {"error": refused.reason}
        except ModelRetry as retry:
            deps.show(ToolEnded(call=call, tool=name, result={"error": retry.message}))
            raise
        deps.show(ToolEnded(call=call, tool=name, result=result))
        return result


class Toolbox:
    def __init__(self) -> None:
        self.tools = ShownTools()
        self.confirmations: dict[str, Confirmed] = {}

    def tool(self, function: F) -> F:
        """Adds a tool. The model sees the function's name, docstring and typed parameters."""
        self.tools.add_function(function)
        return function

    def delegate(self, function: F) -> F:
        """Adds a tool that runs an agent.

        It runs alone, since agents side by side could overrun the budget.
        """
        self.tools.add_function(function, sequential=True)
        return function

    def confirmed(self, name: str) -> Callable[[Confirmed], Confirmed]:
        """Handles each click on an offer made with `then=name`. No model can call it. It may run twice."""

        def register(handler: Confirmed) -> Confirmed:
            self.confirmations[name] = handler
            return handler

        return register
