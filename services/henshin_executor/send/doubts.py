"""Settles a doubtful delivery by what the sent mailbox and a late result show."""

import asyncio
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TypeVar

from henshin_contracts import Command, Observed, Settled
from henshin_executor.send.attempts import AttemptResult
from henshin_executor.send.outlets import Outlets
from henshin_runtime.bus.journal import Journal
from henshin_runtime.clock import timings, utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.mailboxes import Folder
from henshin_runtime.telemetry.logs import log

T = TypeVar("T")

FOUND = AttemptResult("sent", "reconciled", "Sent: the mail was found in the sent mailbox.")
_ACCEPTED_LATE = AttemptResult("sent", "late", "The mail server accepted it, late.")
_REFUSED_LATE = AttemptResult("failed", "smtp_refused", stored_reason("The mail server refused it, late."))
_KEEP_LOOKING = timedelta(days=1)
_SOONEST_LOOK = 2


def next_look(since: datetime) -> Later:
    """The wait until the next look.

    It is short at first, since a slow delivery mostly shows within seconds.
    """
    return Later(min(max((utc_now() - since).total_seconds() / 4, _SOONEST_LOOK), 600), background=True)


async def in_time(search: Awaitable[T]) -> T:
    """Runs a search with a timeout. A search runs inside a claim, and must leave time for the send."""
    try:
        async with asyncio.timeout(timings().claim / 4):
            return await search
    except TimeoutError:
        raise Refused("mailbox_down", "The sent mailbox did not answer in time.") from None


class Doubts:
    def __init__(self, journal: Journal, outlets: Outlets) -> None:
        self._journal, self._outlets = journal, outlets
        self._slow_until: dict[Folder | None, float] = {}

    async def find(self, command: Command) -> bytes | None:
        """Finds the mail in the sent mailbox. None where it is not there, or the mailbox cannot be read."""
        try:
            return await self._search(command)
        except Refused as error:
            log.warning("The sent mailbox could not be searched: %s", error)
            return None

    @contextmanager
    def repeated_search(self, command: Command, *, since: datetime) -> Iterator[None]:
        """Puts a search off with `Later`, where the doubt has just arisen or the mailbox has just been slow.

        A new doubt's first search shares the connection, and must not wait behind these.
        """
        sent, began = self._outlets.of(command).sent, time.monotonic()
        if (utc_now() - since).total_seconds() < _SOONEST_LOOK or began < self._slow_until.get(sent, 0):
            self.keep_looking(command, since)
        yield
        if time.monotonic() - began > timings().claim / 5:
            self._slow_until[sent] = time.monotonic() + timings().claim

    async def _search(self, command: Command) -> bytes | None:
        sent = self._outlets.of(command).sent
        return await in_time(sent.find(command.message_id, command.to)) if sent else None

    async def reconcile(self, command: Command, doubt: str) -> AttemptResult:
        if await self.find(command):
            return FOUND
        return AttemptResult(
            "unknown", "unconfirmed", f"{doubt} It may or may not have gone out, so it is not sent again."
        )

    async def late_result(self, doubt: Settled) -> str:
        """What the executor that outlived its claim knew, if it has said."""
        late = await self._journal.read(Observed, doubt.case, f"late_result-{doubt.attempt}")
        return str(late.detail.get("result", "")) if late else ""

    def keep_looking(self, command: Command, since: datetime) -> None:
        """Raises `Later` while another look is worth it."""
        if self._outlets.of(command).sent and utc_now() < since + _KEEP_LOOKING:
            raise next_look(since)

    async def before_repeat(self, doubt: Settled, command: Command, *, asked: bool) -> AttemptResult | None:
        """Why the mail in doubt is not sent again after all. `asked` says that a person wants it sent."""
        late = await self.late_result(doubt)
        if late == "sent":
            return _ACCEPTED_LATE
        if late == "failed" and not asked:
            return _REFUSED_LATE
        try:
            return FOUND if await self._search(command) else None
        except Refused as refused:
            if late or doubt.code == "unchecked":
                return None
            reason = stored_reason(
                "Not sent again, since the sent mailbox could not be checked first. "
                "To send it all the same, ask once more. {reason}",
                reason=refused.reason,
            )
            return AttemptResult("unknown", "unchecked", reason)
