"""Commands that set Henshin up and run it."""

import os
import sys
from contextlib import ExitStack, suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from henshin_cli.sample import SAMPLE
from henshin_cli.terminal import on_bus, say
from henshin_runtime.errors import Misconfigured

app = typer.Typer()


class ServiceChoice(StrEnum):
    INGEST = "ingest"
    DECISION_AGENT = "decision-agent"
    EXECUTOR = "executor"
    APPROVAL = "approval"
    NOTIFIER = "notifier"


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write the sample playbook into DIR."""
    import shutil

    taken = [entry.name for entry in (SAMPLE / "playbook").iterdir() if (folder / entry.name).exists()]
    if taken:
        raise Misconfigured(
            f"{folder} already has {taken[0]}, and nothing is overwritten. Name another folder."
        )
    try:
        shutil.copytree(SAMPLE / "playbook", folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    except OSError as error:
        raise Misconfigured(f"Cannot write to {folder}: {error.strerror}.") from None
    say(f"Wrote the sample playbook to {folder}. Start with {folder / 'playbook.toml'}.")


@app.command()
def setup() -> None:
    """Create or upgrade streams, consumers and keys, and publish the playbook."""
    from henshin_cli.bootstrap import set_up
    from henshin_cli.playbook.bus_history import unchanged_folder_notice
    from henshin_cli.playbook.folder import read_playbook
    from henshin_runtime.settings import Settings

    snapshot = read_playbook(Settings.read(os.environ).playbook)
    current = on_bus(lambda bus: set_up(bus, os.environ, snapshot))
    say(f"The bus is set up, with playbook {current[:12]}.")
    if current != snapshot.digest:
        say(unchanged_folder_notice(current))


@app.command()
def serve(service: ServiceChoice) -> None:
    """Run one service."""
    import uvloop

    from henshin_cli import bootstrap
    from henshin_runtime.telemetry.logs import log_as_json

    log_as_json(service.value)
    uvloop.run(bootstrap.serve(service.value, os.environ))


@app.command()
def up() -> None:
    """Run setup, the five services, and a local server for each one not configured."""
    from henshin_cli.local.stack import running

    with suppress(KeyboardInterrupt), running(os.environ, log_files=False) as stack:
        say("Henshin is running. Ctrl-C stops it. `henshin sign-in NAME` gives a link to the console.")
        _print_pages({"Console": stack.environment["HENSHIN_CONSOLE_URL"], **stack.pages})
        stack.watch()


@app.command()
def demo(
    check: Annotated[bool, typer.Option("--check", help="Approve, verify and stop, on free ports.")] = False,
) -> None:
    """Run everything on this machine, with sample mail. No mail leaves it, and nothing is kept."""
    import tempfile

    from henshin_cli.commands.cases import print_cases
    from henshin_cli.local import demo as script
    from henshin_cli.local.servers import free_port
    from henshin_cli.local.stack import running
    from henshin_contracts.requests import SignIn
    from henshin_runtime.bus.requests import ask

    with tempfile.TemporaryDirectory(prefix="henshin-demo-") as folder, ExitStack() as stopping:
        environment = script.demo_environment(Path(folder))
        if check:
            environment["HENSHIN_HTTP_PORT"] = str(free_port(5))
        else:
            stopping.enter_context(suppress(KeyboardInterrupt))
        say(f"Starting the servers and services. The decider is {environment.get('HENSHIN_MODEL', 'local')}.")
        stack = stopping.enter_context(
            running(environment, log_files=True, nats_port=free_port() if check else 4222)
        )
        cases = on_bus(lambda bus: script.deliver_samples(stack, bus), stack.environment)
        say()
        print_cases(cases)
        say()
        if check:
            on_bus(lambda bus: script.check(stack, bus, cases), stack.environment)
            return
        link = on_bus(lambda bus: ask(bus, SignIn(approver="demo")), stack.environment)
        _print_pages({"Approve here": link.url, **stack.pages, "Logs": f"{folder}/logs"})
        command = Path(sys.argv[0]) if Path(sys.argv[0]).name == "henshin" else "henshin"
        say(f"\nOr approve in another terminal: {command} approve --all")
        say(f"Mail of your own goes to SMTP port {stack.inbox_port}. Ctrl-C stops everything.")
        stack.watch()


def _print_pages(pages: dict[str, str]) -> None:
    for name, address in pages.items():
        say(f"  {name:13} {address}")
