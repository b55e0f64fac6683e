"""The export tool: an agent inside it turns words into filters, and code checks them."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic_ai import Agent, ModelRetry, RunContext, ToolOutput

from henshin_contracts import ESCALATE, NO_REPLY
from henshin_contracts.chat import Export
from henshin_contracts.exports import ExportFilter
from henshin_decision_agent.assistant.context import AssistantContext
from henshin_decision_agent.assistant.toolbox import Toolbox
from henshin_decision_agent.model.prompts import section
from henshin_runtime.errors import Refused

INSTRUCTIONS = """\
Turn the request for an export of cases into filters. Each filter makes one file.
- A filter can only name an action, a state, a language, a first and a last month, and a format.
  Leave out what the request does not limit. Months are written 2026-11, and both ends count.
- The format is xlsx, unless CSV is asked for.
- If the request is unclear, or needs what no filter can say (a topic with no action, a sender, single days),
  give no filter. Never export more or less than was asked instead.
- The message is for the person, in the language of the request: what the files hold, or what is unclear.
"""

MOST_FILES = 3
_OWN_ACTIONS = {
    ESCALATE: "Handed to a person.",
    NO_REPLY: "Needed no reply.",
    "by_hand": "A person wrote the reply.",
}


class Filter(ExportFilter):
    """One file."""

    # An invented field, if it were dropped, would export more than the message says.
    model_config = ConfigDict(extra="forbid")


class Parsed(BaseModel):
    message: str = Field(min_length=1, max_length=1000)
    params: list[Filter] = Field(max_length=MOST_FILES)


def _actions(deps: AssistantContext) -> dict[str, str]:
    return {name: action.description for name, action in deps.playbook.actions.items()} | _OWN_ACTIONS


parser = Agent(
    name="export_parser",
    deps_type=AssistantContext,
    instructions=INSTRUCTIONS,
    output_type=ToolOutput(Parsed, name="submit_filters", description="Hand in the filters.", strict=False),
)


@parser.output_validator
async def _check(context: RunContext[AssistantContext], parsed: Parsed) -> Parsed:
    actions = _actions(context.deps)
    for wanted in parsed.params:
        if wanted.action and wanted.action not in actions:
            raise ModelRetry(
                f"The action must be one of: {', '.join(actions)}. If none fits, give no filter."
            )
        if wanted.from_month and wanted.from_month > f"{context.deps.now:%Y-%m}":
            raise ModelRetry("That month has not begun.")
    return parsed


def add_to(toolbox: Toolbox) -> None:
    @toolbox.delegate
    async def export_cases(context: RunContext[AssistantContext], request: str) -> dict[str, Any]:
        """Give the person cases as an Excel or CSV file. Pass their whole wish. They see the result."""
        deps = context.deps
        sections = [
            section("Today", f"{deps.now:%A %Y-%m-%d}"),
            section("Actions", "\n".join(f"{name}: {about}" for name, about in _actions(deps).items())),
            section("Languages", ", ".join(deps.playbook.mailbox.languages)),
            section("Request", request),
        ]
        try:
            parsed = await deps.run(parser, "\n\n".join(sections))
            export = Export(message=parsed.message, params=tuple(dict.fromkeys(parsed.params)))
        except Refused as refused:
            export = Export(message=f"No filter came of that. {refused.reason} Use Export in the console.")
        if export not in deps.parts:
            deps.show(export)
        return export.model_dump(exclude={"type"}, exclude_none=True)
