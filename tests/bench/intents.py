"""Measures the local decider on BANKING77, as docs/evaluation.md reports it.

Run: python tests/bench/intents.py FOLDER
"""

import csv
import io
import random
import sys
import time
from pathlib import Path

from henshin_decision_agent.evaluation.menu import playbook_of
from henshin_decision_agent.evaluation.report import Result, report
from henshin_decision_agent.local.decider import LocalDecider
from henshin_runtime.playbook.examples import examples_in


def read(path):
    return [(one.text, one.action) for one in examples_in(path.read_text(), path.name)]


def measure(train, test):
    """The report, and the CPU seconds for training and for one decision."""
    text = io.StringIO()
    csv.writer(text).writerows([("text", "action"), *train])
    start = time.process_time()
    decider = LocalDecider(playbook_of(text.getvalue(), "examples"))
    trained = time.process_time()
    results = [Result(0, action, *decider.weigh("", mail)) for mail, action in test]
    each = (time.process_time() - trained) / len(test)
    return report("local", results), trained - start, each


def with_strangers(train, test, actions, seed):
    """30 examples of some intents. A quarter of the input comes from the other intents."""
    draw = random.Random(seed)
    menu = draw.sample(sorted({action for _, action in train}), actions)
    examples = [row for name in menu for row in draw.sample([row for row in train if row[1] == name], 30)]
    own = [row for row in test if row[1] in menu]
    strangers = [(text, "escalate") for text, action in test if action not in menu]
    return examples, own + draw.sample(strangers, len(own) // 3)


def main(folder):
    train, test = read(folder / "banking77-train.csv"), read(folder / "banking77-test.csv")
    runs = {"all": [(train, test)], "10 per intent": [(read(folder / "banking77-train-10.csv"), test)]}
    for actions in (10, 20, 40, 57):
        runs[f"{actions} intents, strangers"] = [with_strangers(train, test, actions, n) for n in range(5)]
    for name, splits in runs.items():
        for split in splits:
            found, training, each = measure(*split)
            shares = f"{found.accuracy:.3f} {found.precision:.3f} {found.coverage:.3f}"
            print(f"{name}: accuracy, precision, coverage {shares}; {training:.1f} s, {each * 1000:.2f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
