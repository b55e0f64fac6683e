"""Keeps the channel's cards in step with the journal."""

from henshin_approval.cases.members import progress
from henshin_approval.conversations.rows import find_conversation
from henshin_approval.conversations.warnings import newer_mail, newer_template
from henshin_approval.slack.cards import Card
from henshin_approval.slack.conversation_posts import thread_of
from henshin_approval.verdicts.policy_notes import policy_notes
from henshin_contracts import Command, Member, Notified, Prepared, Received, Reviewed
from henshin_contracts.message import digest
from henshin_runtime.app.service import Service
from henshin_runtime.bus.superseded import superseded_by
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import Translator
from henshin_runtime.slack.blocks import channel_language
from henshin_runtime.slack.posts import WHERE, Place, Posts
from henshin_runtime.stores.thread_heads import ThreadHeads
from henshin_runtime.telemetry.tracing import event_envelope
from henshin_runtime.views.view import View


class CardSync:
    def __init__(self, service: Service, posts: Posts, view: View) -> None:
        self._view, self._heads = view, ThreadHeads(service.bus)
        self._journal = service.journal
        self._playbooks = service.playbooks
        self._console_url = service.settings.console_url
        self._posts = posts

    async def follow_in(self, case: str, round: int, thread: Place) -> None:
        """Call before a `revise` or `edited` verdict on `round`: what follows it goes into `thread`."""
        await self._journal.append(
            Notified(
                **event_envelope(case), what=f"thread-{round}", where=WHERE, reference=thread.reference()
            )
        )

    async def show(self, prepared: Prepared) -> None:
        """Work that is already finished gets no card."""
        case, round = prepared.case, prepared.round
        if await self._journal.read(Reviewed, case, round):
            posted = await self._posts.made(case, f"card-{round}")
            card = await self._card(case, round) if posted else None
        elif (card := await self._card(case, round)) and not card.case.withdrawal:
            home = self._posts.home_of(card.playbook, card.case.mailbox)
            thread = await thread_of(self._view, self._posts, case, home)
            asked = await self._asked_in(prepared, thread)
            asked = asked if asked and asked.channel == home.channel else None
            # In the conversation's thread it shows in the channel too, where it cannot be overlooked.
            place, post = asked or thread or home, card.post()._replace(broadcast=not asked)
            posted = await self._posts.post(case, f"card-{round}", place, post)
        else:
            return
        if card is None or posted is None:
            return
        # A change that came while the card waited for its turn found nothing to redraw.
        if (now := await self._card(case, round)) and (now.verdict or now.owner != card.owner):
            await self.redraw(case, round, "reviewed" if now.verdict else "posted")
        for part in card.parts():
            if part.cut:
                text = f"{part.head}\n\n{part.body}"
                await self._posts.attach(case, f"{part.name}-{round}", Place.under(posted), part.title, text)

    async def redraw_current(self, case_id: str, cause: str) -> None:
        """The latest card of the case's conversation."""
        await self._view.caught_up()
        if conversation := find_conversation(self._view.db, case_id):
            await self.redraw_latest(
                conversation.case, cause if conversation.case == case_id else f"{case_id}-{cause}"
            )

    async def redraw_latest(self, case_id: str, cause: str) -> None:
        case = await self._journal.load(case_id)
        if prepared := case and case.latest(Prepared):
            await self.redraw(case_id, prepared.round, cause)

    async def redraw_with_parent(self, case: str, round: int, cause: str) -> None:
        """A recipient of a send to several people has no card, and is counted on that send's."""
        received = await self._journal.read(Received, case)
        if not (received and isinstance(member := received.trigger, Member)):
            return await self.redraw(case, round, cause)
        await self._view.caught_up()
        parent = self._view.case(member.parent)
        if parent and parent.state in ("failed", "sent", "closed"):
            # Named by the counts, so that a backlog of members costs Slack one call.
            counts = digest(repr(sorted(progress(self._view.db, parent.id).items())))[:8]
            await self.redraw(parent.id, member.round, f"members-{counts}")
        return None

    async def redraw(self, case: str, round: int, cause: str) -> None:
        """Once for each cause, so that a replay calls Slack for nothing."""
        what = f"redrawn-{round}-{cause}"
        posted = await self._posts.made(case, f"card-{round}")
        if posted is None or await self._journal.read(Notified, case, f"{what}-{WHERE}"):
            return
        drawn = None
        # Two redraws can cross, so each goes on until what it drew is current.
        while (card := await self._card(case, round)) and (post := card.post()) != drawn:
            channel, ts = posted.reference["channel"], posted.reference["ts"]
            try:
                await self._posts.slack.call(
                    "chat_update", channel=channel, ts=ts, text=post.text, blocks=post.blocks
                )
            except Refused as refused:
                if refused.code != "message_not_found":
                    raise
            drawn = post
        if card:
            await self._journal.append(Notified(**event_envelope(case), what=what, where=WHERE))

    async def _asked_in(self, prepared: Prepared, thread: Place | None) -> Place | None:
        """The assistant's thread, for a reply that was asked for there."""
        case, before = prepared.case, prepared.round - 1
        if before:
            asked = await self._journal.read(Notified, case, f"thread-{before}-{WHERE}")
            if asked and (await self._journal.require(Reviewed, case, before)).verdict in (
                "revise",
                "edited",
            ):
                return Place.under(asked)
            earlier = await self._journal.read(Notified, case, f"card-{before}-{WHERE}")
            # An escalation returns to the channel, where it cannot be overlooked.
            if earlier and "thread_ts" in earlier.reference and prepared.expires_at:
                place = Place.under(earlier)
                return None if place == thread else place
        return None

    async def _card(self, case_id: str, round: int) -> Card | None:
        case = await self._journal.load(case_id)
        prepared = next((one for one in case.all(Prepared) if one.round == round), None) if case else None
        if case is None or prepared is None:
            return None
        await self._view.caught_up()
        conversation, received = find_conversation(self._view.db, case_id), case.latest(Received)
        playbook = self._playbooks.current
        waits = prepared == case.open_round and not case.withdrawal
        command = prepared.outcome if waits and isinstance(prepared.outcome, Command) else None
        return Card(
            case,
            prepared,
            conversation.owner if conversation else "",
            playbook,
            self._console_url,
            earlier=tuple(await superseded_by(self._journal, received)) if received else (),
            newer_mail=await newer_mail(self._heads, self._view, case) if command else None,
            newer_template=newer_template(command, playbook),
            notes=tuple(policy_notes(self._view, case_id, playbook, Translator(channel_language(playbook))))
            if waits
            else (),
            members=progress(self._view.db, case_id),
        )
