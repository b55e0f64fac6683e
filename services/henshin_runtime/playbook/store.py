"""Published playbooks: snapshots on the bus, and the pointer to the current one."""

import asyncio

from henshin_contracts import Playbook, Snapshot
from henshin_contracts.message import Message, digest
from henshin_runtime.bus.connection import Bus
from henshin_runtime.errors import Refused

_OWNER = "playbook"
_KEY = "current"
_KEPT_IN_MEMORY = 8


class Published(Message):
    history: tuple[str, ...] = ()
    """Snapshot digests; the last is the current one."""
    files: dict[str, str] = {}
    """Where each snapshot ever published lies among the files."""
    templates: dict[str, str] = {}
    """The digest of each template ever published."""


def with_snapshot(published: Published, snapshot: Snapshot, file: str) -> Published:
    templates = {path: digest(text) for path, text in snapshot.files.items() if path.startswith("templates/")}
    for path, content in templates.items():
        if published.templates.get(path, content) != content:
            raise Refused(
                "template_changed",
                f"{path} has changed since it was published, and a published version never changes. "
                "Put the new text in the next version's file and raise the action's `version`.",
            )
    repeated = published.history[-1:] == (snapshot.digest,)
    return Published(
        history=published.history if repeated else (*published.history[-99:], snapshot.digest),
        files=published.files | {snapshot.digest: file},
        templates=published.templates | templates,
    )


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

    async def publish(self, snapshot: Snapshot) -> None:
        file = await self._files.put(_OWNER, snapshot.model_dump_json().encode())
        await self._pointer.change(_KEY, lambda old: with_snapshot(old or Published(), snapshot, file))

    async def roll_back(self) -> str:
        """Returns to the snapshot that was current before this one, and gives its digest."""
        history = (await self._published()).history
        if len(history) < 2:
            raise Refused("no_earlier_playbook", "No earlier playbook was published, so none can return.")

        # The rule may run again on its own result, and must not then go back a second step.
        def step_back(old: Published | None) -> Published | None:
            return (
                old.model_copy(update={"history": history[:-1]}) if old and old.history == history else None
            )

        await self._pointer.change(_KEY, step_back)
        if (await self._published()).history[-1] != history[-2]:
            raise Refused("playbook_changed", "Somebody else published or rolled back just now. Look again.")
        return history[-2]

    async def get(self, wanted: str) -> Snapshot:
        """The snapshot that a case was decided under."""
        if wanted not in self._loaded:
            file = (await self._published()).files.get(wanted)
            if file is None:
                raise Refused("playbook_unknown", f"No playbook {wanted[:12]} was ever published.")
            snapshot = Snapshot.model_validate_json(await self._files.get(_OWNER, file))
            if len(self._loaded) >= _KEPT_IN_MEMORY:
                del self._loaded[next(iter(self._loaded))]
            self._loaded[wanted] = snapshot
        return self._loaded[wanted]

    async def refresh(self) -> None:
        self.snapshot = await self.get((await self._published()).history[-1])

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self.refresh()

    async def _published(self) -> Published:
        published = await self._pointer.get(_KEY)
        if published is None:
            raise Refused("no_playbook", "No playbook is published.")
        return published
