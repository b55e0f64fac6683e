"""Commands that show a conversation, and assign, note or snooze it."""

import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from henshin_cli.terminal import AsJson, on_bus, print_json, say, user

if TYPE_CHECKING:
    from henshin_contracts.requests import ConversationEntry
    from henshin_runtime.bus.connection import Bus

app = typer.Typer()

AnyCase = Annotated[str, typer.Argument(metavar="CASE", help="Any case of the conversation.")]


def entry_text(entry: "ConversationEntry") -> str:
    lines = [f"{entry.at.astimezone():%Y-%m-%d %H:%M %Z}  {entry.kind}  {entry.by}  {entry.case[:10]}"]
    lines += [f"  Subject: {entry.subject}"] if entry.subject else []
    lines += [f"  Attached: {attachment.name}" for attachment in entry.attachments]
    lines += [textwrap.indent(entry.text.rstrip(), "  | ", lambda _: True)] if entry.text else []
    return "\n".join([*lines, ""])


@app.command()
def conversation(case: AnyCase, as_json: AsJson = False) -> None:
    """Show a conversation's mails, replies and notes, oldest first."""
    from henshin_contracts.requests import ShowConversation
    from henshin_runtime.bus.requests import replies

    async def run(bus: "Bus") -> None:
        async for entry in replies(bus, ShowConversation(case=case)):
            if as_json:
                print_json(entry.model_dump(mode="json"))
            else:
                say(entry_text(entry))

    on_bus(run)


@app.command()
def assign(
    case: AnyCase,
    approver: Annotated[str, typer.Argument(help='A name from the playbook, or "" for nobody.')],
) -> None:
    """Give a conversation an owner."""
    from henshin_contracts.requests import Assign
    from henshin_runtime.bus.requests import ask

    assigned = on_bus(lambda bus: ask(bus, Assign(case=case, owner=approver[:100], user=user())))
    say(f"{assigned.case}  assigned to {assigned.owner or 'nobody'}")


@app.command()
def note(case: AnyCase, text: Annotated[str, typer.Option(help="@name notifies that approver.")]) -> None:
    """Leave an internal note, which no customer and no drafting model sees."""
    from henshin_contracts.requests import AddNote
    from henshin_runtime.bus.requests import ask

    noted = on_bus(lambda bus: ask(bus, AddNote(case=case, text=text, user=user())))
    say(f"{noted.case}  noted" + (f", for {', '.join(noted.mentions)}" if noted.mentions else ""))


@app.command()
def snooze(
    case: AnyCase,
    until: Annotated[str, typer.Option(help="2027-01-15, '2027-01-15 14:00', 3h, 2d, tomorrow, or now.")],
) -> None:
    """Take a conversation out of the queue until a time, or until the customer writes."""
    from henshin_contracts.requests import Snooze
    from henshin_runtime.bus.requests import ask

    snoozed = on_bus(lambda bus: ask(bus, Snooze(case=case, until=until[:100], user=user())))
    say(
        f"{snoozed.case}  "
        + (f"snoozed until {snoozed.until:%Y-%m-%d %H:%M %z}" if snoozed.until else "awake")
    )
