"""The full run, with the product's own timings. See docs/faults.md."""

import argparse
import asyncio
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.faults import plan
from tests.chaos.judge import Findings
from tests.chaos.stack import Stack
from tests.chaos.trial import trial


async def run(options, folder):
    start = time.monotonic()

    def say(line):
        print(f"{time.monotonic() - start:6.1f} s  load {os.getloadavg()[0]:4.1f}  {line}", flush=True)

    say(f"seed {options.seed}, {os.cpu_count()} cores, logs and stores in {folder}")
    async with Stack(folder, short=False).running() as stack:
        faults = plan(options.seed, options.faults)
        evidence = await trial(
            stack, faults, seed=options.seed, mails=options.mails, rate=options.rate, say=say
        )
        say(f"done, on nats-server {stack.bus.client.connected_server_version}")
    findings = Findings(evidence)
    print(findings)
    return not (findings.broken or findings.slow)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults and their order")
    parser.add_argument("--mails", type=int, default=2000, help="the least number of mails")
    parser.add_argument("--faults", type=int, default=110)
    parser.add_argument("--rate", type=float, default=4, help="mails a second; seven overload two cores")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="henshin-chaos-"))
    if not asyncio.run(run(options, folder)):
        sys.exit(f"The logs and stores are kept in {folder}.")
    shutil.rmtree(folder)
