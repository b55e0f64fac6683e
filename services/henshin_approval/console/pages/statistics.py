"""Shows statistics, and how far each template has come towards autonomy."""

from datetime import datetime, time, timedelta
from functools import reduce
from zoneinfo import ZoneInfo

from starlette.responses import Response

from henshin_approval.cases.corrections import precisions
from henshin_approval.console.pages.corrections import decider_status
from henshin_approval.console.site import Site, Visit
from henshin_approval.verdicts.track_record import standings
from henshin_runtime.clock import utc_now
from henshin_runtime.stores.model_use import ModelUse, Spent
from henshin_runtime.views.statistics import Figures, by_person, report

_PERIODS = (7, 30, 90)


def _with(figures: Figures, more: Spent) -> Figures:
    sums = {"tokens": figures.tokens + more.tokens, "cost_usd": figures.cost_usd + more.cost_usd}
    return figures.model_copy(update=sums)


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
        figures = await site.view.read(
            lambda db: report(db, today - timedelta(days=days - 1), today, zone, seen)
        )
        # That use belongs to no mailbox.
        spent = await ModelUse(site.service.bus).on(figures.days) if seen is None else [Spent()] * days
        besides = reduce(Spent.plus, spent)
        daily = {day: _with(one, more) for (day, one), more in zip(figures.days.items(), spent, strict=True)}
        return await visit.render(
            "statistics.html",
            days=days,
            periods=_PERIODS,
            mailbox=chosen,
            mailboxes=list(filter(visit.sees, playbook.all_mailboxes)),
            report=figures.model_copy(update={"total": _with(figures.total, besides), "days": daily}),
            besides=besides,
            limited=seen is not None,
            people=await site.view.read(
                lambda db: by_person(db, playbook, end - timedelta(days=days), end, seen)
            ),
            precisions=await site.view.read(lambda db: precisions(db, end - timedelta(days=days), seen)),
            decider=await decider_status(site),
            # A template's record is of all mailboxes together.
            standings=standings(site.view, playbook) if visit.mailboxes is None else [],
        )
