"""Tells once when a mailbox cannot be read or cannot send, and when it is back."""

from collections.abc import Awaitable, Callable
from datetime import datetime

from pydantic import AwareDatetime

from henshin_contracts.message import Message
from henshin_notifier.notices import Notice
from henshin_runtime.app.service import Service
from henshin_runtime.clock import timings, utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.stores.inbox_health import Outage, inbox_outage
from henshin_runtime.stores.mailbox_keys import key_for
from henshin_runtime.stores.smtp_health import ACCOUNT_FAULTS, SmtpHealth, SmtpOutage
from henshin_runtime.telemetry.logs import log


class Told(Message):
    since: AwareDatetime | None = None
    """The beginning of the outage that was reported and has not yet been called off."""


class OutageAlerts:
    def __init__(self, service: Service, where: str, tell: Callable[[Notice], Awaitable[None]]) -> None:
        self._bus, self._playbooks, self._where, self._tell = service.bus, service.playbooks, where, tell

    async def send_due(self) -> None:
        for mailbox in self._playbooks.current.all_mailboxes:
            inbox, smtp = (
                await inbox_outage(self._bus, mailbox),
                await SmtpHealth(self._bus, mailbox).outage(),
            )
            try:
                await self._alert("inbox", mailbox, inbox)
                await self._alert("sending", mailbox, smtp)
            except (Later, Refused):
                log.warning("An alert about a mailbox is tried again", extra={"where": self._where})

    async def _alert(self, part: str, mailbox: str, outage: Outage | SmtpOutage | None) -> None:
        def notice(result: str, since: datetime, at: datetime, code: str = "") -> Notice:
            what = key_for(f"{result}-{int(since.timestamp())}", mailbox)
            return Notice(case="", what=what, result=result, code=code, trace_id="", at=at, mailbox=mailbox)

        bucket, key = self._bus.bucket("cursors", Told), f"{key_for(f'{part}-alert', mailbox)}.{self._where}"
        told, now = await bucket.get(key), utc_now()
        since = told.since if told else None
        if outage and not since:
            code = outage.code if isinstance(outage, SmtpOutage) else ""
            # A refused account does not come back by itself within minutes.
            patience = 0 if code in ACCOUNT_FAULTS else timings().inbox_alert_after
            if (now - outage.since).total_seconds() >= patience:
                await self._tell(notice(f"{part}_down", outage.since, outage.since, code))
                await bucket.put(key, Told(since=outage.since))
        elif since and not outage:
            await self._tell(notice(f"{part}_back", since, now))
            await bucket.put(key, Told())
