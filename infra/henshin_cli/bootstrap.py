"""Sets the bus up, and builds a service from its name."""

import asyncio
import gc
import importlib
import signal
from contextlib import suppress

from pydantic import Field

from henshin_contracts import Snapshot
from henshin_contracts.subjects import ServiceName
from henshin_runtime.app.service import Service
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.provision import provision
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.settings import Environment, Settings
from henshin_runtime.signing.verdicts import create_keys


class SetupSettings(Settings):
    replicas: int | None = Field(
        default=None, ge=1, le=5, description="Copies of each stream: 3 on a cluster."
    )


async def set_up(bus: Bus, environment: Environment, snapshot: Snapshot) -> None:
    settings = SetupSettings.read(environment)
    create_keys(settings.data)
    await provision(bus, settings.replicas)
    await Playbooks(bus).publish(snapshot)


def build(name: ServiceName, environment: Environment) -> Service:
    service = Service(name, environment)
    importlib.import_module(f"henshin_{name.replace('-', '_')}.app").wire(service)
    return service


async def run_until_signalled(service: Service) -> None:
    # By default the collector walks every imported module again and again while mail is in flight.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
    task = asyncio.create_task(service.run())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
    with suppress(asyncio.CancelledError):
        await task
