"""Prints what `henshin learn` found, how it fared in the trial, and what to do next."""

import shlex
from collections import Counter
from pathlib import Path

from henshin_cli.learn.lessons import Lessons
from henshin_cli.learn.playbook_files import APPROVER
from henshin_cli.learn.trial import Trial
from henshin_cli.terminal import print_table, say
from henshin_contracts import ESCALATE, NO_REPLY
from henshin_decision_agent.learning.pairs import ENOUGH_CUSTOMERS

_REASONS = {
    "needs_source": "Needs a source, since it differs by customer",
    "just_changed": "Only its last use has a new figure, so neither figure is certain",
    "needs_attachment": "Goes out with a file, which a template cannot attach",
}
_MISTAKES_SHOWN = 8
_DONE = {ESCALATE: "wrote another answer", NO_REPLY: "did not reply"}


def print_report(lessons: Lessons, trial: Trial | None, folder: Path) -> None:
    _print_actions(lessons, trial)
    if lessons.held_back:
        say("\nThese recur too, but have no template. Their mail goes to a person.")
    for answer, reason in lessons.held_back:
        say(f"  {answer.name}, used {len(answer.pairs)} times. {_REASONS[reason]}.")
        if answer.outline:
            say(f"    {' '.join(answer.outline.split())[:200]}")
    labels = Counter(lessons.labels.values())
    say(f"\n{labels[ESCALATE]} mails teach `{ESCALATE}`, and {labels[NO_REPLY]} teach `{NO_REPLY}`.")
    if trial:
        _print_trial(trial)
    elif lessons.actions:
        say("\nThe history is too short to keep a part of it for a trial.")
    say(f"\nWrote {folder}. Read its templates and examples.csv, then:")
    if folder != Path("playbook"):
        say(f"  export HENSHIN_PLAYBOOK={shlex.quote(str(folder))}")
    say(f"  henshin up               # and in another terminal: henshin sign-in {APPROVER}")


def _print_actions(lessons: Lessons, trial: Trial | None) -> None:
    if not lessons.actions:
        say(
            f"No answer that can be a template went to {ENOUGH_CUSTOMERS} customers, so there are no actions."
        )
        return
    used = sum(len(answer.pairs) for answer in lessons.actions)
    say(f"{len(lessons.actions)} recurring answers make up {used} of {len(lessons.pairs)} replies.\n")
    wrong = Counter(proposed for proposed, _ in trial.wrong.elements()) if trial else Counter[str]()
    print_table(
        ("action", "used", "customers", "languages", "trial right", "wrong", "says"),
        (
            (
                answer.name,
                len(answer.pairs),
                answer.customers,
                " ".join(answer.texts),
                *((trial.right[answer.name], wrong[answer.name]) if trial else ("-", "-")),
                _start(next(iter(answer.texts.values()))),
            )
            for answer in lessons.actions
        ),
        wrap=("says",),
    )


def _start(text: str) -> str:
    line, most = " ".join(text.split()), 60 if max(text) < "\u3000" else 30
    return line if len(line) <= most else f"{line[:most]}…"


def _print_trial(trial: Trial) -> None:
    right, wrong = trial.right.total(), trial.wrong.total()
    ignored = trial.right[NO_REPLY]
    say(f"\nTrial on the newest {trial.mails} mails, from {trial.since:%Y-%m-%d}, kept apart:")
    say(f"  {right - ignored:5} answered rightly, of {trial.answerable} that got a recurring answer")
    say(f"  {ignored:5} rightly given no reply")
    say(f"  {wrong:5} answered wrongly")
    say(f"  {trial.mails - right - wrong:5} left to a person")
    for (proposed, done), count in trial.wrong.most_common(_MISTAKES_SHOWN):
        say(f"  Wrong {count}x: {proposed}, where the team {_DONE.get(done, f'sent {done}')}")
    say(
        f"With a model, set HENSHIN_CASCADE=true. It would have saved {(right + wrong) / trial.mails:.0%} "
        "of the model's calls, since only what is left to a person reaches it."
    )
