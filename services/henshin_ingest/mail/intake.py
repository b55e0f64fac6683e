"""Accepts a mail. Every step can be repeated, and the source lets go only after the last.

An unreadable event of an earlier case never holds a mail up: all mail behind it would wait too.
"""

import asyncio
from contextlib import suppress

from henshin_contracts import Erased, FollowUp, Mail, Received, Unreadable
from henshin_contracts.identity import case_id
from henshin_contracts.requests import Accepted, StartFollowUp, Submit
from henshin_ingest.mail.bounces import Bounces
from henshin_ingest.mail.threads import Threads
from henshin_ingest.reading import read_mail
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.files import UPLOADS
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.telemetry.tracing import CASE, event_envelope, span

# Up to this many bytes, reading takes too little time to be worth a thread.
_SMALL = 16 * 1024


class Intake:
    def __init__(self, bus: Bus, playbooks: Playbooks) -> None:
        self._journal = bus.journal
        self._files = bus.files
        self._playbooks = playbooks
        self._threads = Threads(bus)
        self._bounces = Bounces(bus)
        self._one_large_mail = asyncio.Lock()

    async def submitted(self, request: Submit) -> Accepted:
        if not request.upload:
            return await self.mail(request.raw)
        accepted = await self.mail(await self._files.get(UPLOADS, request.upload))
        await self._files.delete(UPLOADS, request.upload)
        return accepted

    async def mail(self, raw: bytes) -> Accepted:
        with span("receive mail") as current:
            mailbox = self._playbooks.current.mailbox
            if len(raw) <= _SMALL:
                reading = read_mail(raw, mailbox)
            else:
                async with self._one_large_mail:
                    reading = await asyncio.to_thread(read_mail, raw, mailbox)
            mail, case = reading.mail, reading.case
            current.set_attributes({CASE: case, "henshin.kind": mail.kind})
            thread = await self._threads.find(mail)
            async with self._threads.turn(thread):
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
                if received is None:
                    for content in (raw, *reading.contents):
                        await self._files.put(case, content)
                    earlier, unanswered = await self._threads.open_case(thread, mail)
                    event = Received(
                        **event_envelope(case),
                        trigger=mail,
                        thread=thread,
                        supersedes=earlier,
                        unanswered=unanswered,
                    )
                    received = await self._journal.append(event)
                    new = received == event
                with suppress(Unreadable):
                    await self._threads.advance(received)
            if reading.report:
                with suppress(Unreadable):
                    await self._bounces.link_to_case(case, mail.kind, reading.report)
            return Accepted(case=case, new=new, kind=mail.kind)

    async def follow_up(self, request: StartFollowUp) -> Accepted:
        parent = await self._journal.require(Received, request.parent)
        mail = parent.trigger
        if not isinstance(mail, Mail) or mail.kind != "human":
            raise Refused(
                "no_thread", "Only a case that a person's mail started has a thread to follow up in."
            )
        case = case_id("follow-up", parent.case, request.nonce)
        with span("receive follow-up", parent=parent.traceparent):
            event = Received(
                **event_envelope(case),
                trigger=mail.model_copy(update={"attachments": (), "original": ""}),
                follow_up=FollowUp(parent=parent.case, by=request.by),
            )
            return Accepted(case=case, new=await self._journal.append(event) == event)
