"""Follows the inbox and the Sent folder for as long as ingest runs."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from henshin_contracts import Unreadable
from henshin_contracts.requests import Accepted
from henshin_ingest.mail.colleague_replies import Colleagues
from henshin_ingest.mail.unfetched import report_unfetched
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.errors import Refused
from henshin_runtime.mailboxes import Folder
from henshin_runtime.mailboxes.imap import Imap
from henshin_runtime.stores.inbox_health import note_inbox
from henshin_runtime.telemetry.logs import log

_LONGEST_PAUSE = 60
_HEAD_START = 30


class MailboxPoller:
    def __init__(
        self,
        bus: Bus,
        inbox: Folder | None,
        sent: Folder | None,
        accept: Callable[[bytes], Awaitable[Accepted]],
        colleagues: Colleagues,
    ) -> None:
        self._bus, self._inbox, self._accept = bus, inbox, accept
        # Only IMAP shows what colleagues have sent.
        self._sent = sent if isinstance(sent, Imap) else None
        if self._sent:
            self._sent.since = inbox.since if isinstance(inbox, Imap) else None
        if isinstance(inbox, Imap):
            inbox.on_unfetched = partial(report_unfetched, bus.journal)
        self._colleagues = colleagues
        self._sent_was_read = asyncio.Event()

    async def follow_inbox(self) -> None:
        bus, inbox = self._bus, self._inbox
        if inbox is None:
            return await note_inbox(bus, "")
        if self._sent:
            # Otherwise policy could answer a backlog that colleagues have dealt with.
            with suppress(TimeoutError):
                async with asyncio.timeout(_HEAD_START):
                    await self._sent_was_read.wait()
        return await _follow(inbox, partial(inbox.poll, bus, self._take), partial(note_inbox, bus))

    async def follow_sent(self) -> None:
        async def tried(_: str) -> None:
            self._sent_was_read.set()

        if sent := self._sent:
            await _follow(sent, partial(sent.poll, self._bus, self._take_sent, headers_only=True), tried)

    async def _take(self, raw: bytes) -> None:
        accepted = await self._accept(raw)
        if self._sent and accepted.kind == "human":
            with suppress(Unreadable):
                await self._colleagues.arrived(accepted.case)

    async def _take_sent(self, header: bytes) -> None:
        with suppress(Unreadable):
            await self._colleagues.sent(header)


async def _follow(
    folder: Folder, poll: Callable[[], Awaitable[None]], report: Callable[[str], Awaitable[None]]
) -> None:
    """`report` gets each trouble, and an empty one after a good read."""
    pause, quiet_until, clock = 1, 0.0, asyncio.get_running_loop().time
    while True:
        try:
            await poll()
            # Now and then, because another replica may have reported a trouble and then gone away.
            if clock() >= quiet_until:
                await report("")
                quiet_until = clock() + _LONGEST_PAUSE
            await folder.wait()
            pause = 1
            continue
        except BusError:
            raise
        except Refused as refused:
            trouble = refused.reason
            log.warning("A mail folder cannot be read: %s", trouble)
        except Exception as error:
            trouble = f"A mail could not be taken in ({type(error).__name__}). See the log of ingest."
            log.exception("A mail could not be taken in")
        await report(trouble)
        await asyncio.sleep(pause)
        pause, quiet_until = min(pause * 2, _LONGEST_PAUSE), 0.0
