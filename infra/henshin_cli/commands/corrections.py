"""Commands that list and undo what people's verdicts have taught the decider."""

from typing import TYPE_CHECKING, Annotated

import typer

from henshin_cli.terminal import AsJson, on_bus, print_json, print_table, say, user

if TYPE_CHECKING:
    from henshin_runtime.bus.connection import Bus

app = typer.Typer()
corrections = typer.Typer(rich_markup_mode=None)
app.add_typer(corrections, name="corrections")


@corrections.callback(invoke_without_command=True)
def list_corrections(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Also the verdicts that agreed.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the mail for which people wanted something else than the decider chose, newest first."""
    from henshin_contracts.lessons import Lesson, ListCorrections
    from henshin_runtime.bus.requests import replies

    async def run(bus: "Bus") -> list[Lesson]:
        return [lesson async for lesson in replies(bus, ListCorrections(everything=everything))]

    if context.invoked_subcommand:
        return
    found = on_bus(run)
    if as_json:
        for lesson in found:
            print_json(lesson.model_dump(mode="json"))
    elif found:
        rows = ((one.case[:10], one.proposed, one.action, one.by, one.subject) for one in found)
        print_table(("Case", "Chosen", "Wanted", "By", "Subject"), rows, wrap=("Subject",))
    else:
        say("Nobody has corrected the decider yet.")


@corrections.command()
def undo(
    case: Annotated[str, typer.Argument(metavar="CASE", help="A case id, or a unique start of one.")],
) -> None:
    """Stop learning from a case."""
    from henshin_contracts.lessons import UndoCorrection
    from henshin_runtime.bus.requests import ask

    undone = on_bus(lambda bus: ask(bus, UndoCorrection(case=case, user=user())))
    say(f"The decider forgets case {undone.case[:10]} within five minutes.")
