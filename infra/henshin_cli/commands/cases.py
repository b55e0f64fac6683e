"""Commands that show cases."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from henshin_cli import explain
from henshin_cli.case_list import all_cases
from henshin_cli.terminal import AsJson, on_bus, print_json, print_table, say
from henshin_runtime.errors import Refused

if TYPE_CHECKING:
    from henshin_contracts import CaseSummary
    from henshin_contracts.requests import Trace
    from henshin_runtime.bus.connection import Bus

app = typer.Typer()


def _state(case: "CaseSummary") -> str:
    return (
        f"{case.state} by policy"
        if case.state == "sent" and case.approved_by.startswith("policy:")
        else case.state
    )


def print_cases(cases: Iterable["CaseSummary"]) -> None:
    print_table(
        ("CASE", "STATE", "FROM", "SUBJECT", "ACTION", "REASON"),
        ((c.id[:10], _state(c), c.sender or c.address, c.subject, c.action, c.reason) for c in cases),
        wrap=("FROM", "SUBJECT", "ACTION", "REASON"),
    )


@app.command()
def cases(
    state: Annotated[str | None, typer.Option(help="Only cases in this state.")] = None,
    as_json: AsJson = False,
) -> None:
    """List cases, oldest first."""
    from henshin_contracts.transitions import STATES

    if state and state not in STATES:
        raise Refused("unknown_state", f"There is no state {state}. The states are {', '.join(STATES)}.")

    async def run(bus: "Bus") -> None:
        if as_json:
            async for case in all_cases(bus, state or None):
                fields = case.model_dump(mode="json")
                print_json({"from" if name == "sender" else name: value for name, value in fields.items()})
        elif found := [case async for case in all_cases(bus, state or None)]:
            print_cases(found)
        else:
            say("No cases.")

    on_bus(run)


@app.command()
def trace(name: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Explain the cases that a case id, trace id, Message-ID or address names."""
    from henshin_contracts.requests import ShowTrace
    from henshin_runtime.bus.requests import replies

    async def run(bus: "Bus") -> None:
        traces = []
        async for found in replies(bus, ShowTrace(id=name)):
            if as_json:
                print_json(found.model_dump(mode="json"))
            else:
                traces.append(found)
        if len(traces) > 1:
            say("\n".join(explain.overview(traces)))
        elif traces:
            _print_trace(traces[0])

    on_bus(run)


def _gist(event: dict[str, Any]) -> str:
    if event.get("event") == "received":
        return explain.origin(event)
    if event.get("event") == "observed":
        return explain.effect(event)
    inner = event.get("choice") or event.get("outcome") or {}
    names = ("subject", "action", "to", "verdict", "result", "resolution", "by", "what", "reason")
    return "  ".join(str(value) for name in names if (value := (event | inner).get(name)))


def _print_trace(found: "Trace") -> None:
    say(f"Case {found.case} is {found.state}. {found.reason}\nTrace {found.trace_id}\n")
    rows = ((str(e["at"])[:19].replace("T", " "), e["event"], _gist(e)) for e in found.events)
    print_table(("TIME (UTC)", "EVENT", "WHAT"), rows, wrap=("WHAT",))
    command: dict[str, Any] = found.command or {}
    recipient = command.get("to") or f"{command.get('count')} people"
    proofs = {
        "decision": _gist(found.decision or {}),
        "command": f"{command.get('template', command.get('action'))} to {recipient}",
        "message": found.message and f"{found.message.message_id} ({found.message.source.replace('_', ' ')})",
        "effects": ", ".join(map(explain.effect, found.effects)),
    }
    say()
    for proof, text in proofs.items():
        say(f"{proof:9} {f'missing: {found.missing[proof]}' if proof in found.missing else text}")
    say()
