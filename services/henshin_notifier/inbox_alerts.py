"""Tells when the inbox has stopped answering, and when it is back."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

from pydantic import AwareDatetime

from henshin_contracts.message import Message
from henshin_notifier.notices import Notice
from henshin_runtime.app.service import Service
from henshin_runtime.errors import Later, Refused
from henshin_runtime.stores.inbox_health import inbox_outage
from henshin_runtime.telemetry.logs import log

# A mail server's restart is no news.
PATIENCE = timedelta(minutes=2)
SWEEP = 10.0


class Told(Message):
    since: AwareDatetime | None = None
    """The beginning of the outage that was reported and has not yet been called off."""


def watch_inbox(service: Service, where: str, tell: Callable[[Notice], Awaitable[None]]) -> None:
    bucket, key = service.bus.bucket("cursors", Told), f"inbox-alert.{where}"

    def notice(result: str, since: datetime, at: datetime) -> Notice:
        what = f"{result}-{int(since.timestamp())}"
        return Notice(case="", what=what, result=result, code="", trace_id="", at=at)

    @service.every(SWEEP)
    async def inbox_alerts() -> None:
        outage, told, now = await inbox_outage(service.bus), await bucket.get(key), datetime.now(UTC)
        since = told.since if told else None
        try:
            if outage and not since and now - outage.since >= PATIENCE:
                await tell(notice("inbox_down", outage.since, outage.since))
                await bucket.put(key, Told(since=outage.since))
            elif since and not outage:
                await tell(notice("inbox_back", since, now))
                await bucket.put(key, Told())
        except (Later, Refused):
            log.warning("An alert about the inbox is tried again", extra={"where": where})
