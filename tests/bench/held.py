"""Holds many approved mails under a pause, and measures what the wait costs and how soon it ends.

Run it as `python -m tests.bench.held [MAILS]`. It exits 1 if a target in docs/performance.md is missed.
"""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from types import SimpleNamespace

from henshin_cli.local import servers
from henshin_cli.playbook.folder import read_playbook
from henshin_contracts import Prepared, Reviewed, Settled
from henshin_contracts.subjects import SERVICES
from henshin_runtime.settings import Settings
from henshin_runtime.signing.verdicts import Signer
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.telemetry.tracing import event_envelope
from tests.bench.rig import cpu_seconds
from tests.support.decisions import decide
from tests.support.harness import Henshin, eventually
from tests.support.standins.smtp import SmtpServer

PATIENCE = 3600
QUIET_SECONDS = 30


async def percent_of_a_core(pids):
    """Over a stretch in which the processes have nothing to do, after they have come to rest."""
    for _ in range(100):
        before = sum(cpu_seconds(pids).values())
        await asyncio.sleep(5)
        if sum(cpu_seconds(pids).values()) - before < 0.3:
            break
    before = cpu_seconds(pids)
    await asyncio.sleep(QUIET_SECONDS)
    used = {name: (now - before[name]) / QUIET_SECONDS * 100 for name, now in cpu_seconds(pids).items()}
    return {name: round(share, 2) for name, share in (used | {"all": sum(used.values())}).items()}


async def trial(folder, count, stack):
    port = servers.free_port()
    nats = servers.nats(folder / "nats", port)
    stack.callback(nats.stop)
    smtp = await stack.enter_async_context(SmtpServer())
    henshin = Henshin(folder, f"nats://127.0.0.1:{port}", SimpleNamespace(smtp_url=smtp.url, url=""))
    stack.push_async_callback(henshin.close)
    await henshin.setup()
    journal, switch = henshin.bus.journal, StopSwitch(henshin.bus)
    signer, snapshot = Signer(Settings.read(henshin.env).data), read_playbook(henshin.playbook)
    pids = {"nats-server": nats.child.pid}
    for name in (name for name in SERVICES if name != "decision-agent"):
        environment = os.environ | henshin.env | {"HENSHIN_HTTP_PORT": str(henshin.ports[name])}
        command = (sys.executable, "-m", "henshin_cli", "serve", name)
        process = servers.Process(name, command, folder / f"{name}.log", environment)
        stack.callback(process.stop)
        process.wait_for(henshin.ports[name])
        pids[name] = process.child.pid

    async def approve(case):
        """Returns the seconds from the verdict to the executor's result, by the events' own times."""
        await decide(henshin, case, snapshot=snapshot)
        prepared = await eventually(lambda: journal.read(Prepared, case, 1), PATIENCE)
        verdict = Reviewed(
            **event_envelope(case), round=1, verdict="approved", digest=prepared.digest, by="cli:b"
        )
        await journal.append(signer.sign(verdict))
        settled = await eventually(lambda: journal.read(Settled, case, 1), PATIENCE)
        return (settled.at - verdict.at).total_seconds()

    async def verdict_ms(name):
        return round(statistics.median([await approve(f"{name}{n}") for n in range(21)]) * 1000)

    async def fill():
        for number in numbers:
            await approve(f"held{number}")

    await switch.set(paused=True, by="bench")
    figures = {"held": count, "cpu_with_none": await percent_of_a_core(pids)}
    figures["verdict_ms_with_none"] = await verdict_ms("before")
    numbers = iter(range(count))
    await asyncio.gather(*(fill() for _ in range(64)))
    figures["cpu_while_held"] = await percent_of_a_core(pids)
    figures["verdict_ms_while_held"] = await verdict_ms("during")
    await switch.set(paused=False, by="bench")
    start = time.monotonic()
    await eventually(lambda: smtp.accepted, PATIENCE)
    figures["seconds_to_first_mail"] = round(time.monotonic() - start, 2)
    figures["verdict_ms_while_leaving"] = await verdict_ms("after")
    return figures


async def main(count):
    with tempfile.TemporaryDirectory() as folder:
        async with AsyncExitStack() as stack:
            figures = await trial(Path(folder), count, stack)
    print(json.dumps(figures, indent=2))
    return figures["cpu_while_held"]["all"] >= 3 or figures["seconds_to_first_mail"] > 2


if __name__ == "__main__":
    sys.exit(asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 10_000)))
