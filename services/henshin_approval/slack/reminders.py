"""One reminder before a proposal expires, and a daily list of the cases that still wait for a person."""

from contextlib import suppress
from datetime import datetime, time, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from henshin_approval.labels import label, states
from henshin_approval.slack.people import person
from henshin_contracts import CaseSummary, Notified, Playbook, Reviewed
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.i18n import Translator
from henshin_runtime.playbook.hours import after_open_time, open_spans
from henshin_runtime.slack.blocks import case_link, channel_language, markup, moment, section
from henshin_runtime.slack.posts import WHERE, Place, Post, Posts
from henshin_runtime.telemetry.tracing import span
from henshin_runtime.views.view import View

LISTED = 15
_STUCK = "state IN ('escalated', 'delivery_unknown', 'failed', 'parked') AND received_at < ?"


def reminder_time(prepared_at: datetime, expires_at: datetime, playbook: Playbook) -> datetime:
    """With a quarter of the business time left, so that somebody is there to read it."""
    hours, zone = playbook.hours, playbook.mailbox.timezone
    spans = takewhile(lambda s: s[0] < expires_at, open_spans(hours, zone, prepared_at)) if hours else ()
    if business := sum((min(closes, expires_at) - opens for opens, closes in spans), timedelta()):
        return after_open_time(hours, zone, prepared_at, business * 0.75)
    return prepared_at + (expires_at - prepared_at) * 0.75


def opening_today(playbook: Playbook, now: datetime) -> datetime | None:
    """When today's work began, or None while closed. Without business hours it begins at 09:00."""
    hours = playbook.hours
    zone = (hours and hours.timezone) or playbook.mailbox.timezone
    midnight = datetime.combine(now.astimezone(ZoneInfo(zone)).date(), time(), ZoneInfo(zone))
    whole_day = (midnight.replace(hour=9), midnight + timedelta(days=1))
    opens, closes = next(open_spans(hours, zone, midnight)) if hours else whole_day
    return opens if opens <= now < closes else None


class Reminders:
    def __init__(self, service: Service, view: View, posts: Posts) -> None:
        self._journal = service.journal
        self._playbooks = service.playbooks
        self._console_url = service.settings.console_url
        self._view = view
        self._posts = posts
        self._next: dict[tuple[str, float], datetime | None] = {}
        """For each open round, when to remind. None once that is done."""

    async def remind(self) -> None:
        await self._view.caught_up()
        for reminder in (self._daily, self._expiring):
            # The next sweep tries again.
            with suppress(Later):
                await reminder(utc_now())

    async def _expiring(self, now: datetime) -> None:
        playbook = self._playbooks.current
        _ = Translator(channel_language(playbook))
        rows = self._view.db.execute("SELECT case_id, at FROM due ORDER BY at").fetchall()
        self._next = {key: self._next.get(key, now) for key in map(tuple, rows)}
        for key, due in self._next.items():
            case = self._view.case(key[0]) if due and due <= now else None
            prepared = case and case.open_round
            if not case or not prepared or not prepared.expires_at or prepared.expires_at <= now:
                continue
            self._next[key] = due = reminder_time(prepared.at, prepared.expires_at, playbook)
            if due > now or await self._journal.read(Reviewed, case.id, prepared.round):
                continue
            if card := await self._journal.read(Notified, case.id, f"card-{prepared.round}-{WHERE}"):
                text = _("Still waiting for a verdict. It expires {at}.", at=moment(prepared.expires_at))
                if owner := case.summary().owner:
                    text = f"{person(owner, playbook, mention=True)} {text}"
                post = Post(text, [section(markup(text))], broadcast=True)
                # One thread that Slack refuses must not hold up the reminders behind it.
                with span("remind", parent=prepared.traceparent), suppress(Refused):
                    await self._posts.post(case.id, f"reminder-{prepared.round}", Place.under(card), post)
                self._next[key] = None

    async def _daily(self, now: datetime) -> None:
        playbook, db = self._playbooks.current, self._view.db
        if (opening := opening_today(playbook, now)) is None:
            return
        before = (opening.timestamp(),)
        (count,) = db.execute(f"SELECT count(*) FROM cases WHERE {_STUCK}", before).fetchone()
        if not count:
            return
        _ = Translator(channel_language(playbook))
        title = _("Cases that still wait for a person: {count:,}", count=count)
        lines = [f"*{title}*"]
        oldest = f"SELECT summary FROM cases WHERE {_STUCK} ORDER BY received_at LIMIT {LISTED}"
        for (summary,) in db.execute(oldest, before):
            case = CaseSummary.model_validate_json(summary)
            owner = person(case.owner, playbook, mention=True) if case.owner else _("nobody")
            facts = (
                case_link(self._console_url, case.id),
                label(states(_), case.state),
                _("Received {age}", age=moment(case.received_at, "{ago}")),
                _("Owner: {who}", who=owner),
            )
            lines.append(" · ".join(facts))
        if count > LISTED:
            lines.append(_("And {count:,} more in the console.", count=count - LISTED))
        post = Post(title, [section(markup(line)) for line in lines])
        await self._posts.announce(f"waiting-{opening:%Y%m%d}", post)
