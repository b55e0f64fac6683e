"""Holds one request to the assistant, and lets its tools show, offer and remember things."""

import asyncio
import secrets
from collections.abc import Iterable
from itertools import count
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from pydantic import JsonValue
from pydantic_ai import Agent

from henshin_contracts import Case
from henshin_contracts.chat import ChatReply, Consult, Export, Offer, Part, Preparation, Prose
from henshin_contracts.identity import address_key
from henshin_decision_agent.model.masking import identifiers
from henshin_decision_agent.model.session import ModelSession
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.i18n import Translator
from henshin_runtime.stores.assistant_chats import AssistantChats, ChatTurn, Note, Pending, Record
from henshin_runtime.views.view import View

T = TypeVar("T")


class AssistantContext:
    def __init__(self, service: Service, view: View, session: ModelSession, request: Consult) -> None:
        self.service, self.view = service, view
        self.snapshot = service.playbooks.snapshot
        self.playbook = self.snapshot.playbook
        self.now = utc_now().astimezone(ZoneInfo(self.playbook.mailbox.timezone))
        self.by, self.thread, self.text = request.by, request.thread, request.text
        approver = self.playbook.approvers.get(request.by.partition(":")[2])
        language = request.language or (approver and approver.language) or self.playbook.mailbox.languages[0]
        self.translate = Translator(language)
        """Into the person's language."""
        self.mailboxes = request.mailboxes
        """Those whose cases a tool may use, or None for all."""
        self.parts: list[Part] = []
        """All that has been shown so far."""
        self.replies: asyncio.Queue[ChatReply | None] = asyncio.Queue()
        self.calls = count(1)
        self.mask = session.mask
        self._session = session
        self._chats = AssistantChats(service.bus)
        self._cases: set[str] = set()
        self._addresses: set[str] = set()
        self._note_addresses(request.text)

    async def run(self, agent: "Agent[AssistantContext, T]", prompt: str) -> T:
        """Runs an agent under the request's mask and budget. Raises `Refused` however the model fails."""
        return await self._session.run(agent, prompt, self)

    def show(self, part: Part) -> None:
        """The person sees it at once, and no model can change it."""
        self._note_addresses(part.model_dump_json().replace("\\n", " "))
        self.parts.append(part)
        cases = tuple(sorted(self._cases)) if isinstance(part, Prose | Offer | Export) else ()
        self.replies.put_nowait(ChatReply(part=part, cases=cases))

    async def may_see(self, case_id: str) -> bool:
        if self.mailboxes is None:
            return True
        case = await self.view.load(case_id)
        return case is None or case.mailbox in self.mailboxes

    def touch(self, case: Case) -> None:
        """Notes that a tool has used a case's content. Erasing the case then erases the thread."""
        self._cases.add(case.id)
        if mail := case.mail:
            self._addresses.update(map(address_key, filter(None, (mail.from_address, mail.reply_to))))

    def inherit(self, records: Iterable[Record]) -> None:
        for record in records:
            self._cases.update(record.cases)
            self._addresses.update(record.addresses)

    async def offer(
        self,
        text: str,
        button: str,
        *,
        picture: str = "",
        then: str = "",
        data: JsonValue = None,
        prepares: Preparation | None = None,
    ) -> Offer:
        """Shows a question with a button, and returns at once. The click may come after a restart.

        It calls the toolbox's handler named `then` with `data`. With `prepares`, approval itself takes it
        as that person's answer to the case.
        """
        id = Offer.id_for(secrets.token_hex(6), prepares)
        offer = Offer(id=id, text=text, button=button, picture=picture, prepares=prepares)
        if prepares:
            self._cases.add(prepares.case)
        self._note_addresses(f"{text} {data}")
        pending = Pending(offer=offer, then=then, data=data, **self._touched())
        await self._chats.add_offer(self.thread, pending)
        self.show(offer)
        return offer

    async def recall(self, name: str) -> JsonValue:
        """What `remember` stored in this thread, or None."""
        note = await self._chats.note(self.thread, name)
        self.inherit([note] if note else [])
        return note.data if note else None

    async def remember(self, name: str, data: JsonValue) -> JsonValue:
        """Stores a value in this thread, once for each name. Returns the value that won."""
        self._note_addresses(str(data))
        note = Note(data=data, **self._touched())
        return (await self._chats.add_note(self.thread, name, note)).data

    def turn(self, clicked: Offer | None) -> ChatTurn:
        text = clicked.button if clicked else self.text
        parts = tuple(self.parts)
        return ChatTurn(
            at=self.now,
            by=self.by,
            text=text,
            clicked=bool(clicked),
            offer=clicked.id if clicked else "",
            parts=parts,
            **self._touched(),
        )

    def _touched(self) -> dict[str, Any]:
        return {"cases": tuple(sorted(self._cases)), "addresses": tuple(sorted(self._addresses))}

    def _note_addresses(self, text: str) -> None:
        for start, end, kind in identifiers(text) if "@" in text else ():
            if kind == "EMAIL":
                self._addresses.add(address_key(text[start:end]))
