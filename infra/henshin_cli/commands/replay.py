"""Commands that hand past messages to a service again."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from henshin_cli.commands.serve import ServiceChoice
from henshin_cli.terminal import AsJson, on_bus, print_json, print_table, say, user
from henshin_runtime.errors import Refused

if TYPE_CHECKING:
    from henshin_runtime.bus.connection import Bus

app = typer.Typer()


@app.command()
def replay(
    service: Annotated[
        ServiceChoice | None, typer.Option(help="Redeliver the whole journal to this service.")
    ] = None,
    decide: Annotated[bool, typer.Option("--decide", help="Decide past cases again, and compare.")] = False,
    since: Annotated[str | None, typer.Option(help="With --decide: a date, or a span such as 7d.")] = None,
    playbook: Annotated[
        Path | None, typer.Option(metavar="DIR", help="With --decide: instead of the published one.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="With --decide: instead of HENSHIN_MODEL.")] = None,
    as_json: AsJson = False,
) -> None:
    """Redeliver history to a service, or decide it again in shadow. Neither repeats a send."""
    if decide and not service:
        from henshin_cli.shadow import shadow

        shadow(since, playbook, model, as_json)
    elif service and not (decide or since or playbook or model or as_json):
        on_bus(lambda bus: redeliver(bus, service.value))
    else:
        raise Refused("usage", "Give either --service alone, or --decide with its options.")


async def redeliver(bus: "Bus", service: str) -> None:
    import asyncio

    from henshin_runtime.bus.provision import rewind

    consumers = await rewind(bus, service)
    if not consumers:
        say(f"{service} reads nothing from the journal, so there is nothing to replay.")
        return
    before, stalled = None, 0
    while stalled < 25:
        infos = [await bus.journal.stream.api("CONSUMER.INFO", of=name) for name in consumers]
        done = sum(info["delivered"]["consumer_seq"] for info in infos)
        left = sum(info["num_pending"] for info in infos)
        if not left:
            say(f"Redelivered {done:,} messages to {service}.")
            return
        if before is None or left // 1000 != before // 1000:
            say(f"{done:,} of {done + left:,}", error=True)
        before, stalled = left, stalled + 1 if left == before else 0
        await asyncio.sleep(0.2)
    say(f"{before:,} messages wait for {service}, which gets them when it runs.")


@app.command()
def retry(
    cases: Annotated[list[str] | None, typer.Argument(metavar="CASE...", show_default=False)] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every parked message.")] = False,
    dismiss: Annotated[bool, typer.Option("--dismiss", help="Give the messages up instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """List parked messages, or retry those of the named cases."""
    from henshin_contracts.requests import ListParked, Retry
    from henshin_runtime.bus.requests import replies

    async def run(bus: "Bus") -> bool:
        parked = [event async for event in replies(bus, ListParked())]
        if not cases and not everything:
            if as_json:
                for event in parked:
                    print_json(event.model_dump(mode="json"))
            elif parked:
                rows = ((event.case, event.consumer, event.turn, event.reason) for event in parked)
                print_table(("CASE", "CONSUMER", "TRY", "REASON"), rows, wrap=("REASON",))
            else:
                say("Nothing is parked.")
            return False
        refused = False
        for case in cases or dict.fromkeys(event.case for event in parked):
            try:
                async for retried in replies(bus, Retry(case=case, user=user(), dismiss=dismiss)):
                    if as_json:
                        print_json(retried.model_dump(mode="json"))
                    else:
                        done = "dismissed" if dismiss else "handed back to"
                        say(f"{retried.case}  {done} {retried.consumer}")
            except Refused as refusal:
                say(f"{case}: {refusal.reason}", error=True)
                refused = True
        return refused

    raise typer.Exit(on_bus(run))
