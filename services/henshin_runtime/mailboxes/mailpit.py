"""Reads and searches Mailpit through its HTTP API. Nothing is marked read or deleted."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import date, datetime, timedelta
from typing import Any

import httpx
from pydantic import AwareDatetime

from henshin_contracts.message import Message, digest
from henshin_runtime.bus.connection import Bus
from henshin_runtime.errors import Refused
from henshin_runtime.mailboxes.own_id import own_message_id
from henshin_runtime.mailboxes.servers import Server

# Mailpit stamps a mail before it stores it, so a slow one can appear behind a newer one.
_OVERLAP = timedelta(seconds=30)


class MailpitCursor(Message):
    newest: AwareDatetime


class Mailpit:
    def __init__(self, server: Server) -> None:
        self.server = server
        base = f"{server.scheme.removeprefix('mailpit+')}://{server.address}/{server.path}".rstrip("/")
        self._http = httpx.AsyncClient(
            base_url=f"{base}/api/v1",
            auth=(server.user, server.password) if server.user else None,
            # Loading the trusted certificates is slow, and plain HTTP needs none.
            verify=server.tls if base.startswith("https:") else False,
            timeout=10,
        )
        self._key = f"mailpit.{digest(base)[:16]}"
        self._taken: dict[str, datetime] = {}
        self._cursor: MailpitCursor | None = None

    async def close(self) -> None:
        await self._http.aclose()

    async def check(self) -> str:
        await self._list("/messages", limit=1)
        return f"Mailpit on {self.server.address}"

    async def wait(self) -> None:
        await asyncio.sleep(0.5)

    async def poll(self, bus: Bus, take: Callable[[bytes], Awaitable[object]]) -> None:
        cursors, key = bus.bucket("cursors", MailpitCursor), self._key
        self._cursor = self._cursor or await cursors.get(key)
        floor = self._cursor.newest - _OVERLAP if self._cursor else None
        arrivals = await self._arrivals(floor)
        for mail_id, created in sorted(arrivals.items(), key=lambda arrival: arrival[1]):
            if raw := await self._raw(mail_id):
                await take(raw)
            self._taken[mail_id] = created
        if arrivals:
            self._cursor = MailpitCursor(newest=max(self._taken.values()))
            await cursors.put(key, self._cursor)
            floor = self._cursor.newest - _OVERLAP
            self._taken = {mail_id: created for mail_id, created in self._taken.items() if created >= floor}

    async def past_mail(self, since: date | None) -> AsyncIterator[bytes]:
        for mail_id in reversed(await self._arrivals(None)):
            if raw := await self._raw(mail_id):
                yield raw

    async def find(self, message_id: str, recipient: str = "") -> bytes | None:
        bare = message_id.strip("<>")
        found = await self._list("/search", query=f'message-id:"{bare}"')
        # The search matches substrings.
        exact = next((mail for mail in found if mail["MessageID"] == bare), None)
        if exact and (raw := await self._raw(exact["ID"])):
            return raw
        return next((raw for raw in await self._latest(recipient) if own_message_id(raw) == message_id), None)

    async def own_mail(self, case: str, mail_id: str, recipient: str) -> list[bytes]:
        return await self._search(f'message-id:"henshin.{case}."') + await self._latest(recipient)

    async def _latest(self, recipient: str) -> list[bytes]:
        """The latest mails to the recipient. They stand in for the thread, which Mailpit cannot search."""
        return await self._search(f'to:"{recipient}"', limit=20) if recipient and '"' not in recipient else []

    async def _search(self, query: str, **options: int) -> list[bytes]:
        found = await self._list("/search", query=query, **options)
        return [raw for one in found if (raw := await self._raw(one["ID"]))]

    async def _arrivals(self, floor: datetime | None) -> dict[str, datetime]:
        """Lists the mails since `floor` that were not taken.

        Pages go newest first. New mail shifts them, which repeats entries but skips none.
        """
        arrivals: dict[str, datetime] = {}
        start, size = 0, 10
        while True:
            page = await self._list("/messages", start=start, limit=size)
            for mail in page:
                created = datetime.fromisoformat(mail["Created"])
                if floor and created < floor:
                    return arrivals
                if mail["ID"] not in self._taken:
                    arrivals[mail["ID"]] = created
            if len(page) < size:
                return arrivals
            start, size = start + size, 500

    async def _raw(self, mail_id: str) -> bytes | None:
        response = await self._get(f"/message/{mail_id}/raw")
        return response.content if response.is_success else None

    async def _list(self, path: str, **query: Any) -> list[dict[str, Any]]:
        response = await self._get(path, **query)
        try:
            return list(response.json()["messages"])
        except (ValueError, KeyError, TypeError):
            reason = f"{self.server.address} is not Mailpit's API. Check {self.server.setting}."
            raise Refused("mailbox_refused", reason) from None

    async def _get(self, path: str, **query: Any) -> httpx.Response:
        try:
            response = await self._http.get(path, params=query)
            # A mail may be deleted between the list and the fetch.
            return response if response.status_code == 404 and not query else response.raise_for_status()
        except httpx.HTTPStatusError as error:
            server, status = self.server, error.response.status_code
            reason = f"{server.address} answered with HTTP {status}. Check {server.setting}."
            raise Refused("mailbox_refused", reason) from None
        except httpx.HTTPError as error:
            raise Refused("mailbox_down", self.server.unreachable(error)) from None
