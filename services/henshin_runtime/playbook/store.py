"""Stores published playbooks: snapshots on the bus, and the pointer to the current one."""

import asyncio

from henshin_contracts import Playbook, Snapshot
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import until_beat, utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.history import Entry, Published, Pulled, is_news, stepped_back, with_snapshot

_OWNER = "playbook"
_KEY = "current"
_KEPT_IN_MEMORY = 8


class Playbooks:
    snapshot: Snapshot
    """The current one. A service's handlers start only after it is there."""

    def __init__(self, bus: Bus) -> None:
        self._files = bus.files
        self._pointer = bus.bucket("playbook", Published)
        self._loaded: dict[str, Snapshot] = {}

    @property
    def current(self) -> Playbook:
        return self.snapshot.playbook

    async def publish(
        self, snapshot: Snapshot, pulled: Pulled | None = None, *, by: str = "", force: bool = False
    ) -> str:
        """Adds a folder's snapshot, unless the folder has not changed. Gives the current digest."""
        while True:
            published = await self._pointer.get(_KEY) or Published()
            if not is_news(published, snapshot, pulled, force=force):
                return published.current
            if await self.add(snapshot, Entry(digest=snapshot.digest, at=utc_now(), by=by), published):
                return snapshot.digest

    async def add(self, snapshot: Snapshot, entry: Entry, after: Published) -> bool:
        """Makes a snapshot the current one. False where the history is no longer `after`."""
        file = await self._files.put(_OWNER, snapshot.model_dump_json().encode())
        return await self._replace(after, with_snapshot(after, snapshot, file, entry))

    async def roll_back(self, by: str = "") -> str:
        """Returns to the snapshot that was current before this one, and gives its digest."""
        published = await self.published()
        if not await self._replace(published, stepped_back(published, utc_now(), by)):
            raise Refused("playbook_changed", "Somebody else published or rolled back just now. Look again.")
        return published.history[-2]

    async def get(self, wanted: str) -> Snapshot:
        """The snapshot that a case was decided under."""
        if wanted not in self._loaded:
            file = (await self.published()).files.get(wanted)
            if file is None:
                raise Refused("playbook_unknown", f"No playbook {wanted[:12]} was ever published.")
            snapshot = Snapshot.model_validate_json(await self._files.get(_OWNER, file))
            if len(self._loaded) >= _KEPT_IN_MEMORY:
                del self._loaded[next(iter(self._loaded))]
            self._loaded[wanted] = snapshot
        return self._loaded[wanted]

    async def refresh(self) -> None:
        self.snapshot = await self.get((await self.published()).current)

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(until_beat(1))
            await self.refresh()

    async def published(self) -> Published:
        published = await self._pointer.get(_KEY)
        if published is None:
            raise Refused("no_playbook", "No playbook is published.")
        return published

    async def _replace(self, old: Published, new: Published) -> bool:
        # `change` may retry after its write has landed, so finding `new` counts as success.
        stored = await self._pointer.change(
            _KEY, lambda found: new if (found or Published()) in (old, new) else None
        )
        return stored is not None
