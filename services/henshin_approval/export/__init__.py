"""Writes exports for the console, Slack and the command line. No model has a part in them."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple
from zoneinfo import ZoneInfo

from henshin_approval.export import rows, sheets
from henshin_contracts import Playbook
from henshin_contracts.exports import ExportFilter
from henshin_runtime.errors import Refused
from henshin_runtime.telemetry.tracing import span
from henshin_runtime.views.mailboxes import Mailboxes
from henshin_runtime.views.view import View, read_only

_PIECE = 256 * 1024
# One at a time, beside the event loop, so that no verdict waits for an export.
_WRITER = ThreadPoolExecutor(1, "export")


class Exported(NamedTuple):
    file: IO[bytes]
    """It has no name on disk, so it is gone once it is closed or the process ends."""
    size: int
    rows: int

    async def pieces(self) -> AsyncIterator[bytes]:
        with self.file:
            while piece := await asyncio.to_thread(self.file.read, _PIECE):
                yield piece


def write(
    view: Path, wanted: ExportFilter, zone: ZoneInfo, playbook: Playbook | None = None, seen: Mailboxes = None
) -> Exported:
    """`playbook` gives the reply target."""
    writer = sheets.write_csv if wanted.format == "csv" else sheets.write_xlsx
    try:
        file = TemporaryFile()  # noqa: SIM115
        with read_only(view) as db:
            count = writer(file, rows.header(zone), rows.matching(db, wanted, zone, playbook, seen))
        size = file.seek(0, 2)
    except OSError as error:
        raise Refused(
            "unavailable", f"The export cannot be written: {error.strerror}. Check TMPDIR."
        ) from None
    file.seek(0)
    return Exported(file, size, count)


async def export(view: View, wanted: ExportFilter, playbook: Playbook, seen: Mailboxes) -> Exported:
    """The caller has made sure that an approver asks, and that they see these mailboxes."""
    with span("export", {"henshin.export.format": wanted.format}):
        await view.caught_up()
        return await asyncio.wrap_future(
            _WRITER.submit(write, view.path, wanted, ZoneInfo(playbook.mailbox.timezone), playbook, seen)
        )
