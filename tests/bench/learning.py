"""Measures `henshin learn` on generated histories: python -m tests.bench.learning FOLDER [CASE...].

FOLDER holds BANKING77. A case is a generator, a size and a number of seeds, such as first-bank:1000:3.
"""

import csv
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from henshin_cli.playbook.folder import read_playbook
from tests.support.histories import first, second
from tests.support.histories.history import score

CASES = [
    f"{generator}:{size}:3"
    for generator in ("first-bank", "first-japanese", "second-bank", "second-japanese")
    for size in (100, 1000)
] + ["first-bank:10000:1"]


def questions(file):
    by_intent = defaultdict(list)
    with file.open(newline="") as rows:
        for row in csv.DictReader(rows):
            by_intent[row["action"]].append(row["text"])
    return by_intent


def measure(history, *, maildir):
    """The score, and the command's CPU seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        mail = history.as_maildir(folder / "mail") if maildir else history.as_takeout(folder / "all.mbox")
        command = [sys.executable, "-m", "henshin_cli", "learn", mail, "--into", folder / "playbook"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            _, _, used = os.wait4(process.pid, 0)
        return (
            score(history, read_playbook(folder / "playbook")),
            used.ru_utime + used.ru_stime,
            used.ru_maxrss / 1024,
        )


def main(folder, *cases):
    bank = [questions(Path(folder) / f"banking77-{part}.csv") for part in ("train", "test")]
    generators = {
        "first-bank": lambda size, seed: first.bank_history(size, seed, *bank),
        "first-japanese": lambda size, seed: first.shop_history(size, seed, "ja"),
        "second-bank": lambda size, seed: second.bank_history(size, seed, *bank),
        "second-japanese": second.office_history,
    }
    for case in cases or CASES:
        name, size, seeds = case.split(":")
        histories = (generators[name](int(size), seed) for seed in range(int(seeds)))
        scores, seconds, megabytes = zip(
            *(measure(one, maildir="second" in name) for one in histories), strict=True
        )
        recurring, found, others, leaks, answerable, right, wrong = zip(*scores, strict=True)
        print(
            f"{case}: found {sum(found)} of {sum(recurring)}, {sum(others)} other actions, leaks {leaks}, "
            f"{sum(right) / sum(answerable):.2f} of the answerable right, "
            f"{sum(wrong) / max(sum(right) + sum(wrong), 1):.3f} of proposals wrong, "
            f"{max(seconds):.0f} CPU s, {max(megabytes):.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
