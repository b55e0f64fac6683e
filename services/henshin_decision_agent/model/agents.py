"""The agents that choose, draft and judge, with the shapes of their answers."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, Field, JsonValue, WithJsonSchema
from pydantic_ai import Agent, ModelRetry, RunContext, Tool, ToolOutput

from henshin_contracts import ESCALATE, NO_REPLY, Playbook
from henshin_contracts.message import Scalar
from henshin_contracts.playbook import Action
from henshin_decision_agent.context.tools import Record, Tools
from henshin_decision_agent.decide.attachments import completed
from henshin_decision_agent.model import prompts
from henshin_decision_agent.model.masking import PLACEHOLDER

_LONGEST_ARGUMENT = 500
_LONGEST_BODY = 10_000


class Decision(BaseModel):
    reason: str
    action: str
    arguments: dict[str, Scalar | None] = {}

    @property
    def given(self) -> dict[str, Scalar]:
        return {name: value for name, value in self.arguments.items() if value not in (None, "")}


class AttachedRecord(Record):
    """A decision's record, with the text of the mail's attachments."""

    def __init__(self, tools: Tools, attached: str) -> None:
        super().__init__(tools)
        self.attached = attached


class DraftBody(BaseModel):
    body: str
    citations: list[str]


class Grade(BaseModel):
    grade: int = Field(ge=1, le=5)


def chooser(playbook: Playbook) -> Agent[Record, Decision]:
    return _chooser(playbook, playbook.menu, _tools(playbook), arguments=True)


def event_chooser(playbook: Playbook, menu: Mapping[str, Action]) -> Agent[Record, Decision]:
    """Builds the agent that chooses an action for an event.

    It has no tools, since no address is known yet, and it gives no arguments.
    """
    return _chooser(playbook, menu, [], arguments=False)


def drafter(playbook: Playbook) -> Agent[Record, DraftBody]:
    agent = Agent(
        name="drafter",
        deps_type=Record,
        instructions=prompts.drafting(playbook),
        tools=_tools(playbook),
        output_type=ToolOutput(DraftBody, name="submit_draft", description="Hand in the reply's body."),
    )

    @agent.output_validator
    async def check(context: RunContext[Record], writing: DraftBody) -> DraftBody:
        if not 0 < len(writing.body.strip()) <= _LONGEST_BODY:
            raise ModelRetry(f"The body must have between 1 and {_LONGEST_BODY} characters.")
        if PLACEHOLDER.search(writing.body):
            raise ModelRetry("The body has a placeholder that you were not given.")
        if not set(writing.citations) <= (citable := _citable(context.deps)):
            raise ModelRetry(f"Cite only from: {', '.join(sorted(citable)) or 'nothing'}.")
        return writing

    return agent


def judge() -> Agent[None, Grade]:
    output = ToolOutput(Grade, name="grade", description="Grade the draft.")
    return Agent(name="judge", instructions=prompts.JUDGING, output_type=output)


def _fault(decision: Decision, action: Action | None) -> str | None:
    declared, given = action.arguments if action else {}, decision.given
    for name, argument in declared.items():
        if argument.required and name not in given:
            return f"{decision.action} needs {name}. Escalate if you do not know it."
        value = given.get(name)
        if value is not None and not (len(str(value)) <= _LONGEST_ARGUMENT and argument.accepts(value)):
            return f"The value of {name} is not as the menu describes it."
    if not given.keys() <= declared.keys():
        return f"{decision.action} takes only these arguments: {', '.join(declared) or 'none'}."
    return None


def _chooser(
    playbook: Playbook, menu: Mapping[str, Action], tools: list[Tool[Record]], *, arguments: bool
) -> Agent[Record, Decision]:
    names = [*menu, ESCALATE, NO_REPLY]
    # One answer shape for the whole menu keeps the request small. Code checks each action's own arguments.
    action_schema = WithJsonSchema({"type": "string", "enum": names})
    arguments_schema = _arguments_schema(menu if arguments else {})

    class MenuDecision(Decision):
        action: Annotated[str, action_schema]
        arguments: Annotated[dict[str, Scalar | None], arguments_schema] = Field(default_factory=dict)

    agent: Agent[Record, Decision] = Agent(
        name="chooser",
        deps_type=Record,
        instructions=prompts.choosing(playbook, menu, arguments=arguments),
        tools=tools,
        output_type=ToolOutput(MenuDecision, name="decide", description="Choose the action.", strict=False),
    )

    @agent.output_validator
    async def check(context: RunContext[Record], decision: Decision) -> Decision:
        if decision.action not in names:
            raise ModelRetry(f"The action must be one of: {', '.join(names)}.")
        if not arguments or decision.action not in menu:
            return Decision(reason=decision.reason, action=decision.action)
        attached = context.deps.attached if isinstance(context.deps, AttachedRecord) else ""
        given = completed(decision.given, menu[decision.action], attached)
        if fault := _fault(decision.model_copy(update={"arguments": given}), menu[decision.action]):
            raise ModelRetry(fault)
        return decision

    return agent


def _arguments_schema(menu: Mapping[str, Action]) -> WithJsonSchema:
    types: dict[str, dict[str, None]] = {}
    for action in menu.values():
        for name, argument in action.arguments.items():
            types.setdefault(name, {})[argument.type] = None
    properties: dict[str, Any] = {
        name: {"anyOf": [{"type": kind} for kind in kinds]} if len(kinds) > 1 else {"type": next(iter(kinds))}
        for name, kinds in types.items()
    }
    return WithJsonSchema({"type": "object", "properties": properties} if properties else None)


def _tools(playbook: Playbook) -> list[Tool[Record]]:
    async def lookup(context: RunContext[Record], source: str, key: str) -> JsonValue:
        if source not in playbook.sources:
            raise ModelRetry(f"The source must be one of: {', '.join(playbook.sources)}.")
        return await context.deps.call("lookup", source=source, key=key[:_LONGEST_ARGUMENT])

    async def search_knowledge(context: RunContext[Record], query: str) -> JsonValue:
        return await context.deps.call("search_knowledge", query=query[:_LONGEST_ARGUMENT])

    tools: list[Tool[Record]] = [
        Tool(search_knowledge, description="Search the team's knowledge pages by keywords.")
    ]
    if playbook.sources:
        sources = " ".join(
            f"`{name}`, by {one.key}: {one.description}" for name, one in playbook.sources.items()
        )
        tools.append(
            Tool(lookup, description=f"Read one of the correspondent's own rows. Sources: {sources}")
        )
    return tools


def _citable(record: Record) -> set[str]:
    names: set[str] = set()
    for call in record.calls:
        if call.tool == "search_knowledge" and isinstance(call.result, list):
            names.update(str(passage["page"]) for passage in call.result if isinstance(passage, dict))
        elif call.result and call.tool != "corrections":
            names.add(str(call.arguments.get("source", call.tool)))
    return names
