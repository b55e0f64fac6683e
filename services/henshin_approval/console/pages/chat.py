"""Serves the assistant's page. With its script, it shows each part of an answer as it comes."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from starlette.responses import Response, StreamingResponse

from henshin_approval.chat.assistant_client import AssistantClient, with_failure
from henshin_approval.console.pages.live import version
from henshin_approval.console.site import Site, Visit, with_pictures
from henshin_contracts import CaseSummary
from henshin_contracts.chat import LONGEST_WORDS, ChatReply, Offer, Part, Pointer
from henshin_runtime.stores.assistant_chats import ChatTurn, thread_key

_SHOWN_TURNS = 50
_LISTED = 20


def _name(visit: Visit) -> str:
    return (visit.text("thread") or visit.request.query_params.get("thread") or "main")[:100]


def _cases(site: Site, turns: list[ChatTurn]) -> list[CaseSummary]:
    """The cases that the thread asked a reply for, with their follow-ups."""
    parts = [part for turn in turns for part in turn.parts]
    ids = [part.case for part in parts if isinstance(part, Pointer)]
    ids += [part.prepares.case for part in parts if isinstance(part, Offer) and part.prepares]
    query = "SELECT summary FROM cases WHERE id = ?1 OR parent = ?1 ORDER BY number LIMIT 10"
    rows = (row for id in dict.fromkeys(ids) for row in site.view.db.execute(query, (id,)))
    return list({one.id: one for one in (CaseSummary.model_validate_json(row[0]) for row in rows)}.values())


@dataclass
class _Answer:
    """A request that is under way, for a page that is loaded meanwhile."""

    asked: str
    earlier: list[ChatTurn]
    parts: list[Part] = field(default_factory=list)


def add_to(site: Site, assistant: AssistantClient) -> None:
    chats, working, under_way = assistant.chats, set[asyncio.Task[None]](), dict[str, _Answer]()

    async def others(visit: Visit) -> list[tuple[str, ChatTurn]]:
        """The person's chats, each with its first request."""
        names = dict.fromkeys([*(await chats.listed(visit.by))[:_LISTED], "main"])
        turns = await asyncio.gather(*(chats.turns(thread_key(visit.by, name)) for name in names))
        return [(name, own[0]) for name, own in zip(names, turns, strict=True) if own]

    async def page(visit: Visit, answer: _Answer, *, pending: bool = False) -> Response:
        turns = answer.earlier
        response = await visit.render(
            "chat.html",
            thread=_name(visit),
            new_thread=secrets.token_hex(4),
            chats=await others(visit),
            turns=turns[-_SHOWN_TURNS:],
            used={turn.offer for turn in turns},
            asked=answer.asked,
            fresh=answer.parts,
            pending=pending,
            cases=[case for case in _cases(site, turns) if visit.sees(case.mailbox)],
            longest=LONGEST_WORDS,
            version=await version(site),
        )
        return with_pictures(response)

    async def detached(
        thread: str, answer: _Answer, replies: AsyncIterator[ChatReply]
    ) -> AsyncIterator[Part]:
        """Closing the page does not stop a request halfway."""
        parts: asyncio.Queue[Part | None] = asyncio.Queue()

        async def work() -> None:
            under_way[thread] = answer
            try:
                async for reply in with_failure(replies):
                    answer.parts.append(reply.part)
                    parts.put_nowait(reply.part)
            finally:
                under_way.pop(thread, None)
                parts.put_nowait(None)

        working.add(task := asyncio.create_task(work()))
        task.add_done_callback(working.discard)
        while part := await parts.get():
            yield part

    @site.page("/chat")
    async def show(visit: Visit) -> Response:
        thread = thread_key(visit.by, _name(visit))
        if answer := under_way.get(thread):
            return await page(visit, answer, pending=True)
        return await page(visit, _Answer("", await chats.turns(thread)))

    @site.form("/chat")
    async def ask(visit: Visit) -> Response:
        by, offer, text = visit.by, visit.text("confirm"), visit.text("text")
        thread = thread_key(by, _name(visit))
        await chats.list_thread(by, _name(visit))
        answer = _Answer(text, await chats.turns(thread))
        language = visit.formatter.language
        replies = (
            assistant.confirm(by, thread, offer, language=language)
            if offer
            else assistant.say(by, thread, text, language=language)
        )
        parts = detached(thread, answer, replies)
        if visit.request.headers.get("accept") != "application/x-ndjson":
            async for _ in parts:
                pass
            return await page(visit, answer)

        async def lines() -> AsyncIterator[str]:
            token = site.access.signer.form_token(visit.ticket)
            values = {"thread": _name(visit), "token": token, "listed": "", "used": ()}
            async for part in parts:
                html = site.render("chat_part.html", visit.formatter, part=part, **values).body
                yield json.dumps(bytes(html).decode()) + "\n"

        return StreamingResponse(
            lines(), media_type="application/x-ndjson", headers={"X-Accel-Buffering": "no"}
        )
