"""Measures the local decider on BANKING77, as docs/evaluation.md reports it.

Run: python tests/bench/intents.py FOLDER [PART...], with or without HENSHIN_EMBEDDINGS.
"""

import csv
import io
import os
import random
import sys
import time
from pathlib import Path

from henshin_decision_agent.evaluation.menu import playbook_of
from henshin_decision_agent.evaluation.report import Result, report
from henshin_decision_agent.local.decider import LocalDecider
from henshin_runtime.embeddings import embedder
from henshin_runtime.playbook.examples import examples_in


def read(path):
    return [(one.text, one.action) for one in examples_in(path.read_text(), path.name)]


def measure(train, test, verdicts=(), model=None):
    """The report, and the CPU seconds for training and for one decision."""
    text = io.StringIO()
    csv.writer(text).writerows([("text", "action"), *train])
    start = time.process_time()
    decider = LocalDecider(playbook_of(text.getvalue(), "examples"), verdicts, embedder=model)
    trained = time.process_time()
    results = [Result(0, action, *decider.weigh("", mail)) for mail, action in test]
    each = (time.process_time() - trained) / len(test)
    return report("local", results), trained - start, each


def answered(found):
    """The share of the answerable rows that got their action."""
    rows = [one for name, one in found.actions.items() if name != "escalate"]
    return sum(one.n * one.coverage * (one.precision or 0) for one in rows) / sum(one.n for one in rows)


def off_the_menu(train, test, seed, examples=(3, 5, 8, 14), share=0.6):
    """Examples of 25 intents, 300 labelled queries and 500 to measure by, with `share` off the menu."""
    draw = random.Random(seed)
    menu = draw.sample(sorted({action for _, action in train}), 25)
    rows = {name: [row for row in train if row[1] == name] for name in menu}
    written = [row for name in menu for row in draw.sample(rows[name], draw.choice(examples))]
    off = round(800 * share)
    queries = draw.sample([row for row in test if row[1] in menu], 800 - off)
    queries += draw.sample([(text, "escalate") for text, action in test if action not in menu], off)
    draw.shuffle(queries)
    return written, queries[:300], queries[300:]


def mislabelled(rows, seed):
    """3% of the rows get another label: `escalate` at odd seeds, and else any action."""
    draw, rows = random.Random(seed), list(rows)
    names = sorted({action for _, action in rows})
    for number in draw.sample(range(len(rows)), round(0.03 * len(rows))):
        text, action = rows[number]
        rows[number] = text, "escalate" if seed % 2 else draw.choice([one for one in names if one != action])
    return rows


def main(folder, parts):
    train, ten, test = (read(folder / f"banking77-{name}.csv") for name in ("train", "train-10", "test"))
    draws = [off_the_menu(train, test, seed) for seed in range(5)]
    twelve, _, queries = off_the_menu(train, test, 0, examples=(12,), share=0.25)
    runs = {
        "all": [(train, test)],
        "ten": [(ten, test)],
        "few": [(written, queries) for written, _, queries in draws],
        "verdicts": [(written, queries, labelled) for written, labelled, queries in draws],
        "examples": [(written + labelled, queries) for written, labelled, queries in draws],
        "mislabelled": [(twelve, queries), *((mislabelled(twelve, seed), queries) for seed in range(10))],
    }
    for name in parts or runs:
        for split in runs[name]:
            found, training, each = measure(*split, model=embedder(os.environ))
            print(
                f"{name}: accuracy {found.accuracy:.3f}, precision {found.precision:.3f}, "
                f"coverage {found.coverage:.3f}, answerable answered {answered(found):.3f}; "
                f"{training:.1f} s, {each * 1000:.2f} ms",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
