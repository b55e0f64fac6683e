"""What people do to a conversation. Each act is an event on its current case."""

import re
import secrets
import unicodedata
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import count
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from henshin_approval.cases.access import require_access
from henshin_approval.cases.index import resolve_id_prefix
from henshin_approval.conversations.rows import Conversation, cases_in, find_conversation
from henshin_approval.conversations.times import after_business_days
from henshin_contracts import (
    WRITE_REPLY,
    Assigned,
    Case,
    Event,
    Merged,
    Moved,
    Noted,
    Notified,
    Observed,
    Playbook,
    Shown,
    Snoozed,
    Tagged,
)
from henshin_contracts.playbook.values import Priority, Tag, plain_tag
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.stores.thread_heads import ThreadHeads
from henshin_runtime.telemetry.tracing import EventEnvelope, event_envelope, in_trace
from henshin_runtime.views.view import View

E = TypeVar("E", bound=Event)

LONGEST_NOTE = 10_000
MOST_TAGS = 20
MOST_BUSINESS_DAYS = 90
_SENDING = ("working", "scheduled", "delivery_unknown", "failed", "parked")
_LONGEST_SNOOZE = timedelta(days=366)
_MENTION = re.compile(r"(?<![a-z0-9_.+-])@([a-z][a-z0-9_]*)(?![a-z0-9_]|\.[a-z])")


def mentions_in(text: str, playbook: Playbook) -> tuple[str, ...]:
    """The approvers named as `@name`. A mail address or a domain names nobody."""
    names = _MENTION.findall(unicodedata.normalize("NFKC", text).lower())
    return tuple(name for name in dict.fromkeys(names) if name in playbook.approvers)


def follow_up_actions(playbook: Playbook) -> list[str]:
    """The actions that `bring_back` can propose, the dedicated ones first."""
    dedicated = (action.follow_up for action in playbook.actions.values() if action.follow_up)
    return [name for name in dict.fromkeys((*dedicated, *playbook.menu)) if name != WRITE_REPLY]


class ConversationActions:
    """Records what people do to a conversation.

    `case` is any case of the conversation: its id, or a unique start of it.

    `by` has the form of a verdict's, and the caller has made sure that it is an approver. Each method
    returns once the view shows the change, and raises `Refused` for what cannot be done.
    """

    def __init__(self, service: Service, view: View) -> None:
        self._journal, self._playbooks, self._view = service.journal, service.playbooks, view
        self._heads = ThreadHeads(service.bus)

    async def find(self, case: str) -> Conversation:
        await self._view.caught_up()
        conversation = find_conversation(self._view.db, resolve_id_prefix(self._view, case))
        if conversation is None:
            raise Refused("erased", stored_reason("The case was erased."))
        return conversation

    async def assign(self, case: str, owner: str, by: str) -> Assigned:
        """Sets the conversation's owner. An empty `owner` gives the conversation back."""
        owner, approvers = owner.strip().lstrip("@").lower(), self._playbooks.current.approvers
        if owner and owner not in approvers:
            reason = stored_reason(
                "There is no approver called {name}. The playbook has: {names}.",
                name=owner,
                names=", ".join(approvers) or "-",
            )
            raise Refused("unknown_approver", reason)
        current = await self._current(case, by)
        if not self._playbooks.current.may_see(owner, current.mailbox):
            raise Refused("other_mailbox", stored_reason("{name} does not see this mailbox.", name=owner))
        for turn in count(len(current.all(Assigned)) + 1):
            event = Assigned(**_envelope(current), turn=turn, owner=owner, by=by)
            if await self._append(event) == event:
                break
        return event

    async def note(self, case: str, text: str, by: str, *, key: str = "") -> Noted:
        """Adds an internal note.

        Approvers named as `@name` are notified. A form can give a `key`, so that a repeat adds nothing.
        """
        text = text.replace("\r\n", "\n").strip()
        if not 0 < len(text) <= LONGEST_NOTE:
            raise Refused("bad_note", stored_reason("A note has 1 to 10,000 characters."))
        current, playbook = await self._current(case, by), self._playbooks.current
        mentions = tuple(one for one in mentions_in(text, playbook) if playbook.may_see(one, current.mailbox))
        return await self._append(
            Noted(**_envelope(current), key=key or _key(), by=by, text=text, mentions=mentions)
        )

    async def mark_mentions_read(self, case: str, approver: str) -> None:
        """Marks the approver's mentions in the conversation as read.

        Call when an approver opens the conversation. `case` is a whole id. Cheap where there are none.
        """
        query = """SELECT case_id, note FROM mentions JOIN conversation_cases USING (case_id)
                   WHERE approver = ? AND conversation =
                       (SELECT conversation FROM conversation_cases WHERE case_id = ?)"""
        for case_id, note in self._view.db.execute(query, (approver, case)).fetchall():
            if noted := self._view.case(case_id):
                await self._append(Notified(**_envelope(noted), what=f"read-{note}", where=approver))

    async def tag(self, case: str, by: str, *, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
        """Changes the conversation's tags or priority.

        Letter case, width and a leading # make no difference.
        """
        conversation = await self._visible(case, by)
        try:
            wanted = TypeAdapter(list[Tag]).validate_python([tag for tag in add if tag.strip()])
        except ValidationError:
            raise Refused("bad_tag", stored_reason("A tag has 1 to 40 characters, and no comma.")) from None
        added = tuple(tag for tag in dict.fromkeys(wanted) if tag not in conversation.tags)
        removed = tuple(tag for tag in conversation.tags if tag in set(map(plain_tag, remove)))
        if len(conversation.tags) + len(added) - len(removed) > MOST_TAGS and added:
            raise Refused("bad_tag", stored_reason("A conversation can have 20 tags."))
        if added or removed:
            envelope = _envelope(self._case(conversation))
            await self._append(Tagged(**envelope, key=_key(), by=by, added=added, removed=removed))

    async def set_priority(self, case: str, priority: Priority, by: str) -> None:
        await self._append(
            Tagged(**_envelope(await self._current(case, by)), key=_key(), by=by, priority=priority)
        )

    async def snooze(self, case: str, until: datetime | None, by: str) -> Snoozed:
        """Takes the conversation out of the queue until then, or until new mail.

        None ends a snooze or a bring-back.

        A conversation that has ended comes back too, as a follow-up to write. `times.read_time` reads
        what a person typed.
        """
        if until and not utc_now() < until <= utc_now() + _LONGEST_SNOOZE:
            raise Refused("bad_time", stored_reason("A snooze ends in the future, and within a year."))
        conversation = await self._visible(case, by)
        current = self._case(conversation)
        if until and not conversation.waiting:
            _check_can_come_back(current)
        return await self._append(Snoozed(**_envelope(current), key=_key(), by=by, until=until))

    async def bring_back(self, case: str, business_days: int, by: str, follow_up: str = "") -> Snoozed:
        """Brings the conversation back if the customer has not written by then.

        Call it just before approving.

        `follow_up` is one of `follow_up_actions`. It is then proposed, and waits for approval.
        """
        playbook = self._playbooks.current
        if not 1 <= business_days <= MOST_BUSINESS_DAYS:
            raise Refused("bad_time", stored_reason("Give 1 to 90 business days."))
        if follow_up and follow_up not in follow_up_actions(playbook):
            reason = stored_reason("The playbook has no action called {name}.", name=follow_up)
            raise Refused("action_not_permitted", reason)
        current = await self._current(case, by)
        _check_can_come_back(current)
        until = after_business_days(playbook.at(current.mailbox), utc_now(), business_days)
        return await self._append(
            Snoozed(
                **_envelope(current), key=_key(), by=by, until=until, if_unanswered=True, follow_up=follow_up
            )
        )

    async def merge(self, case: str, into: str, by: str) -> Conversation:
        """Makes `case`'s conversation part of `into`'s. Of two open proposals the newer stays."""
        source, target = await self._visible(case, by), await self._visible(into, by)
        if source.id == target.id:
            return target
        if not source.address or (source.address, source.mailbox) != (target.address, target.mailbox):
            reason = stored_reason(
                "Only conversations with one reply address, in one mailbox, can be merged."
            )
            raise Refused("other_address", reason)
        older, newer = sorted(map(self._case, (source, target)), key=lambda one: one.events[0].at)
        # The event comes last, so that a second try repeats whatever the first left undone.
        await self._heads.merge(source.id, target.id)
        if older.open_round and newer.open_round and not newer.withdrawal:
            await self._append(Observed(**_envelope(older), effect="superseded", detail={"by": newer.id}))
        last = cases_in(self._view, source.id)[-1]
        await self._append(
            Merged(**_envelope(last), key=_key(), by=by, conversation=source.id, into=target.id)
        )
        return await self.find(into)

    async def move(self, case: str, mailbox: str, by: str) -> list[Case]:
        """Moves the conversation to another mailbox.

        Returns its cases, whose open rounds the caller must have prepared anew. Later mail follows it.
        """
        current, playbook = await self._current(case, by), self._playbooks.current
        if mailbox not in playbook.all_mailboxes:
            raise Refused("bad_request", stored_reason("The playbook has no mailbox {name}.", name=mailbox))
        conversation = await self.find(case)
        cases = cases_in(self._view, conversation.id)
        if current.mail is None or any(one.state in _SENDING for one in cases):
            reason = stored_reason("Only a customer's mail can be moved, and not while a reply is under way.")
            raise Refused("not_movable", reason)
        if conversation.owner and not playbook.may_see(conversation.owner, mailbox):
            await self.assign(case, "", by)
        await self._heads.move(conversation.id, mailbox)
        moving = [one for one in cases if one.mailbox != mailbox]
        for one in moving:
            await self._append(Moved(**_envelope(one), turn=len(one.all(Moved)) + 1, mailbox=mailbox, by=by))
        return moving

    async def bring_into_queue(self, case: str, by: str) -> Shown:
        """Puts this very case, an ignored mail, before a person. It becomes `escalated` a moment later."""
        await self._view.caught_up()
        ignored = self._view.case(resolve_id_prefix(self._view, case))
        if ignored is None or ignored.state != "ignored":
            raise Refused("not_ignored", stored_reason("Only ignored mail can be brought into the queue."))
        require_access(self._playbooks.current, by, ignored)
        reason = stored_reason("{by} brought this automatic mail into the queue.", by=by)
        return await self._append(Shown(**_envelope(ignored), by=by, reason=reason))

    async def _visible(self, case: str, by: str) -> Conversation:
        conversation = await self.find(case)
        require_access(self._playbooks.current, by, self._case(conversation))
        return conversation

    async def _current(self, case: str, by: str) -> Case:
        return self._case(await self._visible(case, by))

    def _case(self, conversation: Conversation) -> Case:
        case = self._view.case(conversation.case)
        assert case
        return case

    async def _append(self, event: E) -> E:
        stored = await self._journal.append(event)
        await self._view.caught_up()
        return stored


def _check_can_come_back(case: Case) -> None:
    if case.mail is None or case.mail.kind != "human":
        raise Refused("no_thread", stored_reason("Only a conversation with a person's mail can come back."))


def _envelope(case: Case) -> EventEnvelope:
    with in_trace(case.traceparent):
        return event_envelope(case.id)


def _key() -> str:
    return secrets.token_hex(8)
