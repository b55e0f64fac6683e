"""Puts a copy of each sent mail into the Sent folder. It follows `settled`, so it cannot hold up a send."""

from datetime import UTC, datetime

from henshin_contracts import Command, Prepared, Settled
from henshin_contracts.message import Message
from henshin_executor.send.smtp import Smtp
from henshin_runtime.app.service import Service
from henshin_runtime.errors import Later, Refused
from henshin_runtime.mailboxes import Folder
from henshin_runtime.mailboxes.imap import Imap
from henshin_runtime.telemetry.logs import log


class Filed(Message):
    """Keeps a replay from bringing back a copy that somebody has moved or deleted."""


def file_sent_mail(service: Service, smtp: Smtp, sent: Folder | None) -> None:
    if not isinstance(sent, Imap):
        return
    if sent.server.options.get("copy", "no" if smtp.files_sent_mail else "yes") == "no":
        return
    filed = service.bus.bucket("filed", Filed)

    # One at a time leaves the connection free for the search that settles a doubt.
    @service.on(Settled, purpose="filing", blocking=False, workers=1)
    async def file(settled: Settled) -> None:
        if settled.result != "sent" or settled.code == "reconciled" or await filed.get(settled.case):
            return
        prepared = await service.journal.read(Prepared, settled.case, settled.round)
        if not (settled.own_copy and prepared and isinstance(prepared.outcome, Command)):
            return
        mime = await service.bus.files.get(settled.case, settled.own_copy)
        try:
            await sent.file(prepared.outcome.message_id, mime, settled.at)
        except Refused as refused:
            log.warning("A copy waits to be filed in Sent: %s", refused.reason)
            waited = (datetime.now(UTC) - settled.at).total_seconds()
            raise Later(min(max(waited, 2), 1800)) from None
        await filed.put(settled.case, Filed())
