"""Finds a mail's conversation, and lets the newer case take over one that we have not answered."""

import asyncio
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple
from weakref import WeakValueDictionary

from henshin_contracts import Case, Mail, Observed, Received, Unreadable
from henshin_contracts.identity import case_of_message_id
from henshin_contracts.message import digest
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_contracts.triggers import RECALL, UNREADABLE
from henshin_runtime.bus.connection import Bus
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.stores.thread_heads import ThreadHeads
from henshin_runtime.subject_prefixes import without_prefixes
from henshin_runtime.telemetry.tracing import event_envelope, span

RECENT = timedelta(days=7)
"""Mail without threading headers joins a conversation whose last mail is no older than this."""
_ANSWERED = timedelta(days=30)
_UNANSWERED = ("working", "awaiting_approval", "escalated", "scheduled")
_MOST_INHERITED = 50_000
# Each mail counts as at least this many letters, which bounds the length of a chain too.
_LEAST_SIZE = 50
# `Received.unanswered` repeats no more than this, so that storage grows in step with a thread.
_REPEATED_MAILS, _REPEATED_LETTERS = 3, 500


class Place(NamedTuple):
    """Where a mail belongs: fields of `Received`."""

    thread: str
    mailbox: str


class Handover(NamedTuple):
    """What a conversation passes on to its next case: fields of `Received`."""

    supersedes: str | None = None
    unanswered: tuple[str, ...] = ()
    inherited: int = 0
    last_reply: str | None = None


def is_unanswered(case: Case) -> bool:
    return case.state in _UNANSWERED and not case.withdrawal


def _root(mail: Mail) -> str:
    return next(iter(mail.references), "") or mail.in_reply_to


def message_key(address: str, message_id: str, mailbox: str = MAIN_MAILBOX) -> str:
    further = () if mailbox == MAIN_MAILBOX else (mailbox,)
    return digest(address, message_id, *further)[:32] if address and message_id else ""


def _subject_key(mail: Mail, mailbox: str) -> str:
    subject = "".join(without_prefixes(unicodedata.normalize("NFKC", mail.subject)).casefold().split())
    return digest("subject", mailbox, mail.reply_to, subject)[:32] if subject and mail.reply_to else ""


def _keys(received: Received, mail: Mail) -> set[str]:
    """Every key under which the next mail may look for the thread."""
    keys = {received.thread, _subject_key(mail, received.mailbox)}
    # Otherwise its Message-ID is missing, or is that of another conversation's mail.
    if received.thread != received.case:
        keys.add(message_key(mail.reply_to, _root(mail), received.mailbox))
        # A client that sends no References names only the mail before, so the next one will name this one.
        keys.add("" if mail.references else message_key(mail.reply_to, mail.message_id, received.mailbox))
    return keys - {""}


def _shares_id(mail: Mail, other: Received | None) -> bool:
    """Whether a mail that answers nothing repeats the other's Message-ID.

    A robot that uses one Message-ID for everything has not thereby written on one matter.
    """
    theirs = other.trigger.message_id if other and isinstance(other.trigger, Mail) else ""
    return bool(theirs) and theirs == mail.message_id and not _root(mail)


def _repeated(texts: tuple[str, ...]) -> tuple[str, ...]:
    texts = texts[-_REPEATED_MAILS:]
    while len(texts) > 1 and sum(map(len, texts)) > _REPEATED_LETTERS:
        texts = texts[1:]
    return texts


class Threads:
    def __init__(self, bus: Bus, playbooks: Playbooks) -> None:
        self._journal, self._playbooks = bus.journal, playbooks
        self.heads = ThreadHeads(bus)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def turn(self, address: str) -> asyncio.Lock:
        """Orders one address's mails within a replica. Across replicas, a tie leaves both cases open."""
        return self._turns.setdefault(address, asyncio.Lock()) if address else asyncio.Lock()

    async def place(self, case: str, mail: Mail, arrival: datetime, mailboxes: Sequence[str]) -> Place:
        """A known thread, or a new one in the first mailbox. Automatic mail can only join one."""
        mailbox = mailboxes[0]
        if mail.kind != "human":
            if mail.notice and mail.notice.kind == RECALL:
                # Outlook names the recalled mail only by its subject.
                mail = mail.model_copy(update={"subject": mail.notice.text})
            joins = mail.notice or (mail.kind == "auto_reply" and _root(mail))
            return (await self.known(mail, arrival, mailboxes) if joins else None) or Place("", mailbox)
        if known := await self.known(mail, arrival, mailboxes):
            return known
        key = message_key(mail.reply_to, _root(mail) or mail.message_id, mailbox)
        thread, head = await self.heads.resolve(key)
        if not key or (head and _shares_id(mail, await self._latest(key))):
            return Place(case, mailbox)
        return Place(thread, (head and head.moved_to) or mailbox)

    async def known(self, mail: Mail, arrival: datetime, mailboxes: Sequence[str]) -> Place | None:
        """A conversation that began in one of the mailboxes, or has been moved to one.

        A new mail is looked for in the first alone. A reply also stays where it is on Cc.
        """
        wanted = mailboxes if _root(mail) else mailboxes[:1]
        with suppress(Unreadable):
            for mailbox in dict.fromkeys((*wanted, *self._playbooks.current.all_mailboxes)):
                if earlier := await self._earlier(mail, arrival, mailbox):
                    thread, head = await self.heads.resolve(await self.heads.thread_of(earlier))
                    found = Place(thread, (head and head.moved_to) or earlier.mailbox)
                    if mailbox in wanted or found.mailbox in wanted:
                        return found
        return None

    async def _earlier(self, mail: Mail, arrival: datetime, mailbox: str) -> Received | None:
        """Finds the thread's earlier mail by the headers, or else by subject.

        The headers may reach back only to our reply or to a later mail.
        """
        if root := _root(mail):
            earlier = await self._latest(message_key(mail.reply_to, root, mailbox))
            if earlier := earlier or await self._our_mail(root, mail.reply_to):
                return earlier if earlier.mailbox == mailbox or not case_of_message_id(root) else None
        recent = await self._latest(_subject_key(mail, mailbox))
        if recent is None or _shares_id(mail, recent):
            return None
        if not root:
            return recent if abs(arrival - recent.arrival) <= RECENT else None
        # The one id that it names can be what the provider made of our reply's.
        answered = await self._journal.load(recent.case) if len(mail.references) < 2 else None
        return (
            recent
            if answered and answered.state == "sent" and arrival - recent.arrival <= _ANSWERED
            else None
        )

    async def _latest(self, key: str) -> Received | None:
        head = await self.heads.bucket.get(key) if key else None
        with suppress(Unreadable):
            return await self._journal.read(Received, head.case) if head else None
        return None

    async def _our_mail(self, message_id: str, address: str) -> Received | None:
        claimed = case_of_message_id(message_id)
        case = await self._journal.load(claimed) if claimed else None
        return (
            case.latest(Received) if case and address and case.summary().address.lower() == address else None
        )

    async def latest_cases(self, thread: str) -> list[Case]:
        """The thread's latest mail, and then our follow-up to it if there is one."""
        head = await self.heads.bucket.get(thread) if thread else None
        cases = []
        for name in filter(None, (head.case, head.follow_up) if head else ()):
            with suppress(Unreadable):
                cases.append(await self._journal.load(name))
        return [case for case in cases if case and case.latest(Received)]

    async def handover(self, thread: str) -> Handover:
        cases = await self.latest_cases(thread)
        if not cases or (received := cases[0].latest(Received)) is None:
            return Handover()
        sent = next((case.id for case in reversed(cases) if case.state == "sent"), received.last_reply)
        mail = cases[0].mail
        # What could not be read stays with a person, and is not handed on to a model.
        if not (mail and is_unanswered(cases[0]) and UNREADABLE.keys().isdisjoint(mail.flags)):
            return Handover(last_reply=sent)
        size = (received.inherited or sum(map(len, received.unanswered))) + max(len(mail.text), _LEAST_SIZE)
        # A case whose text cannot be carried whole stays open by itself.
        if size > _MOST_INHERITED:
            return Handover(last_reply=sent)
        return Handover(received.case, _repeated((*received.unanswered, mail.text)), size, sent)

    async def advance(self, received: Received) -> None:
        """Withdraws what the mail has overtaken, and makes it the thread's latest."""
        mail = received.trigger
        if not (isinstance(mail, Mail) and mail.kind == "human" and received.thread):
            return
        if received.supersedes:
            await self._supersede(received.supersedes, received)
        await asyncio.gather(*(self._advance(key, received) for key in _keys(received, mail)))

    async def _advance(self, key: str, received: Received) -> None:
        if not (received.supersedes or received.last_reply) and await self.heads.start(key, received):
            return
        head = await self.heads.bucket.get(key) if key == received.thread else None
        follow_up = await self._journal.load(head.follow_up) if head and head.follow_up else None
        if follow_up and is_unanswered(follow_up) and follow_up.events[0].at < received.at:
            await self._supersede(follow_up.id, received)
        await self.heads.advance(key, received)

    async def _supersede(self, case: str, by: Received) -> None:
        if earlier := await self._journal.read(Received, case):
            with span("supersede", parent=earlier.traceparent):
                await self._journal.append(
                    Observed(**event_envelope(case), effect="superseded", detail={"by": by.case})
                )
