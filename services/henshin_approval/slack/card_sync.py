"""Keeps the channel's cards in step with the journal."""

from itertools import count

from henshin_approval.slack.cards import Card
from henshin_contracts import Assigned, Notified, Prepared, Reviewed
from henshin_runtime.app.service import Service
from henshin_runtime.errors import Refused
from henshin_runtime.slack.posts import WHERE, Place, Posts
from henshin_runtime.telemetry.tracing import event_envelope


class CardSync:
    def __init__(self, service: Service, posts: Posts) -> None:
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
            posted = await self._posts.post(case, f"card-{round}", await self._place(prepared), card.post())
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

    async def redraw_latest(self, case_id: str, cause: str) -> None:
        case = await self._journal.load(case_id)
        if prepared := case and case.latest(Prepared):
            await self.redraw(case_id, prepared.round, cause)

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

    async def _place(self, prepared: Prepared) -> Place:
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
                return Place.under(earlier)
        return self._posts.home

    async def _card(self, case_id: str, round: int) -> Card | None:
        case = await self._journal.load(case_id)
        prepared = next((one for one in case.all(Prepared) if one.round == round), None) if case else None
        if case is None or prepared is None:
            return None
        owner = ""
        for turn in count(1):
            if not (assigned := await self._journal.read(Assigned, case_id, turn)):
                break
            owner = assigned.owner
        return Card(case, prepared, owner, self._playbooks.current, self._console_url)
