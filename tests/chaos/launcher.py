"""Serves the real code, with places where an executor can be told to die or freeze.

    python -m tests.chaos.launcher SERVICE FOLDER [--short] [--without-claim]

A file `FOLDER/<signal>-<step>` arms a step. The first executor to reach it renames the file to end in
its process id, and signals itself.
"""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import uvloop

from henshin_cli import bootstrap
from henshin_runtime.clock import Clock, Timings

STEPS = (
    "before_claim",
    "after_claim",
    "after_copy",
    "after_last_look",
    "before_data",
    "in_data",
    "after_data",
    "after_result",
    "reconciling",
)
SHORT = Timings(ack_wait=2, claim=6, send_backoff=(0.5, 1))


def instrument(folder, *, claim):
    from aiosmtplib.protocol import SMTPProtocol

    from henshin_contracts import Claimed, Settled
    from henshin_executor.send.caps import Caps
    from henshin_executor.send.doubts import Doubts
    from henshin_executor.send.smtp import Smtp
    from henshin_runtime.bus.journal import Journal

    def armed(step):
        for number in (signal.SIGKILL, signal.SIGSTOP):
            path = folder / f"{number.name}-{step}"
            with suppress(FileNotFoundError):
                path.rename(f"{path}.{os.getpid()}")
                return number
        return None

    def reach(step):
        if step and (number := armed(step)):
            os.kill(os.getpid(), number)

    def around(owner, name, before=None, after=None):
        real = getattr(owner, name)

        async def patched(*arguments):
            reach(before)
            result = await real(*arguments)
            reach(after)
            return result

        setattr(owner, name, patched)

    around(Smtp, "send", before="after_copy")
    around(Caps, "reserve", after="after_last_look")
    around(Smtp, "_data", before="before_data")
    around(Doubts, "reconcile", after="reconciling")
    real_append, real_write = Journal.append, SMTPProtocol.write

    async def append(journal, event):
        if isinstance(event, Claimed):
            reach("before_claim")
            first = await real_append(journal, event) if claim else event
            reach("after_claim" if first == event else None)
            return first
        sent = isinstance(event, Settled) and event.result == "sent" and not event.code
        reach("after_data" if sent else None)
        first = await real_append(journal, event)
        reach("after_result" if sent else None)
        return first

    def write(protocol, data):
        if not (data.endswith(b"\r\n.\r\n") and (number := armed("in_data"))):
            return real_write(protocol, data)

        def rest():
            os.kill(os.getpid(), number)
            with suppress(OSError):
                real_write(protocol, data[len(data) // 2 :])

        real_write(protocol, data[: len(data) // 2])
        # The loop must turn once, to put the first half on the wire.
        return asyncio.get_running_loop().call_later(0.01, rest)

    Journal.append, SMTPProtocol.write = append, write


if __name__ == "__main__":
    service, folder, *flags = sys.argv[1:]
    if service == "executor":
        instrument(Path(folder), claim="--without-claim" not in flags)
    uvloop.run(bootstrap.serve(service, os.environ, Clock(SHORT) if "--short" in flags else Clock()))
