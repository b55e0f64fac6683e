"""The long form of the protocol's property test, as `make chaos` runs it."""

import argparse
import asyncio
import logging
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from henshin_cli.local import servers
from tests.protocol.walk import BrokenPromise, groups_for, walk
from tests.support.harness import Box, Henshin


async def run(seed, options, folder, nats_url, outbox):
    (folder / str(seed)).mkdir()
    henshin = Henshin(folder / str(seed), nats_url, outbox.emptied(), prefix=f"seed{seed}")
    groups = options.groups or groups_for(seed)
    try:
        _, world = await walk(henshin, seed, options.steps, groups)
    except BrokenPromise as broken:
        print(broken, flush=True)
        return False
    finally:
        await henshin.close()
    letters, replies = len(world.promises.letters), len(world.smtp.accepted)
    print(f"Seed {seed} ({', '.join(groups)}): {letters} letters, {replies} replies, kept.", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.protocol", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--runs", type=int, default=12)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--groups", nargs="+", help="groups of actions, instead of the seed's own")
    options = parser.parse_args()
    logging.basicConfig(level=logging.CRITICAL)
    with TemporaryDirectory(prefix="henshin-protocol-") as name, ExitStack() as stack:
        folder, port, outbox = Path(name), servers.free_port(), Box(servers.free_port(), servers.free_port())
        stack.callback(servers.nats(folder, port).stop)
        stack.callback(servers.mailpit(folder, "sent", outbox.smtp_port, outbox.http_port).stop)
        seeds = range(options.seed, options.seed + options.runs)
        kept = [asyncio.run(run(seed, options, folder, f"nats://127.0.0.1:{port}", outbox)) for seed in seeds]
    sys.exit(None if all(kept) else f"{kept.count(False)} of {len(kept)} runs broke a promise.")


main()
