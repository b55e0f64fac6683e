"""Passes an approver's words to the assistant, and does in their name the little that it may ask for.

The assistant only points at a case. The verdict holds the person's own words, or what they clicked on.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress

from henshin_approval.conversations.rows import find_conversation
from henshin_approval.verdicts import rules
from henshin_approval.verdicts.recorder import VerdictRecorder, raise_if_refused
from henshin_contracts import Answer, Command, Erased, Prepared, Reviewed
from henshin_contracts.chat import (
    LONGEST_WORDS,
    MOST_REOPENED,
    TOO_MANY_CASES,
    ChatReply,
    Consult,
    Drafted,
    Part,
    Pointer,
    Preparation,
    Reopened,
    Setback,
)
from henshin_contracts.requests import Proposal, StartFollowUp
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.bus.requests import ask, replies
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.stores.assistant_chats import AssistantChats, ChatTurn, Record
from henshin_runtime.views.view import View

Follow = Callable[[str, int], Awaitable[None]]
"""Told the case and round before a verdict, so that it can show what follows by its own means."""

_FOLLOW_UP_SECONDS = 30


async def with_failure(replies: AsyncIterator[ChatReply]) -> AsyncIterator[ChatReply]:
    try:
        async for reply in replies:
            yield reply
    except Refused as refused:
        yield ChatReply(part=Setback(code=refused.code, reason=refused.reason))
    except BusError as error:
        yield ChatReply(part=Setback(code="unavailable", reason=str(error)))


class AssistantClient:
    """The caller has made sure that `by` is an approver."""

    def __init__(self, service: Service, view: View, recorder: VerdictRecorder) -> None:
        self._bus, self._playbooks = service.bus, service.playbooks
        self._view, self._recorder = view, recorder
        self.chats = AssistantChats(service.bus)
        self._clicks = service.bus.bucket("controls", Reopened)

    async def say(
        self,
        by: str,
        thread: str,
        text: str,
        follow: Follow | None = None,
        mailboxes: tuple[str, ...] | None = None,
        language: str = "",
    ) -> AsyncIterator[ChatReply]:
        """`mailboxes` narrows further what the person may see, for an answer that others read too."""
        words = text.strip()
        if not words:
            raise Refused("no_words", "Write what you want to know, or to have done.")
        if len(words) > LONGEST_WORDS:
            raise Refused("too_long", f"A request can have {LONGEST_WORDS:,} characters.")
        pointed: list[str] = []
        done: list[Reopened | Setback] = []
        async for reply in self._consult(
            Consult(by=by, thread=thread, text=words, mailboxes=mailboxes, language=language)
        ):
            if not isinstance(reply.part, Pointer):
                yield reply
            elif reply.part.case not in pointed:
                pointed.append(reply.part.case)
                try:
                    if len(pointed) > MOST_REOPENED:
                        raise Refused("too_many_cases", TOO_MANY_CASES)
                    done.append(await self._revise(reply.part.case, by, words, follow))
                except Refused as refused:
                    done.append(Setback(code=refused.code, reason=refused.reason))
                yield ChatReply(part=done[-1])
        async for reply in self._finish(by, thread, done, pointed, follow):
            yield reply

    async def _finish(
        self,
        by: str,
        thread: str,
        done: Sequence[Reopened | Setback],
        cases: Sequence[str],
        follow: Follow | None,
    ) -> AsyncIterator[ChatReply]:
        """Waits for the drafts. The thread keeps what came of each, for the page and the model."""

        async def keep(*parts: Part, more: Sequence[str] = ()) -> None:
            turn = ChatTurn(at=utc_now(), by=by, text="", parts=parts, cases=(*cases, *more))
            await self.chats.add_turn(thread, turn)
            await self._forget_if_erased(thread)

        if done:
            await keep(*done)
        for one in () if follow else done:
            if isinstance(one, Reopened):
                reply = await self._drafted(one)
                await keep(reply.part, more=reply.cases)
                yield reply

    async def confirm(
        self, by: str, thread: str, offer_id: str, follow: Follow | None = None, language: str = ""
    ) -> AsyncIterator[ChatReply]:
        pending = await self.chats.offer(thread, offer_id)
        for case in pending.cases:
            await self._recorder.load(case, by)
        offer = pending.offer
        reopened = await self._prepare(offer.prepares, offer.id, by, follow) if offer.prepares else None
        if reopened:
            yield ChatReply(part=reopened)
        async for reply in self._consult(Consult(by=by, thread=thread, confirm=offer.id, language=language)):
            # A click has no words to revise with.
            if not isinstance(reply.part, Pointer):
                yield reply
        async for reply in self._finish(by, thread, [reopened] if reopened else [], pending.cases, follow):
            yield reply

    async def _consult(self, request: Consult) -> AsyncIterator[ChatReply]:
        if request.mailboxes is None:
            request = request.model_copy(
                update={"mailboxes": self._playbooks.current.mailboxes_of(request.by)}
            )
        async for reply in replies(self._bus, request):
            # Only approval can say that a verdict was recorded.
            if not isinstance(reply.part, Reopened | Drafted):
                yield reply
        await self._forget_if_erased(request.thread)

    async def _forget_if_erased(self, thread: str) -> None:
        """A case may have been erased while the assistant read it."""
        await self._view.caught_up()
        await self.chats.forget(self._holds_erased, thread)

    def _holds_erased(self, record: Record) -> bool:
        query = "SELECT 1 FROM events WHERE case_id = ? AND name LIKE 'erased.%'"
        return any(self._view.db.execute(query, (case,)).fetchone() for case in record.cases)

    async def _revise(self, case: str, by: str, words: str, follow: Follow | None) -> Reopened:
        prepared = await self._open_round(case, by, secrets.token_hex(8), follow)
        await self._recorder.give(prepared.case, prepared.digest, "revise", by, note=words)
        return Reopened(case=prepared.case, round=prepared.round)

    async def _prepare(self, wanted: Preparation, offer: str, by: str, follow: Follow | None) -> Reopened:
        # The round is fixed before the verdict. So after a race or a crash, every click meets the same slot.
        key, journal = f"offer.{offer}", self._bus.journal
        reopened = await self._clicks.get(key)
        if reopened is None:
            found = await self._open_round(wanted.case, by, offer, None)
            waiting = found.outcome if isinstance(found.outcome, Command) else None
            if waiting and not (waiting.automatic and waiting.action == wanted.action):
                reason = stored_reason(
                    "Another reply waits in this conversation. Send or deny that one, and then click again."
                )
                raise Refused("reply_waiting", reason)
            ours = Reopened(case=found.case, round=found.round)
            reopened = await self._clicks.change(key, lambda first: first or ours) or ours
        if await journal.read(Reviewed, reopened.case, reopened.round):
            raise Refused("already_confirmed", "That reply has been prepared already.")
        prepared = await journal.require(Prepared, reopened.case, reopened.round)
        if follow:
            await follow(prepared.case, prepared.round)
        answer = Answer(action=wanted.action, arguments=wanted.arguments)
        await self._recorder.give(prepared.case, prepared.digest, "edited", by, answer=answer)
        return reopened

    async def _open_round(self, name: str, by: str, nonce: str, follow: Follow | None) -> Prepared:
        """A conversation that has ended gets a follow-up."""
        case = await self._recorder.load(name, by)
        if case.mail is None or case.mail.kind != "human" or case.latest(Erased):
            raise Refused("not_a_mail", f"Case {case.id} is not a person's mail, so it takes no reply.")
        await self._view.caught_up()
        if (conversation := find_conversation(self._view.db, case.id)) and not case.open_round:
            # Its follow-up or a later mail, if that is where the work now is.
            case = await self._recorder.load(conversation.case, by)
        if case.state in ("sent", "closed"):
            started = await ask(self._bus, StartFollowUp(parent=case.id, by=by, nonce=nonce))
            await self._round(started.case, 1, _FOLLOW_UP_SECONDS)
            case = await self._recorder.load(started.case)
        prepared: Prepared = raise_if_refused(rules.open_round(case))
        if follow:
            await follow(case.id, prepared.round)
        return prepared

    async def _drafted(self, reopened: Reopened) -> ChatReply:
        patience = self._playbooks.current.budgets.seconds + _FOLLOW_UP_SECONDS
        if proposal := await self._round(reopened.case, reopened.round + 1, patience):
            return ChatReply(part=Drafted(proposal=proposal), cases=(reopened.case,))
        reason = f"The draft for case {reopened.case} is not ready yet. It will wait in the queue."
        return ChatReply(part=Setback(code="draft_late", reason=reason))

    async def _round(self, case_id: str, round: int, patience: float) -> Proposal | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while True:
                    case = self._view.case(case_id)
                    if case and (prepared := case.latest(Prepared)) and prepared.round >= round:
                        return Proposal(case=case.summary(), prepared=prepared)
                    await self._view.changed()
        return None
