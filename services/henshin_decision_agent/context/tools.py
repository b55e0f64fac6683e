"""All that a model can learn beyond the mail, behind one interface. Nothing here writes."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol, cast

from pydantic import JsonValue
from pydantic_core import to_json

from henshin_contracts import Playbook, ToolCall
from henshin_decision_agent.context.knowledge import Knowledge
from henshin_decision_agent.context.memory import Memory
from henshin_decision_agent.decide.question import Question
from henshin_decision_agent.model.masking import clipped
from henshin_runtime.errors import Refused
from henshin_runtime.sources import Sources
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import span

Tool = Literal["lookup", "search_knowledge", "history", "corrections"]
UNAVAILABLE = "The source cannot be read just now."

_MOST_ROWS = 20
_LONGEST_CELL = 500
_LARGEST_RESULT = 24_000
_LARGEST_RECORD = 200_000


class Tools(Protocol):
    """Answers a model's tool calls.

    No tool takes an address. To decide a past case again, answer from its recorded `ToolCall`s.
    """

    async def call(self, tool: Tool, arguments: dict[str, str]) -> JsonValue: ...


@dataclass(frozen=True)
class BoundTools:
    """Reads what belongs to the one address that the reply will go to."""

    address: str
    question: Question
    asked_at: datetime
    playbook: Playbook
    sources: Sources
    knowledge: Knowledge
    memory: Memory | None = None

    async def call(self, tool: Tool, arguments: dict[str, str]) -> JsonValue:
        match tool:
            case "lookup":
                return await self._lookup(arguments["source"], arguments.get("key"))
            case "search_knowledge":
                query = arguments.get("query", self.question.everything)
                return cast(JsonValue, await asyncio.to_thread(self.knowledge.search, query))
            case "history":
                if not (self.memory and self.address):
                    return []
                return self.memory.history(self.address, self.asked_at, self.question.mailbox)
            case "corrections":
                return self.memory.corrections_like(self.question.text) if self.memory else []

    async def _lookup(self, name: str, key: str | None) -> JsonValue:
        try:
            rows = await self.sources.owned_by(self.playbook.sources[name], self.address, key)
        except Refused as error:
            log.warning("A lookup failed", extra={"source": name, "code": error.code})
            return UNAVAILABLE
        shown: list[JsonValue] = []
        size = 0
        # A file's newest rows are usually its last.
        for row in reversed(rows[-_MOST_ROWS:]):
            short: JsonValue = {column: clipped(str(cell), _LONGEST_CELL) for column, cell in row.items()}
            size += len(to_json(short))
            if size > _LARGEST_RESULT:
                break
            shown.insert(0, short)
        left_out = len(rows) - len(shown)
        return [*shown, f"{left_out} more rows are not shown. Look one up by its key."] if left_out else shown


class Record:
    """The calls of one decision, for the journal. A repeated call gets its first result."""

    def __init__(self, tools: Tools) -> None:
        self.calls: list[ToolCall] = []
        self._tools = tools
        self._size = 0

    async def call(self, tool: Tool, **arguments: str) -> JsonValue:
        for earlier in self.calls:
            if (earlier.tool, earlier.arguments) == (tool, arguments):
                return earlier.result
        with span(
            f"execute_tool {tool}", {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
        ):
            result = await self._tools.call(tool, arguments)
        made = ToolCall(tool=tool, arguments=dict(arguments), result=result)
        self._size += len(to_json(made))
        if self._size > _LARGEST_RECORD:
            raise Refused("over_budget", "The model looked up more than can be kept with one case.")
        self.calls.append(made)
        return result
