"""Records a colleague's answer from their own mail client, and withdraws the reply that waits.

The answer is found in the Sent folder, or reaches the inbox because we are on Cc.
"""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import NamedTuple

from henshin_contracts import Mail, Observed, Received, Replied
from henshin_contracts.identity import case_of_message_id
from henshin_contracts.message import Message, digest
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_ingest.mail.arrival import header_time
from henshin_ingest.mail.threads import Threads, is_unanswered, message_key
from henshin_ingest.reading.headers import Headers, Person
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import utc_now
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.stores.thread_heads import Head
from henshin_runtime.telemetry.tracing import event_envelope, span

_MOST_RECIPIENTS = 50
_MOST_ANSWERS = 5

ReadSent = Callable[[str, str], Awaitable[tuple[Headers, Mail] | None]]
"""Reads the mail with this Message-ID from a mailbox's Sent folder."""


class Reply(NamedTuple):
    recipients: tuple[str, ...]
    earlier: tuple[str, ...]
    """The Message-IDs that it follows: the thread's first, up to the mail that it answers."""


class Seen(Message):
    answers: tuple[str, ...] = ()
    """Under a customer's mail: the Message-IDs of colleagues' answers to it."""
    case: str = ""
    """Under such an answer: where it is recorded."""


def colleagues_reply(headers: Headers) -> Reply | None:
    """Reads a colleague's reply from its headers. None for our own copies, and for what a machine wrote."""
    ours = headers.has("x-henshin-trace-id") or case_of_message_id(headers.message_id)
    if ours or headers.keyword("auto-submitted") not in ("", "no"):
        return None
    earlier = (*headers.message_ids("references"), *headers.message_ids("in-reply-to")[:1])
    recipients = tuple(person.address for person in headers.people("to", "cc", "bcc"))[:_MOST_RECIPIENTS]
    return Reply(recipients, earlier) if recipients else None


class Colleagues:
    """Matches colleagues' answers to conversations.

    After an outage, an answer in Sent can be read before the mail that it answers.

    Each side therefore writes first and then looks for the other, so one of them always sees both.
    """

    def __init__(self, bus: Bus, playbooks: Playbooks, read_sent: ReadSent) -> None:
        self._journal, self._playbooks = bus.journal, playbooks
        self._threads = Threads(bus, playbooks)
        self._seen = bus.bucket("answered", Seen)
        self._read_sent = read_sent

    async def sent(self, header: bytes, mailbox: str) -> None:
        """Takes in a mail from the Sent folder. Only an answer in a known conversation is fetched whole."""
        headers = Headers(header)
        reply = colleagues_reply(headers)
        if not (reply and reply.earlier):
            return

        def with_answer(old: Seen | None) -> Seen:
            answers = dict.fromkeys((*(old.answers if old else ()), headers.message_id))
            return Seen(answers=tuple(answers)[-_MOST_ANSWERS:])

        for address in reply.recipients:
            await self._seen.change(message_key(address, reply.earlier[-1]), with_answer)
        await self.record(headers, None, mailbox)

    async def arrived(self, case: str) -> None:
        received = await self._journal.read(Received, case)
        mail = received.trigger if received else None
        key = message_key(mail.reply_to, mail.message_id) if isinstance(mail, Mail) else ""
        if received and key and (seen := await self._seen.get(key)):
            await self._withdraw(case)
            for message_id in seen.answers:
                if found := await self._read_sent(message_id, received.mailbox):
                    await self.record(*found, received.mailbox)

    async def record(self, headers: Headers, mail: Mail | None, mailbox: str) -> tuple[str, bool] | None:
        """Records an answer.

        Returns the case that now holds it, and whether it is new there. None if it answers nobody we know.

        The caller has made sure that it is a colleague's. Without `mail`, its text is read from Sent.
        """
        reply, recorded = colleagues_reply(headers), None
        if reply is None:
            return None
        sent_at = min(header_time(headers["date"]) or utc_now(), utc_now())
        # A thread belongs to one address, so a forward to somebody else withdraws nothing.
        for address in reply.recipients:
            as_theirs = Mail(reply_to=address, references=reply.earlier, subject=headers.subject)
            anywhere = (mailbox, *self._playbooks.current.mailboxes, MAIN_MAILBOX)
            thread, home = await self._threads.known(as_theirs, sent_at, anywhere) or ("", mailbox)
            cases = await self._threads.latest_cases(thread)
            if not (cases and cases[0].mail):
                continue
            key = digest("answer", address, headers.message_id or f"{headers['date']} {headers.subject}")[:32]
            if seen := await self._seen.get(key):
                recorded = recorded or (seen.case, False)
                continue
            if mail is None and (found := await self._read_sent(headers.message_id, mailbox)):
                mail = found[1]
            case, arrival = cases[0], cases[0].summary().received_at
            # The customer may have written again since the mail that the colleague answered.
            answers = cases[0].mail.message_id in reply.earlier if reply.earlier else sent_at >= arrival
            with span("record colleague's reply", parent=case.traceparent):
                event = _replied(case.id, key, headers, mail, max(sent_at, arrival) if answers else sent_at)
                await self._journal.append(event)
            await self._threads.heads.colleague_replied(thread, key, event.at if answers else sent_at)
            if answers:
                await self._withdraw(case.id)
            # The customer's next mail may name only this answer.
            if alias := message_key(address, headers.message_id, home):
                await self._threads.heads.bucket.swap(alias, Head(case=case.id), 0)
            await self._seen.put(key, Seen(case=case.id))
            recorded = recorded or (case.id, True)
        return recorded

    async def _withdraw(self, case_id: str) -> None:
        case = await self._journal.load(case_id)
        if case and (is_unanswered(case) or case.state == "parked"):
            with span("withdraw", parent=case.traceparent):
                await self._journal.append(Observed(**event_envelope(case_id), effect="answered"))


def _replied(case: str, key: str, headers: Headers, mail: Mail | None, sent_at: datetime) -> Replied:
    return Replied(
        **event_envelope(case),
        key=key,
        by=f"mail:{next(iter(headers.people('from')), Person()).address}",
        sent_at=sent_at,
        subject=headers.subject,
        text=mail.text if mail else "",
        attachments=tuple(one.name for one in mail.attachments) if mail else (),
    )
