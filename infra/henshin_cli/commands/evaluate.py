"""Measures the configured decider against labelled mail."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from henshin_cli.failures import report_failures
from henshin_cli.terminal import AsJson, print_json, print_table, say
from henshin_runtime.errors import Misconfigured, Refused

if TYPE_CHECKING:
    from henshin_decision_agent.evaluation.report import Figures, Report

app = typer.Typer()

_SHARES = ("accuracy", "coverage", "precision")
_CONFUSIONS_SHOWN = 15


def _progress(total: int) -> Callable[[int], None]:
    """One line that counts up on a terminal, and a line for each quarter in a log."""
    live = sys.stderr.isatty()
    steps = 100 if live else 4

    def show(done: int) -> None:
        if done * steps // total > (done - 1) * steps // total:
            start = "\r" if live else ""
            typer.echo(f"{start}Decided {done} of {total}", err=True, nl=not live or done == total)

    return show


def _cells(name: str, figures: "Figures") -> list[object]:
    shares = (
        "{:.3f} ({:.2f}-{:.2f})".format(getattr(figures, share), *figures.intervals[share])
        if share in figures.intervals
        else "-"
        for share in _SHARES
    )
    return [name, figures.n, *shares]


def _show(report: "Report") -> None:
    rows = [_cells(name, figures) for name, figures in (*report.actions.items(), ("ALL", report))]
    print_table(("labelled", "n", *_SHARES), rows, wrap=("labelled",))
    say("In brackets: 95% intervals.")
    if report.confusions:
        say("\nWrong answers, commonest first:")
        print_table(
            ("labelled", "answered with", "times", "first lines"),
            (
                (one.expected, one.chosen, len(one.lines), ", ".join(map(str, one.lines[:5])))
                for one in report.confusions[:_CONFUSIONS_SHOWN]
            ),
            wrap=("labelled", "answered with"),
        )
    if drafts := report.drafts:
        scores = ", ".join(f"{name} {score:.2f}" for name, score in drafts.scores.items())
        say(f"\nDrafts: {drafts.n}. Mean scores: {scores}.")
    if (usage := report.usage).requests:
        cost = "" if usage.cost_usd is None else f", ${usage.cost_usd:.4f}"
        say(f"\n{usage.requests} requests, {usage.input_tokens + usage.output_tokens} tokens{cost}.")


@app.command("eval")
def evaluate_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV with the columns text and action.")],
    examples: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Learn from this file, and use no playbook.")
    ] = None,
    min_precision: Annotated[
        float | None, typer.Option(min=0, max=1, help="Exit with 1 below this precision.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="Of the files named here, such as cp932.")] = "utf-8",
    as_json: AsJson = False,
) -> None:
    """Measure the decider on labelled mail. Needs no servers, and cannot send."""
    import asyncio

    from henshin_cli.playbook.folder import read_playbook
    from henshin_decision_agent.evaluation.menu import playbook_of
    from henshin_decision_agent.evaluation.runner import evaluate
    from henshin_ingest.reading.language import language_of
    from henshin_runtime.playbook.examples import examples_in, unknown_actions
    from henshin_runtime.settings import Settings
    from henshin_runtime.sources.csv_tables import read_text

    advice = "Save it as CSV UTF-8, or name its encoding, such as --encoding cp932."
    labelled = examples_in(read_text(file, encoding, advice), str(file))
    if not labelled:
        raise Misconfigured(f"{file} has no rows to measure by.")
    if examples:
        snapshot = playbook_of(read_text(examples, encoding, advice), str(examples))
    else:
        snapshot = read_playbook(Settings.read(os.environ).playbook)
    for fault in unknown_actions(labelled, snapshot.playbook.menu, str(file)):
        say(f"warning: {fault} Its rows count as wrong.", error=True)
    say(f"Preparing the decider for {len(labelled)} rows", error=True)
    report = asyncio.run(evaluate(snapshot, os.environ, labelled, language_of, _progress(len(labelled))))
    if as_json:
        print_json(report.model_dump(mode="json"))
    elif report.n:
        _show(report)
    report_failures(report.failures, report.n - report.by_rule)
    if report.coverage == 0:
        say("warning: The decider answered nothing. Every row went to a person.", error=True)
    if min_precision and not (report.precision or 0) >= min_precision:
        found = "Nothing was answered" if report.precision is None else f"Precision is {report.precision:.4f}"
        raise Refused("imprecise", f"{found}, and --min-precision asks for {min_precision}.")
