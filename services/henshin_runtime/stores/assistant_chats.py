"""The assistant's threads. The decision-agent writes them; approval adds to, reads and erases them.

An overwritten value stays in the store's files, so each record is written once, under its own key.
"""

import secrets
from collections.abc import Callable

from pydantic import AwareDatetime, JsonValue

from henshin_contracts.chat import Offer, Part
from henshin_contracts.message import Message, digest
from henshin_runtime.bus.connection import Bus
from henshin_runtime.errors import Refused


class Record(Message):
    """Says whose content it may hold."""

    cases: tuple[str, ...] = ()
    addresses: tuple[str, ...] = ()
    """As `address_key` gives them."""


class ChatTurn(Record):
    at: AwareDatetime
    by: str
    text: str
    """The person's words, or the label of the button that they clicked. Empty for what approval then did."""
    clicked: bool = False
    offer: str = ""
    """The id of the offer that was clicked."""
    parts: tuple[Part, ...] = ()


class Pending(Record):
    """An offer, and what its click leads to."""

    offer: Offer
    then: str = ""
    data: JsonValue = None


class Note(Record):
    data: JsonValue


def thread_key(*names: str) -> str:
    return digest("thread", *names)[:32]


class AssistantChats:
    def __init__(self, bus: Bus) -> None:
        self._records = bus.bucket("conversations", Record)
        self._turns = bus.bucket("conversations", ChatTurn)
        self._offers = bus.bucket("conversations", Pending)
        self._notes = bus.bucket("conversations", Note)

    async def turns(self, thread: str) -> list[ChatTurn]:
        """Lists a thread's turns, oldest first."""
        return [turn async for _, turn in self._turns.items(f"{thread}.turn.*")]

    async def add_turn(self, thread: str, turn: ChatTurn) -> None:
        await self._turns.swap(f"{thread}.turn.{secrets.token_hex(8)}", turn, 0)

    async def add_offer(self, thread: str, pending: Pending) -> None:
        await self._offers.swap(f"{thread}.offer.{pending.offer.id}", pending, 0)

    async def offer(self, thread: str, id: str) -> Pending:
        known = id.isascii() and id.isalnum() and len(id) <= 64
        pending = await self._offers.get(f"{thread}.offer.{id}") if known else None
        if pending and pending.offer.id == id:
            return pending
        raise Refused("unknown_offer", "This thread has no such question, or no longer has it. Ask again.")

    async def note(self, thread: str, name: str) -> Note | None:
        return await self._notes.get(f"{thread}.note.{digest(name)[:32]}")

    async def add_note(self, thread: str, name: str, note: Note) -> Note:
        """Adds a note to a thread. The first note of a name wins, and is returned."""
        await self._notes.swap(f"{thread}.note.{digest(name)[:32]}", note, 0)
        return await self.note(thread, name) or note

    async def list_thread(self, by: str, name: str) -> None:
        """Adds a thread to a person's list. Each use keeps it there for longer."""
        await self._notes.put(f"{thread_key(by)}.listed.{digest(name)[:32]}", Note(data=name))

    async def listed(self, by: str) -> list[str]:
        """The names of a person's threads, the latest used first."""
        return [str(note.data) async for _, note in self._notes.items(f"{thread_key(by)}.listed.*")][::-1]

    async def forget(self, touches: Callable[[Record], bool], thread: str = "*") -> None:
        """Removes the threads that have a matching record.

        They go whole, since a later turn can repeat an earlier one.
        """
        marked = {key: touches(record) async for key, record in self._records.items(f"{thread}.*.*")}
        threads = {key.partition(".")[0] for key, touched in marked.items() if touched}
        # The marked records go last, so that a second try after a crash still finds the thread.
        for key in sorted(marked, key=marked.__getitem__):
            if key.partition(".")[0] in threads:
                await self._records.delete(key)
