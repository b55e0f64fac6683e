"""Limits how long an HTTP request waits for the bus."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from henshin_contracts import Playbook
from henshin_runtime.app.service import Service
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.errors import Refused

SECONDS = 3.0
_DOWN = "The bus is not available. Send the same request again later."


@asynccontextmanager
async def bus_deadline(bus: Bus) -> AsyncIterator[None]:
    """Raises `Refused` unless the work ends in time. It may have taken effect all the same."""
    if not bus.client.is_connected:
        raise Refused("unavailable", _DOWN)
    try:
        async with asyncio.timeout(SECONDS):
            yield
    except (TimeoutError, BusError):
        raise Refused("unavailable", _DOWN) from None


def current_playbook(service: Service) -> Playbook:
    """The playbook, or `Refused` while the port is open but the service has not reached the bus."""
    if not hasattr(service.playbooks, "snapshot"):
        raise Refused("unavailable", _DOWN)
    return service.playbooks.current
