"""Compares a folder with the history on the bus, and says in words how the two stand."""

import asyncio
from collections.abc import Mapping

from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.history import Published
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.settings import Settings

_TIMEOUT = 3


async def history_if_reachable(environment: Mapping[str, str]) -> Published | None:
    """Reads the playbook's history. None where no bus was set up from here, or it does not answer soon."""
    settings = Settings.read(environment)
    if not environment.get("HENSHIN_NATS_URL") and not (settings.data / "nats").exists():
        return None
    bus = Bus(settings, "cli")
    try:
        await asyncio.wait_for(bus.connect(), _TIMEOUT)
        return await Playbooks(bus).published()
    except Refused:
        return Published()
    except (TimeoutError, BusError, OSError):
        return None
    finally:
        await bus.close()


def unchanged_folder_notice(current: str) -> str:
    """Says that the folder has not changed, while the bus has."""
    return (
        f"The folder has not changed, so it publishes nothing. The current playbook is {current[:12]}, "
        "which `henshin playbook pull` writes into the folder."
    )
