"""The assistant in the terminal."""

import json
import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from henshin_cli.commands.export import command_for
from henshin_cli.commands.verdicts import proposal_text
from henshin_cli.terminal import on_bus, say, user
from henshin_runtime.errors import Refused

if TYPE_CHECKING:
    from henshin_contracts.chat import Chat, Part
    from henshin_runtime.bus.connection import Bus

app = typer.Typer()

_CONFIRM = "/confirm"


@app.command()
def chat(
    thread: Annotated[str, typer.Option(help="The conversation to go on with, or to start.")] = "main",
) -> None:
    """Ask the assistant, one request a line, until the input ends."""
    from functools import partial

    from henshin_contracts.chat import Chat

    if len(thread) > 100:
        raise Refused("usage", "A thread's name can have 100 characters.")
    offers: list[str] = []
    followed: dict[str, str] = {}
    failed = False
    while True:
        line = _next_line()
        if followed:
            on_bus(partial(_report, followed))
        if line is None:
            break
        if not line:
            continue
        request = Chat(user=user(), thread=thread, text=line)
        command, _, offer = line.partition(" ")
        if command.lower() == _CONFIRM:
            offer = offer.strip() or (offers[-1] if offers else "")
            if not (offer.isascii() and offer.isalnum() and len(offer) <= 64):
                say(f"Write {_CONFIRM} and the id that the question gave.", error=True)
                failed = True
                continue
            request = Chat(user=user(), thread=thread, confirm=offer)
        failed |= not on_bus(partial(_exchange, request, offers, followed))
    raise typer.Exit(failed and not sys.stdin.isatty())


def _next_line() -> str | None:
    try:
        if not sys.stdin.isatty():
            raw = sys.stdin.buffer.readline()
            return raw.decode("utf-8-sig").strip() if raw else None
        import readline  # noqa: F401  Gives `input` its line editing.

        return input("> ").strip()
    except EOFError:
        return None
    except UnicodeDecodeError:
        raise Refused("usage", "The input is not UTF-8. Save it as UTF-8.") from None


async def _report(followed: dict[str, str], bus: "Bus") -> None:
    """Says what has become of the drafts since they were shown. `followed` holds each case's last state."""
    from henshin_contracts.requests import ShowTrace
    from henshin_runtime.bus.requests import replies

    for case, known in list(followed.items()):
        async for now in replies(bus, ShowTrace(id=case)):
            if now.case == case and now.state not in (known, "working"):
                say(f"Case {case} is now {now.state.replace('_', ' ')}. {now.reason}".strip())
                followed[case] = now.state
                if now.state in ("sent", "closed"):
                    del followed[case]


async def _exchange(request: "Chat", offers: list[str], followed: dict[str, str], bus: "Bus") -> bool:
    """Whether all of the request was done."""
    from henshin_contracts.chat import Drafted, Offer, Setback
    from henshin_runtime.bus.requests import replies
    from henshin_runtime.settings import Settings

    console_url, done = Settings.read(os.environ).console_url, True
    try:
        async for reply in replies(bus, request):
            say(_written(reply.part, console_url))
            done &= not isinstance(reply.part, Setback)
            if isinstance(reply.part, Offer):
                offers.append(reply.part.id)
            if isinstance(reply.part, Drafted):
                followed[reply.part.proposal.case.id] = reply.part.proposal.case.state
    except Refused as refused:
        if refused.code == "unavailable":
            raise
        # With the local decider, naming the setting is the assistant's answer.
        say(refused.reason, error=refused.code != "needs_a_model")
        return False
    return done


def _written(part: "Part", console_url: str) -> str:
    from henshin_approval.export.filters import export_url
    from henshin_contracts import Escalation, Refusal, chat

    match part:
        case chat.ToolStarted():
            return f"  [{part.call}] {part.tool} {json.dumps(part.arguments, ensure_ascii=False)}"
        case chat.ToolEnded():
            return f"  [{part.call}] = {json.dumps(part.result, ensure_ascii=False)}"
        case chat.Prose(text=text) | chat.Setback(reason=text):
            return text
        case chat.Export():
            links = (export_url(console_url, one) for one in part.params)
            return "\n".join([part.message, *links, *map(command_for, part.params)])
        case chat.Offer():
            prepares = part.prepares.line if part.prepares else ""
            lines = (part.text, part.picture, prepares, f"{part.button}: type {_CONFIRM} {part.id}")
            return "\n".join(filter(None, lines))
        case chat.Reopened() | chat.Pointer():
            return f"Case {part.case} is reopened in your name. A draft is on its way."
        case chat.Drafted(proposal=proposal):
            target = f"{proposal.case.id}@{proposal.prepared.digest[:12]}"
            escalated = isinstance(proposal.prepared.outcome, Escalation | Refusal)
            step = f"answer {target} --text ..." if escalated else f"approve {target}"
            return f"{proposal_text(proposal)}\nNothing is sent yet. Next: henshin {step}"
