"""Keeps one Slack thread for a conversation, and posts its notes, colleagues' replies and reminders there."""

from datetime import timedelta

from henshin_approval.conversations.rows import cases_in, find_conversation
from henshin_approval.slack.people import person
from henshin_contracts import Noted, Notified, Playbook, Prepared, Reminded, Replied, Reviewed
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.i18n import Translator
from henshin_runtime.slack.blocks import case_link, channel_language, markup, moment, plain, section
from henshin_runtime.slack.posts import WHERE, Place, Post, Posts
from henshin_runtime.views.view import View

# What happened before Slack was switched on is no news.
_NEWS = timedelta(days=1)


async def home_of(view: View, posts: Posts, playbook: Playbook, case: str) -> Place:
    """The channel of the case's mailbox."""
    await view.caught_up()
    found = view.case(case)
    return posts.home_of(playbook, found.mailbox) if found else posts.home


async def thread_of(view: View, posts: Posts, case: str, home: Place) -> Place | None:
    """Under the conversation's first card in that channel, if it has one."""
    conversation = find_conversation(view.db, case)
    cases = cases_in(view, conversation.id) if conversation else []
    recorded = (post for one in cases for post in one.all(Notified) if post.where == WHERE)
    cards = (post for post in recorded if post.what.startswith("card-"))
    first = next((post for post in cards if post.reference.get("channel") == home.channel), None)
    ids = [one.id for one in cases]
    # The card of the mail before may still be on its way.
    if first is None and case in ids[1:]:
        first = await posts.made(ids[ids.index(case) - 1], "card-1")
    return Place.under(first) if first and first.reference["channel"] == home.channel else None


class ConversationPosts:
    def __init__(self, service: Service, view: View, posts: Posts) -> None:
        self._journal, self._playbooks = service.journal, service.playbooks
        self._console_url = service.settings.console_url
        self._view, self._posts = view, posts

    async def note(self, noted: Noted) -> None:
        """A note that names somebody reaches them even where the conversation has no thread."""
        playbook = self._playbooks.current
        named = [person(name, playbook, mention=True) for name in noted.mentions]
        text = " ".join([*named, self._translator("{who} left a note:", who=person(noted.by, playbook))])
        await self._post(noted, text, noted.text, anywhere=bool(named))

    async def reply(self, replied: Replied) -> None:
        _, who = self._translator, person(replied.by, self._playbooks.current)
        await self._post(replied, _("{who} answered from their own mail client.", who=who), replied.text)

    async def reminder(self, reminded: Reminded) -> None:
        """A conversation that had ended comes back with a card, and needs no post besides."""
        _ = self._translator
        await self._view.caught_up()
        conversation = find_conversation(self._view.db, reminded.case)
        if reminded.cause == "expiring":
            round = reminded.key.rpartition("-")[2]
            prepared = await self._journal.read(Prepared, reminded.case, round)
            if not (prepared and prepared.expires_at) or await self._journal.read(
                Reviewed, reminded.case, round
            ):
                return
            text = _("Still waiting for a verdict. It expires {at}.", at=moment(prepared.expires_at))
        elif conversation and conversation.waiting and conversation.case == reminded.case:
            text = _("The snooze has ended.")
        else:
            return
        if conversation and conversation.owner:
            text = f"{person(conversation.owner, self._playbooks.current, mention=True)} {text}"
        await self._post(reminded, text, broadcast=True)

    @property
    def _translator(self) -> Translator:
        return Translator(channel_language(self._playbooks.current))

    async def _post(
        self,
        event: Noted | Replied | Reminded,
        text: str,
        body: str = "",
        *,
        anywhere: bool = False,
        broadcast: bool = False,
    ) -> None:
        if utc_now() - event.at > _NEWS:
            return
        home = await home_of(self._view, self._posts, self._playbooks.current, event.case)
        place = await thread_of(self._view, self._posts, event.case, home)
        if place or anywhere:
            link = case_link(self._console_url, event.case, self._translator("Open in the console"))
            blocks = [section(markup(f"{text} {link}")), *([section(plain(body))] if body.strip() else [])]
            # The name that a released Henshin gave its reminder, so that an upgrade posts no second one.
            what = (
                event.key.replace("expiring", "reminder")
                if "expiring" in event.key
                else f"{event.name}-{event.key}"
            )
            await self._posts.post(event.case, what, place or home, Post(text, blocks, broadcast))
