"""Talking to the assistant, with a scripted model."""

import pytest

from henshin_contracts.chat import Chat, Preparation, Prose
from henshin_decision_agent.assistant import supervisor
from henshin_decision_agent.assistant.tools.mail import find
from henshin_runtime.bus.requests import replies
from tests.support.standins.gemini import Gemini

PICTURE = "https://pictures.example/teahouse.jpg"


@pytest.fixture(name="gemini")
async def gemini_fixture(henshin):
    async with Gemini() as gemini:
        henshin.env |= gemini.env
        yield gemini
        assert gemini.rejected == []


@pytest.fixture(name="offering")
def offering_fixture(monkeypatch):
    """Adds the tool `suggest`. Its offer leads to a second one, which prepares a reply."""
    standard = supervisor.standard_toolbox

    def toolbox():
        from pydantic_ai import RunContext

        toolbox = standard()

        @toolbox.tool
        async def suggest(context: RunContext, case: str) -> str:
            await context.deps.offer("Shall I <b>start</b>?", "Start", then="suggest", data=case)
            return "Asked."

        @toolbox.confirmed("suggest")
        async def go_on(deps, case):
            deps.show(Prose(text=f"Started by {deps.by}."))
            prepares = Preparation(case=(await find(deps, case)).id, action="send_opening_hours")
            await deps.offer("The teahouse?", "Prepare", picture=PICTURE, prepares=prepares)

        return toolbox

    monkeypatch.setattr(supervisor, "standard_toolbox", toolbox)


async def chat(henshin, text="", thread="main", user="ana", confirm=None):
    request = Chat(user=user, thread=thread, text=text, confirm=confirm)
    return [reply.part async for reply in replies(henshin.bus, request, patience=45)]


def only(parts, kind):
    (part,) = [part for part in parts if part.type == kind]
    return part
