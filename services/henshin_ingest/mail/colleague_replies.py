"""When a colleague answers from their own mail client, the waiting reply is withdrawn."""

from typing import NamedTuple

from henshin_contracts import Mail, Observed, Received
from henshin_contracts.identity import case_of_message_id
from henshin_contracts.message import Message, digest
from henshin_ingest.mail.threads import Head, Threads
from henshin_ingest.reading.headers import Headers
from henshin_runtime.bus.connection import Bus
from henshin_runtime.telemetry.tracing import event_envelope, span

_ENDED = ("sent", "closed", "ignored")
_MOST_RECIPIENTS = 50


class Reply(NamedTuple):
    recipients: tuple[str, ...]
    earlier: tuple[str, ...]
    """The Message-IDs that it follows: the thread's first, up to the mail that it answers."""


class Seen(Message):
    pass


def colleagues_reply(header: bytes) -> Reply | None:
    """None for our own copies, for what a machine wrote, and for mail that answers nothing."""
    headers = Headers(header)
    ours = headers.has("x-henshin-trace-id") or case_of_message_id(headers.message_id)
    if ours or headers.keyword("auto-submitted") not in ("", "no"):
        return None
    earlier = (*headers.message_ids("references"), *headers.message_ids("in-reply-to")[:1])
    recipients = tuple(person.address for person in headers.people("to", "cc", "bcc"))[:_MOST_RECIPIENTS]
    return Reply(recipients, earlier) if earlier and recipients else None


def _key(address: str, message_id: str) -> str:
    return digest(address, message_id)[:32]


class Colleagues:
    """After an outage, an answer can be read before the mail that it answers.

    Each side therefore writes first and then looks for the other, so one of them always sees both.
    """

    def __init__(self, bus: Bus) -> None:
        self._journal = bus.journal
        self._threads = Threads(bus)
        self._heads = bus.bucket("threads", Head)
        self._seen = bus.bucket("answered", Seen)

    async def sent(self, header: bytes) -> None:
        if not (reply := colleagues_reply(header)):
            return
        # A thread belongs to one address, so a forward to somebody else withdraws nothing.
        for address in reply.recipients:
            await self._seen.put(_key(address, reply.earlier[-1]), Seen())
            thread = await self._threads.find(Mail(reply_to=address, references=reply.earlier))
            head = await self._heads.get(thread)
            received = await self._journal.read(Received, head.case) if head else None
            # The customer may have written again since the mail that the colleague answered.
            if (
                received
                and isinstance(received.trigger, Mail)
                and received.trigger.message_id in reply.earlier
            ):
                await self._withdraw(received.case)

    async def arrived(self, case: str) -> None:
        received = await self._journal.read(Received, case)
        mail = received.trigger if received else None
        if isinstance(mail, Mail) and await self._seen.get(_key(mail.reply_to, mail.message_id)):
            await self._withdraw(case)

    async def _withdraw(self, case_id: str) -> None:
        case = await self._journal.load(case_id)
        if case and case.state not in _ENDED and not case.withdrawal:
            with span("withdraw", parent=case.traceparent):
                await self._journal.append(Observed(**event_envelope(case_id), effect="answered"))
