"""Indexes one consumer's timers in memory, by time and by condition."""

import heapq
from collections import OrderedDict
from datetime import datetime

from henshin_runtime.timers.store import StoredTimer


class Schedule:
    def __init__(self) -> None:
        self._timers: dict[str, StoredTimer] = {}
        self._by_time: list[tuple[datetime, int, str]] = []
        self._by_condition: dict[str, OrderedDict[str, None]] = {}

    def __len__(self) -> int:
        return len(self._timers)

    @property
    def conditions(self) -> list[str]:
        return list(self._by_condition)

    def add(self, stored: StoredTimer) -> None:
        """Adds a timer. It replaces an older revision, and is ignored beside a newer one."""
        timer, key = stored.timer, stored.timer.key
        if known := self._timers.get(key):
            if known.revision >= stored.revision:
                return
            self._take(key)
        self._timers[key] = stored
        heapq.heappush(self._by_time, (timer.at, stored.revision, key))
        for condition in timer.or_when:
            self._by_condition.setdefault(condition, OrderedDict())[key] = None
        if len(self._by_time) > 2 * len(self._timers) + 100:
            self._by_time = sorted((one.timer.at, one.revision, k) for k, one in self._timers.items())

    def next_time(self) -> datetime | None:
        while self._by_time:
            at, revision, key = self._by_time[0]
            if (known := self._timers.get(key)) and known.revision == revision:
                return at
            heapq.heappop(self._by_time)
        return None

    def take_due(self, now: datetime) -> StoredTimer | None:
        at = self.next_time()
        return self._take(self._by_time[0][2]) if at and at <= now else None

    def take_waiting_for(self, condition: str) -> StoredTimer | None:
        """Takes the timer that has waited longest for the condition."""
        keys = self._by_condition.get(condition)
        return self._take(next(iter(keys))) if keys else None

    def _take(self, key: str) -> StoredTimer:
        stored = self._timers.pop(key)
        for condition in set(stored.timer.or_when):
            del self._by_condition[condition][key]
            if not self._by_condition[condition]:
                del self._by_condition[condition]
        return stored
