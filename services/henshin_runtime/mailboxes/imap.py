"""A folder on an IMAP server. It is opened read-only: nothing is moved, deleted or marked read."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import date, datetime, timedelta
from email.parser import BytesHeaderParser
from functools import partial

from henshin_contracts.message import digest
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import timings, utc_now
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.mailboxes.imap_cursor import Cursor, advanced_cursor, starting_cursor
from henshin_runtime.mailboxes.imap_session import Client, Session
from henshin_runtime.mailboxes.oauth import Tokens
from henshin_runtime.mailboxes.servers import Server

# One byte more than ingest reads, so a larger mail becomes an escalated case without being held whole.
LARGEST = 50 * 2**20 + 1
_BATCH_MAILS = 50
_BATCH_BYTES = 4 * 2**20


class Imap:
    def __init__(self, server: Server, tokens: Tokens, *, folder: str) -> None:
        """With no `folder`, it is the one that the server marks as Sent."""
        if not server.user:
            raise Misconfigured(
                f"{server.setting} names no user. Write {server.scheme}://user:password@host."
            )
        try:
            since = server.options.get("since")
            self.since = None if since is None else date.fromisoformat(since)
        except ValueError:
            raise Misconfigured(f"{server.setting} is not valid: write ?since=YYYY-MM-DD.") from None
        if self.since and not date(1970, 1, 1) <= self.since <= utc_now().date():
            raise Misconfigured(f"{server.setting} is not valid: ?since= must be from 1970 to today (UTC).")
        self.server = server
        self._folder = folder
        self._session = Session(server, tokens)
        # A new password or port is still the same folder.
        self._key = f"imap.{digest(server.setting, server.host, server.user.lower(), folder)[:16]}"
        self._seen = (0, 0)

    async def close(self) -> None:
        await self._session.close()

    async def check(self) -> str:
        await self._session.run(self._open)
        return f"{self._folder} on {self.server.address}"

    async def poll(
        self, bus: Bus, take: Callable[[bytes], Awaitable[object]], *, headers_only: bool = False
    ) -> None:
        cursors, began = bus.bucket("cursors", Cursor), utc_now()
        # The cursor comes first, so that it is never newer than our view of the folder.
        stored, revision = await cursors.entry(self._key)
        validity, last_uid = self._seen = await self._session.run(self._open)
        cursor = starting_cursor(stored, validity, last_uid, self.since, began)
        if cursor != stored and not await cursors.swap(self._key, cursor, revision):
            return await self.poll(bus, take, headers_only=headers_only)
        if cursor.uid >= last_uid:
            return None
        uids = await self._session.run(partial(self._list, cursor, last_uid))
        while uids:
            done, mails = await self._session.run(
                partial(self._fetch, cursor, uids[:_BATCH_MAILS], headers_only)
            )
            while mails:
                await take(mails.pop(0))
            await cursors.change(
                self._key, partial(advanced_cursor, ours=cursor, uid=uids[done - 1], caught_up_at=None)
            )
            del uids[:done]
        await cursors.change(
            self._key, partial(advanced_cursor, ours=cursor, uid=last_uid, caught_up_at=began)
        )
        return None

    async def wait(self) -> None:
        if not await self._session.run(partial(self._idle, timings().imap_idle)):
            await asyncio.sleep(timings().imap_poll)

    async def find(self, message_id: str) -> bytes | None:
        def work(client: Client) -> bytes | None:
            uid = self._search(client, message_id)
            return self._contents(client, [uid], "BODY.PEEK[]").get(uid) if uid else None

        return await self._session.run(work)

    async def file(self, message_id: str, mime: bytes, at: datetime) -> None:
        """Adds the mail, unless the folder has it."""

        def work(client: Client) -> None:
            if not self._search(client, message_id):
                client.append(self._folder, mime, flags=[rb"\Seen"], msg_time=at)

        await self._session.run(work)

    # What follows runs on the session's thread.

    def _open(self, client: Client) -> tuple[int, int]:
        """The folder's UIDVALIDITY, and the highest UID given out."""
        self._folder = self._folder or client.find_special_folder(rb"\Sent") or ""
        if not self._folder:
            raise Misconfigured(
                f"{self.server.address} marks no folder as Sent. End {self.server.setting} with /Folder."
            )
        status = client.select_folder(self._folder, readonly=True)
        if b"UIDNEXT" in status:
            return status[b"UIDVALIDITY"], status[b"UIDNEXT"] - 1
        return status[b"UIDVALIDITY"], max(client.search("ALL"), default=0)

    def _reopen(self, client: Client, cursor: Cursor) -> None:
        """The connection may be a new one, and the folder too."""
        if self._open(client)[0] != cursor.validity:
            raise Refused("mailbox_changed", f"{self.server.address} renumbered the folder during a read.")

    def _list(self, cursor: Cursor, last_uid: int, client: Client) -> list[int]:
        self._reopen(client, cursor)
        # SINCE counts whole days, in the server's zone.
        recent = ["SINCE", (cursor.not_before - timedelta(days=1)).date()] if cursor.not_before else []
        return sorted(client.search(["UID", f"{cursor.uid + 1}:{last_uid}", *recent]))

    def _fetch(
        self, cursor: Cursor, uids: list[int], headers_only: bool, client: Client
    ) -> tuple[int, list[bytes]]:
        """How many of `uids` are dealt with, and the mails among them."""
        self._reopen(client, cursor)
        facts = client.fetch(uids, ["RFC822.SIZE", "INTERNALDATE"])
        wanted: list[int] = []
        done = total = 0
        for uid in uids:
            fact = facts.get(uid, {})
            arrived = fact.get(b"INTERNALDATE")
            if not (arrived and cursor.not_before and arrived < cursor.not_before):
                size = 0 if headers_only else fact.get(b"RFC822.SIZE") or 0
                if wanted and total + size > _BATCH_BYTES:
                    break
                wanted.append(uid)
                total += size
            done += 1
        part = "[HEADER]" if headers_only else f"[]<0.{LARGEST}>" if total >= LARGEST else "[]"
        contents = self._contents(client, wanted, f"BODY.PEEK{part}")
        # A crash can leave an empty file in the folder, and all later mail would wait behind it.
        empty = {uid for uid, fact in facts.items() if fact.get(b"RFC822.SIZE") == 0}
        if missing := [uid for uid in wanted if uid not in contents and uid not in empty]:
            # Only a mail that somebody has moved or deleted meanwhile may be passed over.
            self._reopen(client, cursor)
            if client.search(["UID", ",".join(map(str, missing))]):
                raise Refused("mailbox_refused", f"{self.server.address} lists a mail but does not give it.")
        return done, [contents[uid] for uid in wanted if uid in contents]

    def _contents(self, client: Client, uids: list[int], part: str) -> dict[int, bytes]:
        return {
            uid: value
            for uid, items in client.fetch(uids, [part]).items()
            for name, value in items.items()
            if name.startswith(b"BODY[") and value
        }

    def _search(self, client: Client, message_id: str) -> int | None:
        self._open(client)
        # The search matches substrings, in any letter case.
        uids = client.search(["HEADER", "Message-ID", message_id], None if message_id.isascii() else "UTF-8")
        for uid, header in self._contents(client, uids, "BODY.PEEK[HEADER]").items():
            if str(BytesHeaderParser().parsebytes(header)["Message-ID"]).strip() == message_id:
                return uid
        return None

    def _idle(self, seconds: float, client: Client) -> bool:
        """Returns at news, or after a while. False where the server cannot push."""
        if not client.has_capability("IDLE"):
            return False
        if self._open(client) == self._seen:
            client.idle()
            if not client.idle_check(0):
                client.idle_check(seconds)
            client.idle_done()
        return True
