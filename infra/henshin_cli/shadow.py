"""Runs `henshin replay --decide`: reads past cases, disconnects from the bus, then decides and reports."""

import asyncio
import os
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from henshin_cli.case_list import all_cases
from henshin_cli.failures import report_failures
from henshin_cli.playbook.folder import read_playbook
from henshin_cli.terminal import on_bus, print_json, print_table, say
from henshin_contracts import Choice, Snapshot
from henshin_decision_agent.evaluation.shadow import Comparison, PastCase, decide_again, past_cases
from henshin_runtime.bus.connection import Bus
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.store import Playbooks


def parse_since(since: str, now: datetime) -> datetime:
    if span := re.fullmatch(r"(\d{1,5})\s*([mhdw])", since.strip().lower()):
        unit = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[span[2]]
        return now - timedelta(**{unit: int(span[1])})
    try:
        return datetime.fromisoformat(since.strip().replace("/", "-")).astimezone(UTC)
    except ValueError:
        raise Refused(
            "usage", f"--since {since} is neither a date like 2027-01-31 nor a span like 7d."
        ) from None


def shadow(since: str | None, folder: Path | None, model: str | None, as_json: bool) -> None:
    start = parse_since(since, datetime.now(UTC)) if since else None
    tried = read_playbook(folder) if folder else None

    async def read(bus: Bus) -> tuple[list[PastCase], Snapshot]:
        playbooks = Playbooks(bus)
        await playbooks.refresh()
        listed = [one async for one in all_cases(bus)]
        chosen = {one.id: one for one in listed if one.action and (not start or one.received_at >= start)}
        addresses = {one.address for one in chosen.values() if one.address}
        related = (one.id for one in listed if one.address in addresses and one.id not in chosen)
        cases = [case for case_id in chosen if (case := await bus.journal.load(case_id))]
        earlier = [case for case_id in related if (case := await bus.journal.load(case_id))]
        return past_cases(cases, earlier), playbooks.snapshot

    cases, published = on_bus(read)

    async def decide() -> list[Comparison]:
        environment = {**os.environ, **({"HENSHIN_MODEL": model} if model else {})}
        compared = []
        with Progress(console=Console(stderr=True), transient=True) as progress:
            bar = progress.add_task("Decider", total=len(cases))
            async for comparison in decide_again(cases, tried or published, environment):
                compared.append(comparison)
                progress.advance(bar)
        return compared

    compared = asyncio.run(decide())
    if as_json:
        for comparison in compared:
            print_json(comparison.model_dump(mode="json"))
    else:
        _report([one for one in compared if not one.failure])
    # A rule's choice shows nothing about a model.
    decided = sum(not one.failure and not one.by_rule for one in compared)
    report_failures(Counter(one.failure for one in compared if one.failure), decided)


def _named(choice: Choice) -> str:
    return " ".join([choice.action, *(f"{name}={value}" for name, value in choice.arguments.items())])


def _report(compared: list[Comparison]) -> None:
    changed = [one for one in compared if one.changed]
    if changed:
        rows = (
            (one.case[:10], _named(one.old), _named(one.new), one.people, one.new.reason) for one in changed
        )
        print_table(("CASE", "WAS", "WOULD BE", "PEOPLE", "REASON"), rows, wrap=("REASON",))
        say()
    say(f"{len(changed):,} of {len(compared):,} decisions would change. Nothing was sent or recorded.")
    if judged := [one for one in compared if one.people and not one.old_failure]:
        old = sum(one.old.action == one.people for one in judged)
        new = sum(one.new.action == one.people for one in judged)
        total = len(judged)
        say(f"Agreement with people on {total:,} cases: old {old / total:.0%}, new {new / total:.0%}.")
    if blind := sum(one.unrecorded for one in compared):
        say(f"In {blind:,} cases the decider asked for customer data that was not recorded, and got today's.")
