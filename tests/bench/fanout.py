"""Sends one manifest to many people, kills the executor in the middle, and counts at the SMTP server.

Run it as `python -m tests.bench.fanout [RECIPIENTS]`. It exits 1 unless each person got exactly one mail.
"""

import asyncio
import json
import os
import signal as signals
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path
from types import SimpleNamespace

from henshin_cli.local import servers
from henshin_contracts import Prepared, Settled
from henshin_contracts.requests import Resolve
from henshin_runtime.bus.requests import ask
from tests.support.campaigns import add_club, members, signal
from tests.support.harness import Henshin, eventually, mail
from tests.support.standins.smtp import SmtpServer

PATIENCE = 3600


async def reply_seconds(henshin, received):
    """The median time from a reply's approval to its arrival."""
    times = []
    for _ in range(5):
        address = f"asker{time.monotonic_ns()}@example.org"
        case = await henshin.submit(mail(sender=address))
        prepared = await eventually(lambda case=case: henshin.bus.journal.read(Prepared, case, 1))
        start = time.monotonic()
        await henshin.give(SimpleNamespace(id=case, digest=prepared.digest))
        await eventually(lambda address=address: received[address])
        times.append(time.monotonic() - start)
    return round(statistics.median(times), 2)


async def trial(folder, count, stack):
    people, received, port = members(count), Counter(), servers.free_port()
    stack.callback(servers.nats(folder / "nats", port).stop)
    smtp = await stack.enter_async_context(SmtpServer(on_accept=lambda one: received.update(one.recipients)))
    henshin = Henshin(folder, f"nats://127.0.0.1:{port}", SimpleNamespace(smtp_url=smtp.url, url=""))
    stack.push_async_callback(henshin.close)
    add_club(henshin, people)
    await henshin.setup()
    processes = {}
    for name in ("ingest", "decision-agent", "approval", "executor"):
        environment = os.environ | henshin.env | {"HENSHIN_HTTP_PORT": str(henshin.ports[name])}
        command = (sys.executable, "-m", "henshin_cli", "serve", name)
        processes[name] = servers.Process(name, command, folder / f"{name}.log", environment)
        stack.callback(processes[name].stop)
    for name, process in processes.items():
        process.wait_for(henshin.ports[name])
    journal, executor = henshin.bus.journal, processes["executor"]
    figures = {"recipients": count, "reply_seconds_before": await reply_seconds(henshin, received)}

    start = time.monotonic()
    case = await signal(henshin, "news")
    prepared = await eventually(lambda: journal.read(Prepared, case, 1), PATIENCE)
    figures["freeze_seconds"] = round(time.monotonic() - start)
    start = time.monotonic()
    await henshin.give(SimpleNamespace(id=case, digest=prepared.digest))
    await eventually(lambda: len(received) > count // 4, PATIENCE)
    figures["reply_seconds_during"] = await reply_seconds(henshin, received)
    await eventually(lambda: len(received) > count // 2, PATIENCE)
    executor.child.send_signal(signals.SIGKILL)
    executor.child.wait()
    figures["killed_after"] = sum(received[address] for address in people)
    executor.start()
    settled = await eventually(lambda: journal.read(Settled, case, 1), PATIENCE)
    figures |= {"send_seconds": round(time.monotonic() - start), "summary": settled.reason}
    figures["missing_before_resolving"] = sum(not received[address] for address in people)

    # There is no sent mailbox here, so do what a person would: look at the server, and say what happened.
    for member in await henshin.cases("delivery_unknown"):
        resolution = "was_sent" if received[member.address] else "send_again"
        await ask(henshin.bus, Resolve(case=member.id, resolution=resolution, user="bench"))
        await eventually(lambda address=member.address: received[address])
    figures["mails_per_person"] = dict(Counter(received[address] for address in people))
    return figures


async def main(count):
    with tempfile.TemporaryDirectory() as folder:
        async with AsyncExitStack() as stack:
            figures = await trial(Path(folder), count, stack)
    print(json.dumps(figures, indent=2))
    return figures["mails_per_person"] != {1: count}


if __name__ == "__main__":
    sys.exit(asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 10_000)))
