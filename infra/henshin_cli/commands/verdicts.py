"""Commands that give a verdict, through the approval service."""

import shlex
import textwrap
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from henshin_cli.case_list import all_cases
from henshin_cli.commands.conversations import entry_text
from henshin_cli.terminal import on_bus, say, user, without_controls
from henshin_runtime.errors import Refused

if TYPE_CHECKING:
    from henshin_contracts.requests import NewerMail, Proposal
    from henshin_runtime.bus.connection import Bus

app = typer.Typer()

Targets = Annotated[list[str] | None, typer.Argument(metavar="CASE[@DIGEST]...", show_default=False)]
Target = Annotated[str, typer.Argument(metavar="CASE[@DIGEST]")]
Everything = Annotated[bool, typer.Option("--all", help="Every case that awaits approval.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Seen = Annotated[str, typer.Option(metavar="ID", help="Send although this newer mail has come.")]


@app.command()
def approve(
    targets: Targets = None, everything: Everything = False, yes: Yes = False, seen: Seen = ""
) -> None:
    """Approve replies. Without a digest, shows each one and asks."""
    _decide("Approve", targets, everything, yes, verdict="approved", seen=seen)


@app.command()
def deny(
    targets: Targets = None,
    everything: Everything = False,
    yes: Yes = False,
    reason: Annotated[str, typer.Option(help="Why, for the record.")] = "",
    by_hand: Annotated[
        bool, typer.Option("--by-hand", help="Keep the case open for a person's answer.")
    ] = False,
) -> None:
    """Deny replies and close their cases."""
    _decide("Deny", targets, everything, yes, verdict="denied", note=reason, by_hand=by_hand)


@app.command()
def answer(
    target: Target,
    text: Annotated[str, typer.Option(help="The whole reply.")] = "",
    subject: Annotated[str, typer.Option(help="Needed for a mail that is no reply.")] = "",
    action: Annotated[str, typer.Option(help="An action from the playbook, instead of text.")] = "",
    argument: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="For the action.")] = None,
    quote: Annotated[bool | None, typer.Option(help="Whether to quote their mail below.")] = None,
) -> None:
    """Edit a reply or answer an escalation. The result then waits for approval."""
    arguments = dict(pair.partition("=")[::2] for pair in argument or ())
    _decide_unasked(
        target,
        verdict="edited",
        answer={"text": text, "subject": subject, "action": action, "arguments": arguments, "quote": quote},
    )


@app.command()
def revise(
    target: Target,
    note: Annotated[str, typer.Option(help="What should change.")] = "",
    to: Annotated[str, typer.Option(metavar="ADDRESS", help="Answer this address instead.")] = "",
) -> None:
    """Ask the model for a new proposal, or any decider for one to another address."""
    if note and to:
        raise Refused("usage", "Give --to first, and then --note for the new proposal.")
    _decide_unasked(target, verdict="revise", note=note, recipient=to)


@app.command()
def take_over(target: Target) -> None:
    """Close a case that you will answer from your own mail client."""
    _decide_unasked(target, verdict="taken_over")


@app.command()
def resolve(
    case: str,
    resolution: Annotated[str, typer.Argument(metavar="was-sent|send-again|abandon")],
    seen: Seen = "",
) -> None:
    """Answer an unknown, failed or withheld delivery."""
    from henshin_contracts.requests import Resolve
    from henshin_runtime.bus.requests import ask

    if resolution not in ("was-sent", "send-again", "abandon"):
        raise Refused("usage", "Say was-sent, send-again or abandon.")
    request = Resolve.model_validate(
        {"case": case, "resolution": resolution.replace("-", "_"), "user": user(), "seen": seen}
    )

    async def run(bus: "Bus") -> None:
        async with _showing_newer_mail(bus, case):
            say(f"{(await ask(bus, request)).case}  {resolution}")

    on_bus(run)


@app.command()
def cancel(case: str) -> None:
    """Stop an approved send. Mail that has gone out stays out."""
    from henshin_contracts.requests import Cancel
    from henshin_runtime.bus.requests import ask

    say(f"{on_bus(lambda bus: ask(bus, Cancel(case=case, user=user()))).case}  cancelled")


def _decide_unasked(target: str, **verdict: Any) -> None:
    _decide("", [target], everything=False, yes=True, **verdict)


def _decide(question: str, targets: list[str] | None, everything: bool, yes: bool, **verdict: Any) -> None:
    import asyncio

    from henshin_contracts.requests import GiveVerdict, ShowProposal
    from henshin_runtime.bus.requests import ask

    if bool(targets) == everything:
        raise Refused("usage", "Name the cases, or give --all.")

    async def one(bus: "Bus", target: str) -> None:
        case, marked, digest = target.partition("@")
        fields = verdict
        if not marked or (everything and not yes):
            proposal = await ask(bus, ShowProposal(case=case))
            digest = proposal.prepared.digest
            if not yes:
                say(proposal_text(proposal))
                if not await asyncio.to_thread(_confirm, question):
                    raise Refused("declined", "Left as it is.")
                if proposal.newer_mail:
                    fields = verdict | {"seen": proposal.newer_mail.id}
        request = GiveVerdict.model_validate({"case": case, "digest": digest, "user": user(), **fields})
        async with _showing_newer_mail(bus, case):
            reviewed = await ask(bus, request)
        say(f"{reviewed.case}  {reviewed.verdict.replace('_', ' ')}")

    async def run(bus: "Bus") -> bool:
        batch = targets or [f"{case.id}@{case.digest}" async for case in all_cases(bus, "awaiting_approval")]
        if not batch:
            say("Nothing awaits approval.")
        refused = False
        for target in batch:
            try:
                await one(bus, target)
            except Refused as refusal:
                if refusal.code in ("unavailable", "no_answer"):
                    raise
                say(f"{target.partition('@')[0]}: {refusal.reason}", error=True)
                refused = True
        return refused

    raise typer.Exit(on_bus(run))


@asynccontextmanager
async def _showing_newer_mail(bus: "Bus", case: str) -> AsyncIterator[None]:
    """Adds to the refusal of a stale reply the newer mail, and how to confirm."""
    from henshin_contracts.requests import ShowNewerMail
    from henshin_runtime.bus.requests import replies

    try:
        yield
    except Refused as refused:
        if refused.code != "newer_mail":
            raise
        lines = [refused.reason]
        async for newer in replies(bus, ShowNewerMail(case=case)):
            lines += [_newer_text(newer), f"To send it all the same, add --seen {newer.id}"]
        raise Refused(refused.code, without_controls("\n".join(lines))) from None


def _newer_text(newer: "NewerMail") -> str:
    return "\n".join(["\nWritten since this reply's case began:\n", *map(entry_text, newer.entries)])


def _confirm(question: str) -> bool:
    try:
        return typer.confirm(f"{question}?")
    except typer.Abort:
        raise Refused(
            "no_answer", "\nNo answer was given. Use --yes, or name the digest as CASE@DIGEST."
        ) from None


def proposal_text(proposal: "Proposal") -> str:
    from henshin_contracts import Command, Manifest

    case, prepared = proposal.case, proposal.prepared
    outcome = prepared.outcome
    lines = [f"\n{case.id}@{prepared.digest[:12]}  {case.action or ''}", f"Why: {case.reason}"]
    if prepared.flags:
        lines.append(f"Flags: {', '.join(prepared.flags)}")
    if isinstance(outcome, Manifest):
        lines.append(f"Recipients: {outcome.count:,}. Samples:")
    for command in outcome.samples if isinstance(outcome, Manifest) else [outcome]:
        if isinstance(command, Command):
            lines += [f"To: {command.to}", *(f"Cc: {cc}" for cc in command.cc), f"Subject: {command.subject}"]
            lines += [f"Attached: {attachment.name}" for attachment in command.attachments]
            lines += ["", textwrap.indent(command.text, "  | ", lambda _: True), ""]
    if proposal.newer_template and isinstance(outcome, Command):
        given = "".join(f" --argument {shlex.quote(f'{n}={v}')}" for n, v in outcome.arguments.items())
        lines.append(f"Its template has been replaced by {proposal.newer_template}. To use that one:")
        lines.append(f"  henshin answer {case.id[:10]} --action {outcome.action}{given}\n")
    if proposal.recalled:
        lines.append("Warning: the sender has recalled their mail. It may no longer need an answer.")
    if proposal.newer_mail:
        lines.append(_newer_text(proposal.newer_mail))
    return "\n".join(lines)
