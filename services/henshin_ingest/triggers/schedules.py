"""Fires the playbook's schedules. A tick's time names its case, so replicas need no leader."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim
from pydantic import AwareDatetime

from henshin_contracts import Playbook, Signal
from henshin_contracts.message import Message, digest
from henshin_ingest.triggers.signals import Signals
from henshin_runtime.bus.connection import Bus
from henshin_runtime.telemetry.logs import log

GRACE = timedelta(hours=1)


class Reached(Message):
    """Ticks up to this time are dealt with."""

    at: AwareDatetime


def next_tick(cron: str, zone: str, after: datetime) -> datetime | None:
    # In UTC, because Python compares two times of one zone by the wall clock, which can go back.
    ticks = (tick.astimezone(UTC) for tick in CronSim(cron, after.astimezone(ZoneInfo(zone))))
    return next((tick for tick in ticks if tick > after), None)


def due_tick(cron: str, zone: str, reached: datetime, now: datetime) -> datetime | None:
    """The latest tick since `reached`, unless it is stale. Earlier ones are skipped."""
    due = None
    while (tick := next_tick(cron, zone, due or max(reached, now - GRACE))) and tick <= now:
        due = tick
    return due


class Schedules:
    def __init__(self, bus: Bus) -> None:
        self._signals = Signals(bus)
        self._reached = bus.bucket("cursors", Reached)
        self._next: dict[tuple[str, str, str], datetime | None] = {}

    async def fire_due(self, playbook: Playbook, now: datetime) -> None:
        for name, trigger in playbook.triggers.items():
            schedule = name, trigger.cron, trigger.timezone or playbook.mailbox.timezone
            if trigger.cron and (wake := self._next.get(schedule, now)) and wake <= now:
                await self._catch_up(*schedule, now)
                self._next[schedule] = next_tick(*schedule[1:], now)

    async def _catch_up(self, name: str, cron: str, zone: str, now: datetime) -> None:
        key = f"schedule.{digest(name, cron, zone)[:32]}"
        # A new or changed schedule starts now, and owes nothing to the past.
        if reached := await self._reached.get(key):
            first, due = next_tick(cron, zone, reached.at), due_tick(cron, zone, reached.at, now)
            if first and first <= now and first != due:
                log.warning("Stale ticks are skipped", extra={"trigger": name, "since": first})
            if due:
                await self._signals.tick(Signal(name=name, event_id=due.isoformat()))
        await self._reached.change(key, lambda old: Reached(at=max(old.at, now) if old else now))
