"""When a person writes again before we have answered, the newer case takes over."""

import asyncio
from weakref import WeakValueDictionary

from henshin_contracts import Mail, Observed, Received, Unreadable
from henshin_contracts.identity import case_of_message_id
from henshin_contracts.message import Message, digest
from henshin_contracts.triggers import UNREADABLE
from henshin_runtime.bus.connection import Bus
from henshin_runtime.telemetry.tracing import event_envelope, span

_UNANSWERED = ("working", "awaiting_approval", "escalated", "scheduled")
_MOST_INHERITED = 50_000


class Head(Message):
    case: str


def _root(mail: Mail) -> str:
    return next(iter(mail.references), "") or mail.in_reply_to


def thread_of(mail: Mail) -> str:
    root = _root(mail) or mail.message_id
    return digest(mail.reply_to, root)[:32] if mail.kind == "human" and mail.reply_to and root else ""


def _keys(thread: str, mail: Mail) -> set[str]:
    """Every key under which the next mail may look for the thread."""
    # A client that sends no References names only the mail before, so the next one will name this one.
    as_root = "" if mail.references else thread_of(mail.model_copy(update={"in_reply_to": ""}))
    return {thread, thread_of(mail), as_root} - {""}


class Threads:
    def __init__(self, bus: Bus) -> None:
        self._journal = bus.journal
        self._heads = bus.bucket("threads", Head)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def turn(self, thread: str) -> asyncio.Lock:
        """Orders a thread's mails within a replica. Across replicas, a tie leaves both cases open."""
        return self._turns.setdefault(thread, asyncio.Lock()) if thread else asyncio.Lock()

    async def find(self, mail: Mail) -> str:
        """The mail's thread, also where its headers reach back only to our reply or to a later mail."""
        key = thread_of(mail)
        if not (key and _root(mail)):
            return key
        head = await self._heads.get(key)
        case = head.case if head else case_of_message_id(_root(mail))
        try:
            earlier = await self._journal.read(Received, case) if case else None
        except Unreadable:
            return key
        if earlier and isinstance(earlier.trigger, Mail) and earlier.trigger.reply_to == mail.reply_to:
            return earlier.thread or key
        return key

    async def open_case(self, thread: str, mail: Mail) -> tuple[str | None, tuple[str, ...]]:
        """The case that `mail` takes over, if one still waits for an answer, and its unanswered text."""
        # A mail that names no earlier one is in a known thread only by sharing a Message-ID.
        head = await self._heads.get(thread) if thread and _root(mail) else None
        try:
            case = await self._journal.load(head.case) if head else None
        except Unreadable:
            return None, ()
        received = case.latest(Received) if case else None
        if not (case and received and case.mail) or case.state not in _UNANSWERED or case.withdrawal:
            return None, ()
        # What could not be read stays with a person, and is not handed on to a model.
        if not UNREADABLE.keys().isdisjoint(case.mail.flags):
            return None, ()
        unanswered = (*received.unanswered, case.mail.text)
        # A case whose text cannot be carried whole stays open by itself.
        return (case.id, unanswered) if sum(map(len, unanswered)) <= _MOST_INHERITED else (None, ())

    async def advance(self, received: Received) -> None:
        if received.supersedes:
            earlier = await self._journal.read(Received, received.supersedes)
            if earlier:
                with span("supersede", parent=earlier.traceparent):
                    await self._journal.append(
                        Observed(
                            **event_envelope(earlier.case), effect="superseded", detail={"by": received.case}
                        )
                    )
        mail = received.trigger
        for key in _keys(received.thread, mail) if isinstance(mail, Mail) else ():
            head, revision = await self._heads.entry(key)
            latest = await self._journal.read(Received, head.case) if head else None
            # An old mail that arrives again must not move the head back.
            if latest is None or latest.at < received.at:
                await self._heads.swap(key, Head(case=received.case), revision)
