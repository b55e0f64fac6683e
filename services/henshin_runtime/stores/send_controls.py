"""What can hold back a mail that is already approved: the stop switch, a restore, suppressed addresses."""

from collections.abc import AsyncIterator
from datetime import datetime

from pydantic import AwareDatetime

from henshin_contracts.identity import address_key
from henshin_contracts.message import Message
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import utc_now

RESTORE = "restore"
"""Who pauses a bus that was filled from a backup."""


class Switch(Message):
    paused: bool
    by: str
    at: AwareDatetime


class StopSwitch:
    def __init__(self, bus: Bus) -> None:
        self._bucket = bus.bucket("controls", Switch)
        self._room = bus.room

    async def paused(self) -> Switch | None:
        """The stop switch, if sending is paused.

        Asks the leader each time, so every replica sees a pause at once.
        """
        switch = await self._bucket.get("switch")
        return switch if switch and switch.paused else None

    async def last_set(self) -> Switch | None:
        return await self._bucket.get("switch")

    async def set(self, *, paused: bool, by: str) -> None:
        """Pauses or resumes sending.

        A restore's pause lasts until a resume, since it also keeps policy from approving.
        """
        new = Switch(paused=paused, by=by, at=utc_now())

        def rule(old: Switch | None) -> Switch:
            return old if paused and old and old.paused and old.by == RESTORE else new

        await self._room.using_reserve(lambda: self._bucket.change("switch", rule))


class Restored(Message):
    at: AwareDatetime


class Restores:
    """Records when the bus was last restored.

    That outlasts the pause: an answered mail can arrive again at any time after a restore.
    """

    def __init__(self, bus: Bus) -> None:
        self._bucket = bus.bucket("controls", Restored)

    async def note(self) -> None:
        await self._bucket.put("restored", Restored(at=utc_now()))

    async def latest(self) -> datetime | None:
        restored = await self._bucket.get("restored")
        return restored.at if restored else None


class Suppression(Message):
    """Kept under the address's hash. An overwritten value stays in the store's files, beyond erasure."""

    causes: dict[str, str]
    """`bounce`, `complaint` or `unsubscribe`, each with the case that it came from."""
    at: AwareDatetime


class Suppressions:
    def __init__(self, bus: Bus) -> None:
        self.bucket = bus.bucket("suppressions", Suppression)
        self._journal = bus.journal

    async def cause(self, address: str, *, promotional: bool) -> str | None:
        """Why this mail must not go out. Unsubscribing stops promotional mail only."""
        found = await self.bucket.get(address_key(address))
        causes = found.causes if found else {}
        return next((cause for cause in causes if promotional or cause != "unsubscribe"), None)

    async def add(self, address: str, cause: str, case: str) -> None:
        now = utc_now()
        await self.bucket.change(
            address_key(address),
            lambda old: Suppression(causes=(old.causes if old else {}) | {cause: case}, at=now),
        )

    async def listed(self) -> AsyncIterator[tuple[str, Suppression]]:
        """Yields each suppression with its address, as the cases that caused it tell.

        The address is empty once they are erased.
        """
        async for key, suppression in self.bucket.items():
            cases = [await self._journal.load(case) for case in suppression.causes.values()]
            commands = [case.command for case in cases if case and case.command]
            recipients = (address for one in commands for address in (one.to, *one.cc))
            yield next((address for address in recipients if address_key(address) == key), ""), suppression

    async def lift(self, address: str) -> bool:
        return await self.bucket.delete(address_key(address))
