"""Posts what policy has sent each day, and each right that a template earns or loses."""

from datetime import datetime, timedelta

from pydantic import AwareDatetime

from henshin_approval.slack.daily_list import LISTED, channels_of, opening_today
from henshin_approval.verdicts.track_record import Standing, standings
from henshin_contracts.message import Message
from henshin_contracts.playbook import template_name
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.i18n import Translator
from henshin_runtime.slack.blocks import case_link, channel_language, escape, markup, moment, section
from henshin_runtime.slack.posts import Place, Post, Posts, left_to_next_sweep
from henshin_runtime.stores.autonomy import right_key
from henshin_runtime.stores.mailbox_keys import key_for
from henshin_runtime.views.mailboxes import among
from henshin_runtime.views.view import View


class Announced(Message):
    changes: int = 0
    """How often a right has been earned or lost. It is held after an odd number."""


class Digested(Message):
    until: AwareDatetime


class AutonomyPosts:
    def __init__(self, service: Service, view: View, posts: Posts) -> None:
        self._playbooks, self._console_url = service.playbooks, service.settings.console_url
        self._view, self._posts = view, posts
        self._announced = service.bus.bucket("controls", Announced)
        self._digested = service.bus.bucket("controls", Digested)

    async def post_due(self) -> None:
        playbook = self._playbooks.current
        await self._view.caught_up()
        earning = any(action.ask == "earned" for action in playbook.actions.values())
        for standing in standings(self._view, playbook) if earning else ():
            if standing.ask == "earned" and standing.decider:
                with left_to_next_sweep():
                    await self._announce(standing)
        for place, mailboxes in channels_of(playbook, self._posts).items():
            if opening := opening_today(playbook.at(mailboxes[0]), utc_now()):
                with left_to_next_sweep():
                    await self._digest(opening, place, mailboxes)

    async def _announce(self, standing: Standing) -> None:
        _ = Translator(channel_language(self._playbooks.current))
        template = template_name(standing.action, standing.version, standing.language)
        key = right_key(template, standing.decider)
        changes = (await self._announced.get(f"announced.{key}") or Announced()).changes
        if standing.earned == bool(changes % 2):
            return
        if standing.earned:
            text = _(
                "{template} has earned approval by policy. A person still checks samples.", template=template
            )
        else:
            text = _(
                "{template} has lost approval by policy. A person approves each reply again.",
                template=template,
            )
        await self._posts.announce(f"right-{key}-{changes}", Post(text, [section(markup(text))]))
        await self._announced.put(f"announced.{key}", Announced(changes=changes + 1))

    async def _digest(self, opening: datetime, place: Place, mailboxes: list[str]) -> None:
        """Of all that went out since the last one, so that a weekend is not left out."""
        _, key = Translator(channel_language(self._playbooks.current)), key_for("digest", mailboxes[0])
        last = await self._digested.get(key)
        since = last.until if last else opening - timedelta(days=1)
        if since >= opening:
            return
        rows = self._view.db.execute(
            f"""SELECT id, action, by_policy_at, count(*) OVER () FROM cases
                WHERE by_policy_at >= ? AND by_policy_at < ? AND {among(mailboxes)}
                ORDER BY 3 LIMIT {LISTED}""",
            (since.timestamp(), opening.timestamp()),
        ).fetchall()
        if rows:
            title = _("Replies that policy has sent since the last list: {count:,}", count=rows[0][3])
            lines = [f"*{title}* <{escape(self._console_url)}/?tab=policy|{_('Review them')}>"]
            lines += (
                f"{case_link(self._console_url, case)} · {action} · "
                + moment(datetime.fromtimestamp(at, opening.tzinfo))
                for case, action, at, _count in rows
            )
            post = Post(title, [section(markup(line)) for line in lines])
            await self._posts.announce(f"{key}-{opening:%Y%m%d}", post, place)
        await self._digested.put(key, Digested(until=opening))
