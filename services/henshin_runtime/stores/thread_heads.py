"""Keeps each thread's latest mail on the bus, and tells from it whether a reply is stale (P8)."""

from datetime import datetime

from pydantic import AwareDatetime

from henshin_contracts import Mail, Received, Refusal
from henshin_contracts.message import Message
from henshin_runtime.bus.connection import Bus
from henshin_runtime.i18n import stored_reason

NEWER_MAIL = Refusal(
    code="newer_mail",
    reason=stored_reason(
        "The customer has written again, or a colleague has answered. Read that first, then confirm."
    ),
)


class Head(Message):
    """It holds ids and times alone, so erasure has nothing to remove."""

    case: str
    """The customer's latest mail."""
    follow_up: str = ""
    """The latest follow-up of ours since then."""
    reply: str = ""
    """The key of the latest `replied` event."""
    replied_at: AwareDatetime | None = None
    merged_into: str = ""
    moved_to: str = ""
    """The mailbox to which a person has moved the conversation."""


class ThreadHeads:
    def __init__(self, bus: Bus) -> None:
        self._journal = bus.journal
        self.bucket = bus.bucket("threads", Head)

    async def resolve(self, thread: str) -> tuple[str, Head | None]:
        """The thread that this one has been merged into, or else itself, with its head."""
        passed = {thread}
        head = await self.bucket.get(thread) if thread else None
        while head and head.merged_into and head.merged_into not in passed:
            passed.add(thread := head.merged_into)
            head = await self.bucket.get(thread)
        return thread, head

    async def thread_of(self, received: Received) -> str:
        # A follow-up of format 1 names only its parent.
        while not received.thread and received.follow_up:
            if (parent := await self._journal.read(Received, received.follow_up.parent)) is None:
                break
            received = parent
        return received.thread or received.case

    async def newer_mail(self, case: str) -> str:
        """An id for all that the customer or a colleague has written since the case began. Empty if none."""
        received = await self._journal.read(Received, case)
        if received is None:
            return ""
        _, head = await self.resolve(await self.thread_of(received))
        if head is None:
            return ""
        latest = await self._journal.read(Received, head.case) if head.case != case else None
        wrote = latest and isinstance(latest.trigger, Mail) and latest.at > received.at
        replied = head.replied_at and head.replied_at > received.arrival
        return "-".join(filter(None, (head.case[:8] if wrote else "", head.reply[:8] if replied else "")))

    async def start(self, key: str, received: Received) -> bool:
        """Makes the mail the head where there is none yet, without a read."""
        return bool(await self.bucket.swap(key, Head(case=received.case), 0))

    async def advance(self, key: str, received: Received) -> None:
        """Makes the mail the thread's head. An old mail that arrives again does not move the head back."""
        while True:
            head, revision = await self.bucket.entry(key)
            latest = await self._journal.read(Received, head.case) if head else None
            if latest and latest.at >= received.at:
                return
            moved = (head or Head(case="")).model_copy(update={"case": received.case, "follow_up": ""})
            if await self.bucket.swap(key, moved, revision):
                return

    async def colleague_replied(self, thread: str, key: str, at: datetime) -> None:
        def later(head: Head | None) -> Head | None:
            if head is None or (head.replied_at and head.replied_at >= at):
                return None
            return head.model_copy(update={"reply": key, "replied_at": at})

        await self.bucket.change(thread, later)

    async def move(self, thread: str, mailbox: str) -> None:
        await self.bucket.change(thread, lambda head: head and head.model_copy(update={"moved_to": mailbox}))

    async def merge(self, source: str, target: str) -> None:
        head = await self.bucket.get(source)
        if head and (received := await self._journal.read(Received, head.case)):
            await self.advance(target, received)
        if head and head.replied_at:
            await self.colleague_replied(target, head.reply, head.replied_at)
        await self.bucket.change(
            source, lambda old: (old or Head(case=source)).model_copy(update={"merged_into": target})
        )
