"""Makes each post appear once, whatever crashes, races or is replayed.

Slack takes no idempotency key. So a post is claimed first and carries its name as metadata, and
whoever finds a claim that ended in doubt looks for the post before making it.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from opentelemetry.trace import SpanKind

from henshin_contracts import Erased, Notified, Playbook
from henshin_contracts.message import Message, digest
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import timings, unix_time
from henshin_runtime.errors import Later, Refused
from henshin_runtime.slack.blocks import Block
from henshin_runtime.slack.client import RateLimited, Slack, SlackUnavailable
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import event_envelope, span

WHERE = "slack"
_LONGEST_QUEUE = 15.0
_CLOCK_SKEW = 300

Reference = dict[str, str]


class Place(NamedTuple):
    channel: str
    thread_ts: str = ""

    @classmethod
    def under(cls, post: Notified) -> "Place":
        """The thread that a post starts, or lies in."""
        reference = post.reference
        return cls(reference["channel"], reference.get("thread_ts") or reference["ts"])

    def reference(self, **ids: str) -> Reference:
        return {key: value for key, value in (self._asdict() | ids).items() if value}


class Post(NamedTuple):
    text: str
    """For notifications. It is markup, so it never holds what a customer wrote."""
    blocks: list[Block]
    broadcast: bool = False
    """In a thread: show it in the channel too."""


class Claim(Message):
    place: Place
    since: float
    until: float
    nonce: str
    doubtful: bool = True
    reference: Reference | None = None
    name: str = ""
    what: str = ""
    cases: tuple[str, ...] = ()
    """Those that have yet to record the post, so that their erasure finds it."""


class NextPostAt(Message):
    at: float


Send = Callable[[str, Place], Awaitable[Reference]]


@contextmanager
def left_to_next_sweep() -> Iterator[None]:
    """Wraps one post of a repeating job, so that one channel's fault holds up no other."""
    try:
        with suppress(Later):
            yield
    except Refused as refused:
        log.warning("A post is tried again: %s", refused.reason)


class Posts:
    def __init__(self, slack: Slack, bus: Bus) -> None:
        self.slack = slack
        self.home = Place(slack.channel)
        self._journal = bus.journal
        self._claims = bus.bucket("counters", Claim)
        self._turns = bus.bucket("counters", NextPostAt)

    def home_of(self, playbook: Playbook, mailbox: str) -> Place:
        """The channel of a mailbox's cards."""
        own = playbook.mailboxes.get(mailbox)
        return Place(own.slack_channel) if own and own.slack_channel else self.home

    async def post(self, case: str, what: str, place: Place, post: Post) -> Notified | None:
        """None only for a case that is erased."""
        return await self._record(case, what, place, self._message(post))

    async def attach(self, case: str, what: str, place: Place, title: str, text: str) -> Notified | None:
        async def send(name: str, place: Place) -> Reference:
            uploaded = await self.slack.call(
                "files_upload_v2",
                channel=place.channel,
                thread_ts=place.thread_ts or None,
                filename=f"{name}.txt",
                title=title,
                content=text,
                snippet_type="text",
            )
            return place.reference(file=uploaded["files"][0]["id"])

        return await self._record(case, what, place, send)

    async def made(self, case: str, what: str) -> Notified | None:
        """The post, even where its maker stopped before recording it. Waits for one that is on its way."""
        return await self._record(case, what, self.home, None)

    async def announce(
        self, what: str, post: Post, place: Place | None = None, *, about: tuple[str, ...] = ()
    ) -> Reference | None:
        """For a post that belongs to no case. Erasing a case that it is `about` deletes it."""
        return await self._once(what, place or self.home, self._message(post), what, about)

    async def recover(self) -> set[str]:
        """Records the posts whose maker stopped first. Returns the cases whose posts are still in doubt."""
        in_doubt: set[str] = set()
        async for _, claim in self._claims.items("slack.post.*"):
            try:
                if claim.cases:
                    await self._once(claim.name, claim.place, None, claim.what, claim.cases)
            except (BusError, Later, Refused):
                in_doubt.update(claim.cases)
        return in_doubt

    async def announce_unclaimed(self, what: str, post: Post) -> None:
        """Writes nothing to the bus, so it works with a full store, and may appear twice."""
        await self._message(post)(what, self.home)

    def _message(self, post: Post) -> Send:
        async def send(name: str, place: Place) -> Reference:
            posted = await self.slack.call(
                "chat_postMessage",
                channel=place.channel,
                thread_ts=place.thread_ts or None,
                reply_broadcast=bool(post.broadcast and place.thread_ts),
                text=post.text,
                blocks=post.blocks,
                metadata={"event_type": "henshin_post", "event_payload": {"name": name}},
                unfurl_links=False,
                unfurl_media=False,
            )
            return place.reference(ts=posted["ts"])

        return send

    async def _record(self, case: str, what: str, place: Place, send: Send | None) -> Notified | None:
        if earlier := await self._journal.read(Notified, case, f"{what}-{WHERE}"):
            return earlier
        if send and await self._journal.read(Erased, case):
            return None
        if await self._once(f"{case}-{what}", place, send, what, (case,)) is None:
            return None
        return await self._journal.read(Notified, case, f"{what}-{WHERE}")

    async def _once(
        self, name: str, place: Place, send: Send | None, what: str, cases: tuple[str, ...]
    ) -> Reference | None:
        """Makes or finds the post, and records it in the cases."""
        key = f"slack.post.{digest(name)[:32]}"
        reference = await self._claimed(key, name, place, send, {"name": name, "what": what, "cases": cases})
        for case in cases if reference else ():
            with suppress(Refused):
                # An erasure can remove an earlier record between the write and its read-back.
                await self._journal.append(
                    Notified(**event_envelope(case), what=what, where=WHERE, reference=reference or {})
                )
        if cases and reference:
            await self._claims.change(key, lambda claim: claim and claim.model_copy(update={"cases": ()}))
        return reference

    async def _claimed(
        self, key: str, name: str, place: Place, send: Send | None, record: dict[str, Any]
    ) -> Reference | None:
        old, revision = await self._claims.entry(key)
        if old and old.reference:
            return old.reference
        if old and old.until > unix_time():
            raise Later(min(2, old.until - unix_time()))
        doubt = old if old and old.doubtful else None
        if not send and not doubt:
            return None
        if send:
            self.slack.ready_for("chat_postMessage", place.channel)
            await self._wait_for_turn(place.channel)
        now, lease, settling = unix_time(), timings().slack_post_lease, timings().slack_settling
        claim = Claim(
            place=doubt.place if doubt else place,
            since=doubt.since if doubt else now,
            until=now + lease,
            nonce=secrets.token_hex(8),
            **record,
        )
        if not await self._claims.swap(key, claim, revision) and await self._claims.get(key) != claim:
            raise Later(1)

        async def end(**changes: Any) -> None:
            ended = claim.model_copy(update={"until": 0.0} | changes)
            await self._claims.change(key, lambda current: ended if current == claim else None)

        reference = None
        try:
            # Ends well before the claim does, so that two holders never post at once.
            async with asyncio.timeout(lease - settling):
                reference = await self._find(name, claim) if doubt else None
                doubt = None
                if send and not reference:
                    with span("post to slack", kind=SpanKind.CLIENT):
                        reference = await send(name, claim.place)
        except TimeoutError:
            await end(until=unix_time() + settling)
            raise Later(settling) from None
        except SlackUnavailable as failure:
            until = unix_time() + settling if failure.doubtful else 0.0
            await end(until=until, doubtful=failure.doubtful or bool(doubt))
            if isinstance(failure, RateLimited):
                await self._turns.put(f"slack.turn.{place.channel}", NextPostAt(at=failure.until.timestamp()))
            raise
        except Refused:
            await end(doubtful=bool(doubt))
            raise
        await end(doubtful=False, reference=reference)
        return reference

    async def _wait_for_turn(self, channel: str) -> None:
        """Slack allows a post a second in a channel, to all our processes together."""
        now = unix_time()

        def queue(last: NextPostAt | None) -> NextPostAt | None:
            at = max(now, last.at + timings().slack_post_interval) if last else now
            return NextPostAt(at=at) if at < now + _LONGEST_QUEUE else None

        turn = await self._turns.change(f"slack.turn.{channel}", queue)
        if turn is None:
            raise Later(_LONGEST_QUEUE)
        await asyncio.sleep(turn.at - unix_time())

    async def _find(self, name: str, claim: Claim) -> Reference | None:
        place, cursor = claim.place, None
        while True:
            page = await self.slack.call(
                "conversations_replies" if place.thread_ts else "conversations_history",
                **({"ts": place.thread_ts} if place.thread_ts else {}),
                channel=place.channel,
                oldest=f"{claim.since - _CLOCK_SKEW:.6f}",
                include_all_metadata=True,
                limit=200,
                cursor=cursor,
            )
            for message in page["messages"]:
                if message.get("metadata", {}).get("event_payload", {}).get("name") == name:
                    return place.reference(ts=message["ts"])
                for file in message.get("files", ()):
                    if file.get("name") == f"{name}.txt":
                        return place.reference(file=file["id"])
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return None


async def delete_post(slack: Slack, post: Notified) -> None:
    """A post that someone has already deleted counts as done."""
    reference = post.reference if post.where == WHERE else {}
    try:
        if "file" in reference:
            await slack.call("files_delete", file=reference["file"])
        elif "ts" in reference:
            await slack.call("chat_delete", channel=reference["channel"], ts=reference["ts"])
    except Refused as refused:
        if refused.code not in ("message_not_found", "file_not_found", "file_deleted"):
            raise
