"""Sets the bus up, and builds a service from its name."""

import gc
import importlib
from typing import TYPE_CHECKING, cast

from pydantic import Field

from henshin_cli.playbook.pull import last_pull
from henshin_cli.terminal import user
from henshin_contracts import Snapshot
from henshin_contracts.subjects import ServiceName
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.provision import provision
from henshin_runtime.clock import SYSTEM_CLOCK, Clock
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.settings import Environment, Settings
from henshin_runtime.signing.verdicts import create_keys

if TYPE_CHECKING:
    from faststream import FastStream


class SetupSettings(Settings):
    replicas: int | None = Field(
        default=None, ge=1, le=5, description="Copies of each stream: 3 on a cluster."
    )


async def set_up(bus: Bus, environment: Environment, snapshot: Snapshot) -> str:
    """Gives the current playbook's digest. An unchanged folder leaves that playbook as it is."""
    settings = SetupSettings.read(environment)
    create_keys(settings.data)
    await provision(bus, settings.replicas)
    await bus.room.set_up()
    return await Playbooks(bus).publish(snapshot, last_pull(settings.playbook), by=user())


def create_app(name: ServiceName, environment: Environment, clock: Clock = SYSTEM_CLOCK) -> "FastStream":
    module = importlib.import_module(f"henshin_{name.replace('-', '_')}.app")
    return cast("FastStream", module.create_app(environment, clock))


async def serve(name: ServiceName, environment: Environment, clock: Clock = SYSTEM_CLOCK) -> None:
    """Runs until SIGINT or SIGTERM, and then lets running handlers finish."""
    app = create_app(name, environment, clock)
    # By default the collector walks every imported module again and again while mail is in flight.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
    # FastStream looks for a signal ten times a second by default, which shows in idle CPU.
    await app.run(sleep_time=0.5)
