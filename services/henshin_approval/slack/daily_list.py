"""Posts a daily list of the cases that still wait for a person."""

from collections import defaultdict
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from henshin_approval.conversations.rows import with_conversation
from henshin_approval.labels import label, states
from henshin_approval.slack.people import person
from henshin_contracts import CaseSummary, Playbook
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.i18n import Translator
from henshin_runtime.playbook.hours import open_spans
from henshin_runtime.slack.blocks import case_link, channel_language, markup, moment, section
from henshin_runtime.slack.posts import Place, Post, Posts, left_to_next_sweep
from henshin_runtime.stores.mailbox_keys import key_for
from henshin_runtime.views.mailboxes import among
from henshin_runtime.views.view import View

LISTED = 15
_STUCK = """state IN ('escalated', 'delivery_unknown', 'failed', 'parked') AND received_at < :opening
            AND id NOT IN (SELECT case_id FROM conversations WHERE waiting AND snoozed_until > :now)"""


def opening_today(playbook: Playbook, now: datetime) -> datetime | None:
    """When today's work began, or None while closed. Without business hours it begins at 09:00."""
    hours = playbook.hours
    zone = (hours and hours.timezone) or playbook.mailbox.timezone
    midnight = datetime.combine(now.astimezone(ZoneInfo(zone)).date(), time(), ZoneInfo(zone))
    whole_day = (midnight.replace(hour=9), midnight + timedelta(days=1))
    opens, closes = next(open_spans(hours, zone, midnight)) if hours else whole_day
    return opens if opens <= now < closes else None


def channels_of(playbook: Playbook, posts: Posts) -> dict[Place, list[str]]:
    """The mailboxes that have their cards in each channel."""
    channels = defaultdict(list)
    for name in playbook.all_mailboxes:
        channels[posts.home_of(playbook, name)].append(name)
    return channels


class DailyList:
    def __init__(self, service: Service, view: View, posts: Posts) -> None:
        self._playbooks = service.playbooks
        self._console_url = service.settings.console_url
        self._view = view
        self._posts = posts

    async def remind(self) -> None:
        await self._view.caught_up()
        for place, mailboxes in channels_of(self._playbooks.current, self._posts).items():
            with left_to_next_sweep():
                await self._daily(utc_now(), place, mailboxes)

    async def _daily(self, now: datetime, place: Place, mailboxes: list[str]) -> None:
        playbook, db = self._playbooks.current, self._view.db
        if (opening := opening_today(playbook.at(mailboxes[0]), now)) is None:
            return
        stuck = f"{_STUCK} AND {among(mailboxes)}"
        before = {"opening": opening.timestamp(), "now": now.timestamp()}
        (count,) = db.execute(f"SELECT count(*) FROM cases WHERE {stuck}", before).fetchone()
        if not count:
            return
        _ = Translator(channel_language(playbook))
        title = _("Cases that still wait for a person: {count:,}", count=count)
        lines = [f"*{title}*"]
        oldest = f"SELECT summary FROM cases WHERE {stuck} ORDER BY received_at LIMIT {LISTED}"
        for (summary,) in db.execute(oldest, before).fetchall():
            case = with_conversation(db, CaseSummary.model_validate_json(summary))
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
        await self._posts.announce(key_for(f"waiting-{opening:%Y%m%d}", mailboxes[0]), post, place)
