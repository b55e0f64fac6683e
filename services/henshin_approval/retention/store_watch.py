"""Warns on /readyz and /metrics while the bus's store runs low, and keeps its reserve filled."""

from prometheus_client import Gauge

from henshin_runtime.app.jobs import Job, every
from henshin_runtime.app.service import Service
from henshin_runtime.errors import Refused

BYTES = Gauge("henshin_store_bytes", "What the bus's store holds, and its limit where known", ["of"])

_RESERVE_SECONDS = 30


def store_watch(service: Service) -> Job:
    async def check() -> None:
        usage = await service.bus.room.usage()
        BYTES.labels("used").set(usage.used)
        BYTES.labels("limit").set(usage.limit)
        if usage.level != "ok":
            raise Refused("store_low", usage.warning)

    service.health.warnings["store"] = check
    return every(_RESERVE_SECONDS, service.bus.room.keep_reserve)
