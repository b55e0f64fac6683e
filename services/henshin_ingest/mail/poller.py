"""Follows the inbox and the Sent folder for as long as ingest runs."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from henshin_contracts import Unreadable
from henshin_contracts.requests import Accepted
from henshin_ingest.mail.colleague_replies import Colleagues
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.errors import Refused
from henshin_runtime.mailboxes import Folder, inbox_folder, sent_folder
from henshin_runtime.mailboxes.imap import Imap
from henshin_runtime.stores.inbox_health import note_inbox
from henshin_runtime.telemetry.logs import log

_LONGEST_PAUSE = 60
_HEAD_START = 30


def follow_mailbox(service: Service, accept: Callable[[bytes], Awaitable[Accepted]]) -> None:
    bus = service.bus
    inbox, sent = inbox_folder(service.environment), sent_folder(service.environment)
    for folder in filter(None, (inbox, sent)):
        service.resources.push_async_callback(folder.close)
    colleagues = Colleagues(bus) if isinstance(sent, Imap) else None
    sent_was_read = asyncio.Event()

    async def take(raw: bytes) -> None:
        accepted = await accept(raw)
        if colleagues and accepted.kind == "human":
            with suppress(Unreadable):
                await colleagues.arrived(accepted.case)

    @service.background
    async def follow_inbox() -> None:
        if inbox is None:
            return await note_inbox(bus, "")
        if colleagues:
            # Otherwise policy could answer a backlog that colleagues have dealt with.
            with suppress(TimeoutError):
                async with asyncio.timeout(_HEAD_START):
                    await sent_was_read.wait()
        return await _follow(inbox, lambda: inbox.poll(bus, take), lambda trouble: note_inbox(bus, trouble))

    if colleagues and isinstance(sent, Imap):
        sent.since = inbox.since if isinstance(inbox, Imap) else None

        async def tried(_: str) -> None:
            sent_was_read.set()

        async def take_sent(header: bytes) -> None:
            with suppress(Unreadable):
                await colleagues.sent(header)

        @service.background
        async def follow_sent() -> None:
            await _follow(sent, lambda: sent.poll(bus, take_sent, headers_only=True), tried)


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
