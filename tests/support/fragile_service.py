"""A service that dies on the case `poison`, takes longer over any other, and is started again."""

import asyncio
import os
from contextlib import nullcontext
from pathlib import Path

from faststream.nats import NatsRouter

from henshin_contracts import Received
from henshin_runtime.app.factory import application
from henshin_runtime.app.service import Service, Stores
from henshin_runtime.clock import Clock, Timings


async def on_received(received: Received):
    if received.case == "poison":
        await asyncio.sleep(0.3)
        os._exit(1)
    await asyncio.sleep(1)
    (Path(os.environ["HENSHIN_DATA"]) / received.case).touch()


def main():
    service, router = Service("notifier", os.environ, Stores(), Clock(Timings(ack_wait=2))), NatsRouter()
    router.subscriber(**service.reads(Received, workers=4))(on_received)
    asyncio.run(application(service, router, lifespan=nullcontext).run())


if __name__ == "__main__":
    # Each life is a fork, which spares it the imports.
    while True:
        if not (child := os.fork()):
            main()
            os._exit(0)
        if not os.waitpid(child, 0)[1]:
            break
