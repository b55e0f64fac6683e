"""Puts a copy of each sent mail into the Sent folder. It follows `settled`, so it cannot hold up a send."""

from henshin_contracts import Command, Prepared, Settled
from henshin_contracts.message import Message
from henshin_executor.send.smtp import Smtp
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.mailboxes import Folder
from henshin_runtime.mailboxes.imap import Imap
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import span


class Filed(Message):
    """Keeps a replay from bringing back a copy that somebody has moved or deleted."""


class SentCopies:
    def __init__(self, bus: Bus, sent: Imap) -> None:
        self._bus, self._sent = bus, sent
        self._filed = bus.bucket("filed", Filed)

    async def file(self, settled: Settled) -> None:
        if settled.result != "sent" or settled.code == "reconciled" or await self._filed.get(settled.case):
            return
        prepared = await self._bus.journal.read(Prepared, settled.case, settled.round)
        if not (settled.own_copy and prepared and isinstance(prepared.outcome, Command)):
            return
        mime = await self._bus.files.get(settled.case, settled.own_copy)
        try:
            with span("file sent copy"):
                await self._sent.file(prepared.outcome.message_id, mime, settled.at)
        except Refused as refused:
            log.warning("A copy waits to be filed in Sent: %s", refused.reason)
            waited = (utc_now() - settled.at).total_seconds()
            raise Later(min(max(waited, 2), 1800)) from None
        await self._filed.put(settled.case, Filed())


def sent_copies(bus: Bus, smtp: Smtp, sent: Folder | None) -> SentCopies | None:
    """None where there is no IMAP folder, or the provider files its own copy."""
    if not isinstance(sent, Imap):
        return None
    wanted = sent.server.options.get("copy", "no" if smtp.files_sent_mail else "yes")
    return SentCopies(bus, sent) if wanted == "yes" else None
