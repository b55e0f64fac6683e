"""Puts a copy of each sent mail into the Sent folder. It follows `settled`, so it cannot hold up a send."""

from henshin_contracts import Command, Prepared, Settled
from henshin_contracts.message import Message
from henshin_executor.send.outlets import Outlet, Outlets
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.mailboxes.imap import Imap
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import span


class Filed(Message):
    """Records that a copy was filed, so that a replay does not bring back a moved or deleted one."""


class SentCopies:
    def __init__(self, bus: Bus, outlets: Outlets) -> None:
        self._bus, self._outlets = bus, outlets
        self._filed = bus.bucket("filed", Filed)

    async def file(self, settled: Settled) -> None:
        if settled.result != "sent" or settled.code == "reconciled" or await self._filed.get(settled.case):
            return
        prepared = await self._bus.journal.read(Prepared, settled.case, settled.round)
        if not (settled.own_copy and prepared and isinstance(prepared.outcome, Command)):
            return
        if (sent := folder_for_copies(self._outlets.of(prepared.outcome))) is None:
            return
        mime = await self._bus.files.get(settled.case, settled.own_copy)
        try:
            with span("file sent copy"):
                await sent.file(prepared.outcome.message_id, mime, settled.at)
        except Refused as refused:
            log.warning("A copy waits to be filed in Sent: %s", refused.reason)
            waited = (utc_now() - settled.at).total_seconds()
            raise Later(min(max(waited, 2), 1800)) from None
        await self._filed.put(settled.case, Filed())


def folder_for_copies(outlet: Outlet) -> Imap | None:
    """The folder that gets copies of sent mail.

    None where there is no IMAP folder, or the provider files its own copy.
    """
    if not isinstance(sent := outlet.sent, Imap):
        return None
    wanted = sent.server.options.get("copy", "no" if outlet.smtp.provider.files_sent_mail else "yes")
    return sent if wanted == "yes" else None


def sent_copies(bus: Bus, outlets: Outlets) -> SentCopies | None:
    """Builds what files the copies. None where no copy can be wanted."""
    named = map(outlets.at, (*outlets.sent_folders, *outlets.accounts))
    return SentCopies(bus, outlets) if any(map(folder_for_copies, named)) else None
