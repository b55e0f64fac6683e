"""Accepts a mail. Every step can be repeated, and the source lets go only after the last.

An unreadable event of an earlier case never holds a mail up: all mail behind it would wait too.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from henshin_contracts import Erased, FollowUp, Mail, Received, Shown, Unreadable
from henshin_contracts.events import RuleMatch
from henshin_contracts.identity import case_id
from henshin_contracts.message import digest
from henshin_contracts.playbook import MAIN_MAILBOX, Mailbox
from henshin_contracts.requests import Accepted, MailReading, ReadMail, StartFollowUp, Submit
from henshin_ingest.mail.addressed import named_mailboxes, receiver
from henshin_ingest.mail.arrival import arrival_of
from henshin_ingest.mail.bounces import Bounces
from henshin_ingest.mail.colleague_replies import Colleagues
from henshin_ingest.mail.notes import note_from_mail
from henshin_ingest.mail.reader import MailReader
from henshin_ingest.mail.rule_matches import match_rules
from henshin_ingest.mail.threads import Handover, Threads, is_unanswered
from henshin_ingest.reading import Reading
from henshin_ingest.reading.colleagues import UNVERIFIED_COLLEAGUE, colleague_of, looks_like_colleague
from henshin_ingest.reading.headers import Headers, without_preamble
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.files import UPLOADS
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.mailboxes import Folder
from henshin_runtime.mailboxes.imap_fetch import FiledMail
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.telemetry.tracing import CASE, event_envelope, span


class Intake:
    def __init__(self, bus: Bus, playbooks: Playbooks, sent: Mapping[str, Folder]) -> None:
        """`sent` has the Sent folders on connections of their own, since the pollers' are mostly idling."""
        self._sent = sent
        self.colleagues = Colleagues(bus, playbooks, self._read_sent)
        self._journal = bus.journal
        self._files = bus.files
        self._playbooks = playbooks
        self._threads = Threads(bus, playbooks)
        self._bounces = Bounces(bus)
        self._reader = MailReader()

    async def submitted(self, request: Submit) -> Accepted:
        if not request.upload:
            return await self.mail(request.raw)
        accepted = await self.mail(await self._files.get(UPLOADS, request.upload))
        await self._files.delete(UPLOADS, request.upload)
        return accepted

    async def mail(self, raw: bytes, owner: str = "") -> Accepted:
        """Takes one mail into the journal.

        `owner` is the mailbox that alone uses the inbox where the mail was found.
        """
        with span("receive mail") as current:
            playbook = self._playbooks.current
            headers, mailboxes, ours, reading = await self._read(raw, owner)
            filed_at = raw.filed_at if isinstance(raw, FiledMail) else None
            mail, case = reading.mail, reading.case
            current.set_attributes({CASE: case, "henshin.kind": mail.kind})
            async with self._threads.turn(mail.reply_to):
                try:
                    received, erased = await asyncio.gather(
                        self._journal.read(Received, case), self._journal.read(Erased, case)
                    )
                except Unreadable:
                    # The case exists, and the consumer of that event has parked it.
                    return Accepted(case=case, new=False, kind=mail.kind)
                if erased:
                    return Accepted(case=case, new=False, kind=mail.kind)
                new = received is None
                rules, shown_by = match_rules(playbook, mail, headers, reading.attached_text)
                if received is None:
                    if mail.kind == "human" and looks_like_colleague(mail.from_address, ours):
                        if not colleague_of(headers, ours):
                            mail = mail.model_copy(update={"flags": (*mail.flags, UNVERIFIED_COLLEAGUE)})
                        elif not mail.forward and (
                            answer := await self.colleagues.record(headers, mail, mailboxes[0])
                        ):
                            return Accepted(case=answer[0], new=answer[1], kind=mail.kind)
                    for content in (raw, *reading.contents):
                        await self._files.put(case, content)
                    arrived_at = arrival_of(headers, utc_now(), filed_at)
                    event = await self._received(case, mail, arrived_at, rules, mailboxes)
                    received = await self._journal.append(event)
                    new = received == event
                with suppress(Unreadable):
                    await self._threads.advance(received)
            if mail.forward and mail.forward.authenticated:
                await note_from_mail(self._journal, received, mail.from_address, mail.forward.words)
            if shown_by:
                reason = playbook.rules[shown_by].reason
                await self._journal.append(
                    Shown(**event_envelope(case), by=f"rule:{shown_by}", reason=reason)
                )
            if reading.report:
                with suppress(Unreadable):
                    await self._bounces.link_to_case(case, mail.kind, reading.report)
            return Accepted(case=case, new=new, kind=mail.kind)

    async def tried(self, request: ReadMail) -> MailReading:
        """Reads a mail as `mail` does, as the first of a conversation, and stores nothing."""
        raw = await self._files.get(UPLOADS, request.upload) if request.upload else request.raw
        headers, mailboxes, ours, reading = await self._read(raw, "")
        mail, contents = reading.mail, {digest(one): one for one in reading.contents}
        if (
            mail.kind == "human"
            and looks_like_colleague(mail.from_address, ours)
            and not colleague_of(headers, ours)
        ):
            mail = mail.model_copy(update={"flags": (*mail.flags, UNVERIFIED_COLLEAGUE)})
        rules, _ = match_rules(self._playbooks.current, mail, headers, reading.attached_text)
        # Without its original, it does not count as its sender's.
        mail = mail.model_copy(update={"original": ""})
        with span("try mail"):
            received = Received(
                **event_envelope(reading.case), trigger=mail, rules=rules, mailbox=mailboxes[0]
            )
        texts = (
            (one.name, contents[one.text_file]) for one in mail.attachments[:10] if one.text_file in contents
        )
        return MailReading(
            received=received, attached=tuple((name, text.decode()[:20_000]) for name, text in texts)
        )

    async def _read(self, raw: bytes, owner: str) -> tuple[Headers, list[str], Mailbox, Reading]:
        """Reads a mail.

        Also gives the mailboxes that it may belong to, its own first, and what it was read against.
        """
        playbook, headers = self._playbooks.current, Headers(without_preamble(raw))
        mailboxes = [*filter(None, (owner, *named_mailboxes(playbook, headers)))] or [MAIN_MAILBOX]
        ours = receiver(playbook, mailboxes[0])
        return (
            headers,
            mailboxes,
            ours,
            await self._reader.with_attachments(await self._reader.read(raw, ours)),
        )

    async def follow_up(self, request: StartFollowUp) -> Accepted:
        parent = await self._journal.require(Received, request.parent)
        whole = await self._journal.load(request.parent)
        mail = whole.mail if whole else None
        if whole is None or mail is None or mail.kind != "human":
            raise Refused(
                "no_thread", "Only a case that a person's mail started has a thread to follow up in."
            )
        case, heads = case_id("follow-up", parent.case, request.nonce), self._threads.heads
        async with self._threads.turn(mail.reply_to):
            thread, _ = await heads.resolve(await heads.thread_of(parent))
            others = [one for one in await self._threads.latest_cases(thread) if one.id != case]
            if any(map(is_unanswered, others)) and not await self._journal.read(Received, case):
                reason = stored_reason("This conversation already has a case that waits. Answer that one.")
                raise Refused("conversation_open", reason)
            with span("receive follow-up", parent=parent.traceparent):
                event = Received(
                    **event_envelope(case),
                    trigger=mail.model_copy(
                        update={"attachments": (), "attachment_words": "", "original": ""}
                    ),
                    thread=thread,
                    mailbox=whole.mailbox,
                    last_reply=(await self._threads.handover(thread)).last_reply,
                    follow_up=FollowUp(
                        parent=parent.case, by=request.by, reason=request.reason, action=request.action
                    ),
                )
                new = await self._journal.append(event) == event
            await heads.bucket.change(
                thread, lambda head: head and head.model_copy(update={"follow_up": case})
            )
        return Accepted(case=case, new=new)

    async def _received(
        self,
        case: str,
        mail: Mail,
        arrived_at: datetime | None,
        rules: RuleMatch | None,
        mailboxes: list[str],
    ) -> Received:
        thread, mailbox = await self._threads.place(case, mail, arrived_at or utc_now(), mailboxes)
        handover = await self._threads.handover(thread) if mail.kind == "human" else Handover()
        return Received(
            **event_envelope(case),
            trigger=mail,
            thread=thread,
            mailbox=mailbox,
            arrived_at=arrived_at,
            rules=rules,
            **handover._asdict(),
        )

    async def _read_sent(self, message_id: str, mailbox: str) -> tuple[Headers, Mail] | None:
        sent = self._sent.get(mailbox) or self._sent.get(MAIN_MAILBOX)
        raw = await sent.find(message_id) if sent and message_id else None
        ours = receiver(self._playbooks.current, mailbox)
        return (Headers(raw), (await self._reader.read(raw, ours)).mail) if raw else None
