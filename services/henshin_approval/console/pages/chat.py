"""The assistant in the console. With its script, the page shows each part of an answer as it comes."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator

from starlette.responses import Response, StreamingResponse

from henshin_approval.chat.assistant_client import AssistantClient, with_failure
from henshin_approval.console.pages.live import version
from henshin_approval.console.site import Site, Visit, with_pictures
from henshin_contracts import CaseSummary
from henshin_contracts.chat import LONGEST_WORDS, ChatReply, Offer, Part, Pointer
from henshin_runtime.stores.assistant_chats import ChatTurn, thread_key

_SHOWN_TURNS = 50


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


def add_to(site: Site, assistant: AssistantClient) -> None:
    working: set[asyncio.Task[None]] = set()

    async def page(visit: Visit, turns: list[ChatTurn], fresh: list[Part]) -> Response:
        response = await visit.render(
            "chat.html",
            thread=_name(visit),
            new_thread=secrets.token_hex(4),
            turns=turns[-_SHOWN_TURNS:],
            asked=visit.text("text"),
            fresh=fresh,
            cases=[case for case in _cases(site, turns) if visit.sees(case.mailbox)],
            longest=LONGEST_WORDS,
            version=await version(site),
        )
        return with_pictures(response)

    async def detached(replies: AsyncIterator[ChatReply]) -> AsyncIterator[Part]:
        """Closing the page does not stop a request halfway."""
        parts: asyncio.Queue[Part | None] = asyncio.Queue()

        async def work() -> None:
            try:
                async for reply in with_failure(replies):
                    parts.put_nowait(reply.part)
            finally:
                parts.put_nowait(None)

        working.add(task := asyncio.create_task(work()))
        task.add_done_callback(working.discard)
        while part := await parts.get():
            yield part

    @site.page("/chat")
    async def show(visit: Visit) -> Response:
        return await page(visit, await assistant.conversations.turns(thread_key(visit.by, _name(visit))), [])

    @site.form("/chat")
    async def ask(visit: Visit) -> Response:
        by, offer = visit.by, visit.text("confirm")
        thread = thread_key(by, _name(visit))
        parts = detached(
            assistant.confirm(by, thread, offer) if offer else assistant.say(by, thread, visit.text("text"))
        )
        if visit.request.headers.get("accept") != "application/x-ndjson":
            return await page(
                visit, await assistant.conversations.turns(thread), [part async for part in parts]
            )

        async def lines() -> AsyncIterator[str]:
            token = site.access.signer.form_token(visit.ticket)
            values = {"thread": _name(visit), "token": token, "listed": ""}
            async for part in parts:
                html = site.render("chat_part.html", visit.formatter, part=part, **values).body
                yield json.dumps(bytes(html).decode()) + "\n"

        return StreamingResponse(
            lines(), media_type="application/x-ndjson", headers={"X-Accel-Buffering": "no"}
        )
