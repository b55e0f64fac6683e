"""Shows statistics, and how far each template has come towards autonomy."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from starlette.responses import Response

from henshin_approval.cases.corrections import precisions
from henshin_approval.console.pages.corrections import decider_status
from henshin_approval.console.site import Site, Visit
from henshin_approval.verdicts.track_record import standings
from henshin_runtime.clock import utc_now
from henshin_runtime.views.statistics import by_person, report

_PERIODS = (7, 30, 90)


def add_to(site: Site) -> None:
    @site.page("/statistics")
    async def statistics(visit: Visit) -> Response:
        playbook = site.service.playbooks.current
        days = visit.number("days") if visit.number("days") in _PERIODS else 30
        chosen = visit.given("mailbox")
        seen = (chosen,) if chosen and visit.sees(chosen) else visit.mailboxes
        zone = playbook.mailbox.timezone
        today = utc_now().astimezone(ZoneInfo(zone)).date()
        end = datetime.combine(today + timedelta(days=1), time(tzinfo=ZoneInfo(zone)))
        return await visit.render(
            "statistics.html",
            days=days,
            periods=_PERIODS,
            mailbox=chosen,
            mailboxes=list(filter(visit.sees, playbook.all_mailboxes)),
            report=await site.view.read(
                lambda db: report(db, today - timedelta(days=days - 1), today, zone, seen)
            ),
            people=await site.view.read(
                lambda db: by_person(db, playbook, end - timedelta(days=days), end, seen)
            ),
            precisions=await site.view.read(lambda db: precisions(db, end - timedelta(days=days), seen)),
            decider=await decider_status(site),
            # A template's record is of all mailboxes together.
            standings=standings(site.view, playbook) if visit.mailboxes is None else [],
        )
