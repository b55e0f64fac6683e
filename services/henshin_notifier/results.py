"""Reports each result in the log, and once to the webhook where there is one."""

from henshin_contracts import Noted, Notified, Observed, Parked, Reminded, Settled
from henshin_notifier.notices import notice_of
from henshin_notifier.webhook import Webhook
from henshin_runtime.bus.journal import Journal
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import event_envelope, span


class Results:
    def __init__(self, journal: Journal, webhook: Webhook | None) -> None:
        self._journal, self._webhook = journal, webhook

    async def report(self, event: Settled | Observed | Parked | Noted | Reminded) -> None:
        notice = notice_of(event)
        if notice is None:
            return
        with span("report result", {"henshin.result": notice.result}):
            log.info("Result: %s", notice.result, extra={"case": event.case, "code": notice.code})
            posted = Notified(**event_envelope(event.case), what=notice.what, where="webhook")
            if self._webhook and not await self._journal.read(Notified, event.case, posted.slot):
                await self._webhook.post(notice)
                await self._journal.append(posted)
