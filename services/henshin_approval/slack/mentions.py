"""Has the assistant answer a mention in its thread. Only approvers count."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial

from henshin_approval.chat.assistant_client import AssistantClient, Follow, with_failure
from henshin_approval.export import export
from henshin_approval.slack.card_sync import CardSync
from henshin_approval.slack.chat_posts import own_words, post_of
from henshin_approval.slack.interactions import Approver, approver
from henshin_approval.slack.socket import Ack, Payload
from henshin_approval.slack.uploads import upload
from henshin_contracts.chat import ChatReply, Export, Offer, Setback
from henshin_contracts.message import Message, digest
from henshin_runtime.app.service import Service
from henshin_runtime.clock import unix_time
from henshin_runtime.errors import Later, Refused
from henshin_runtime.i18n import Translator
from henshin_runtime.slack.blocks import escape
from henshin_runtime.slack.client import SlackUnavailable
from henshin_runtime.slack.posts import Place, Posts
from henshin_runtime.stores.assistant_chats import thread_key
from henshin_runtime.views.view import View

# Slack drops a status after two minutes, and at each post.
_STATUS_SECONDS = 60
_OUTAGE_SECONDS = 600


class Heard(Message):
    nonce: str


class Mentions:
    def __init__(
        self, service: Service, view: View, assistant: AssistantClient, card_sync: CardSync, posts: Posts
    ) -> None:
        self._playbooks = service.playbooks
        self._console_url = service.settings.console_url
        self._heard = service.bus.bucket("counters", Heard)
        self._view, self._assistant, self._card_sync, self._posts = view, assistant, card_sync, posts

    async def mention(self, payload: Payload) -> Ack:
        event = payload["event"]
        if "bot_id" in event or "user" not in event:
            return Ack()
        # By the message and not the event, so that neither Slack's retry nor an edit asks again.
        key, ours = (
            f"slack.mention.{digest(event['channel'], event['ts'])[:32]}",
            Heard(nonce=secrets.token_hex(8)),
        )
        if await self._heard.change(key, lambda heard: heard or ours) != ours:
            return Ack()
        thread = event.get("thread_ts")
        words = own_words(event.get("text", ""))
        return self._take(
            event["user"],
            Place(event["channel"], thread or event["ts"]),
            thread,
            lambda by, key, follow: self._assistant.say(
                by, key, words, follow, self._seen(by, event["channel"])
            ),
        )

    async def click(self, payload: Payload) -> Ack:
        thread, offer = payload["message"]["thread_ts"], payload["actions"][0]["value"]
        channel, message = payload["channel"]["id"], payload["message"]

        async def confirm(by: str, key: str, follow: Follow) -> AsyncIterator[ChatReply]:
            async for reply in self._assistant.confirm(by, key, offer, follow):
                yield reply
            blocks = [block for block in message["blocks"] if block["type"] != "actions"]
            with suppress(Later, Refused):
                await self._posts.slack.call(
                    "chat_update", channel=channel, ts=message["ts"], text=message["text"], blocks=blocks
                )

        return self._take(payload["user"]["id"], Place(channel, thread), thread, confirm)

    def _seen(self, by: str, channel: str) -> tuple[str, ...] | None:
        """The person's mailboxes that have their cards in this channel, where others read the answer."""
        playbook = self._playbooks.current
        here = (
            name for name in playbook.all_mailboxes if self._posts.home_of(playbook, name).channel == channel
        )
        seen = tuple(name for name in here if playbook.may_see(by, name))
        return None if len(seen) == len(playbook.all_mailboxes) else seen

    def _take(
        self,
        user: str,
        place: Place,
        seen_in: str | None,
        start: Callable[[str, str, Follow], AsyncIterator[ChatReply]],
    ) -> Ack:
        slack = self._posts.slack
        try:
            member = approver(self._playbooks.current, user)
            # Whoever is in another channel would read customers' mail.
            if self._seen(member.by, place.channel) == ():
                _ = Translator(member.language)
                raise Refused(
                    "wrong_channel",
                    _("The assistant answers only in the channel that has the approval cards."),
                )
        except Refused as refused:
            whisper = {"channel": place.channel, "thread_ts": seen_in, "user": user}
            return Ack(then=partial(slack.call, "chat_postEphemeral", text=escape(refused.reason), **whisper))
        follow = partial(self._card_sync.follow_in, thread=place)
        return Ack(then=partial(self._answer, member, place, start(member.by, thread_key(*place), follow)))

    async def _answer(self, member: Approver, place: Place, replies: AsyncIterator[ChatReply]) -> None:
        _ = Translator(member.language)
        posted = asyncio.Event()
        typing = asyncio.create_task(self._keep_typing(place, _("is working on it…"), posted))
        try:
            async for reply in with_failure(replies):
                if await self._post(reply, place, member.language):
                    posted.set()
                if isinstance(reply.part, Export):
                    await self._attach(reply.part, place, member)
        finally:
            typing.cancel()
        await self._set_status(place, "")

    async def _attach(self, part: Export, place: Place, member: Approver) -> None:
        for wanted in part.params:
            try:
                made = await export(
                    self._view, wanted, self._playbooks.current, self._seen(member.by, place.channel)
                )
                await upload(self._posts.slack, made, wanted.file_name, *place)
            except (Refused, SlackUnavailable) as error:
                setback = Setback(code="upload_failed", reason=f"{error.reason} Use the link above.")
                await self._post(ChatReply(part=setback), place, member.language)

    async def _post(self, reply: ChatReply, place: Place, language: str) -> bool:
        post = post_of(reply.part, language, self._console_url)
        if post is None:
            return False
        what, give_up = f"chat-{secrets.token_hex(6)}", time.monotonic() + _OUTAGE_SECONDS
        while True:
            try:
                await self._posts.announce(what, post, place, about=reply.cases)
                return True
            except Refused:
                if not (isinstance(reply.part, Offer) and reply.part.picture):
                    raise
                # Slack refuses a whole post whose picture it cannot download.
                bare = reply.part.model_copy(update={"picture": ""})
                return await self._post(reply.model_copy(update={"part": bare}), place, language)
            except Later as later:
                if time.monotonic() > give_up:
                    raise Refused("unavailable", "Slack did not take the assistant's answer.") from None
                await asyncio.sleep(later.until.timestamp() - unix_time())

    async def _keep_typing(self, place: Place, status: str, posted: asyncio.Event) -> None:
        while True:
            posted.clear()
            await self._set_status(place, status)
            with suppress(TimeoutError):
                async with asyncio.timeout(_STATUS_SECONDS):
                    await posted.wait()
                # Usually the post was the last, and the status should not flash up again.
                await asyncio.sleep(1)

    async def _set_status(self, place: Place, status: str) -> None:
        """Only an app that is declared as an agent may use the newer method."""
        call = partial(self._posts.slack.call, channel_id=place.channel, thread_ts=place.thread_ts)
        try:
            await call("agents_sessions_setStatus", status="processing" if status else "active")
        except (Later, Refused):
            with suppress(Later, Refused):
                await call("assistant_threads_setStatus", status=status)
