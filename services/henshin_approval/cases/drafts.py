"""Keeps what an approver has typed and not sent yet.

An overwritten value stays in the bus's files, beyond erasure. So each save is written under a new key,
and the older ones are then deleted. A draft's attachments are files of its case.
"""

import secrets
from collections.abc import Collection
from typing import Literal

from henshin_contracts import Attachment, Erased
from henshin_contracts.message import Message
from henshin_runtime.bus.connection import Bus

Form = Literal["reply", "note", "revise", "deny"]


class Draft(Message):
    case: str
    approver: str
    form: Form
    text: str = ""
    subject: str = ""
    cc: tuple[str, ...] = ()
    attachments: tuple[Attachment, ...] = ()


class Drafts:
    """Stores approvers' drafts.

    `cases` are those of one conversation: a draft outlives the case on which it was begun.
    """

    def __init__(self, bus: Bus) -> None:
        self._bucket = bus.bucket("drafts", Draft)
        self._journal = bus.journal

    async def of(self, approver: str) -> list[Draft]:
        """Lists an approver's drafts, oldest first."""
        return [draft async for _, draft in self._bucket.items(f"{approver}.*.*.*")]

    async def find(self, approver: str, cases: Collection[str]) -> dict[Form, Draft]:
        return {draft.form: draft for draft in await self.of(approver) if draft.case in cases}

    async def save(self, draft: Draft, cases: Collection[str]) -> None:
        older = await self._keys(draft.approver, draft.form, cases)
        key = f"{draft.approver}.{draft.form}.{draft.case}.{secrets.token_hex(8)}"
        await self._bucket.swap(key, draft, 0)
        # An erasure that ran meanwhile has not seen this one.
        erased = await self._journal.read(Erased, draft.case)
        for stale in [*older, key] if erased else older:
            await self._bucket.delete(stale)

    async def discard(self, approver: str, form: Form, cases: Collection[str]) -> None:
        for key in await self._keys(approver, form, cases):
            await self._bucket.delete(key)

    async def erase(self, cases: Collection[str]) -> None:
        for key in await self._keys("*", "*", cases):
            await self._bucket.delete(key)

    async def _keys(self, approver: str, form: str, cases: Collection[str]) -> list[str]:
        found = self._bucket.items(f"{approver}.{form}.*.*")
        return [key async for key, draft in found if draft.case in cases]
