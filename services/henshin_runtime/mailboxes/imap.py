"""Reads a folder on an IMAP server, and files sent mail. Nothing is moved, deleted or marked read."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from datetime import date, datetime, timedelta
from email.parser import BytesHeaderParser
from functools import partial

from henshin_contracts.identity import case_of_message_id
from henshin_contracts.message import digest
from henshin_runtime.bus.buckets import Bucket
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import timings, utc_now
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.mailboxes.imap_cursor import Cursor, advanced_cursor, starting_cursor, with_unfetched
from henshin_runtime.mailboxes.imap_fetch import Batch, Unfetched, contents, fetch_batch
from henshin_runtime.mailboxes.imap_session import Client, Session
from henshin_runtime.mailboxes.oauth import Tokens
from henshin_runtime.mailboxes.own_id import OWN_ID_HEADERS
from henshin_runtime.mailboxes.servers import Server
from henshin_runtime.telemetry.logs import log

_BATCH_MAILS = 50
_PAST_BATCH_MAILS = 200
_TRIES = 3

Take = Callable[[bytes], Awaitable[object]]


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
        self._old_key = f"imap.{digest(server.setting, server.host, server.user.lower(), folder)[:16]}"
        # An older ingest passes over answers in a further mailbox's threads, so it must not move our cursor.
        self._key = f"{self._old_key}-sent" if server.setting.endswith("_SENT_URL") else self._old_key
        self._seen = (0, 0)
        self._mails = 0
        self._asked_again: dict[int, datetime] = {}
        self.on_unfetched: Callable[[Unfetched], Awaitable[object]] | None = None
        """Is told of a mail that the server will not give, before later mail is read."""

    async def close(self) -> None:
        await self._session.close()

    async def check(self) -> str:
        await self._session.run(self._open)
        return f"{self._folder} on {self.server.address}"

    async def poll(self, bus: Bus, take: Take, *, headers_only: bool = False) -> None:
        cursors, began = bus.bucket("cursors", Cursor), utc_now()
        # The cursor comes first, so that it is never newer than our view of the folder.
        stored, revision = await cursors.entry(self._key)
        known = stored or await cursors.get(self._old_key)
        validity, last_uid = self._seen = await self._session.run(self._open)
        cursor = starting_cursor(known, validity, last_uid, self.since, began, self._mails)
        if cursor != stored and not await cursors.swap(self._key, cursor, revision):
            return await self.poll(bus, take, headers_only=headers_only)
        if cursor.uid < (until := min(last_uid, cursor.dated_uid or last_uid)):
            await self._read(cursors, cursor, until, take, headers_only)
            caught_up_at = began if until == last_uid else None
            await cursors.change(
                self._key, partial(advanced_cursor, ours=cursor, uid=until, caught_up_at=caught_up_at)
            )
        if until < last_uid:
            return await self.poll(bus, take, headers_only=headers_only)
        return await self._ask_again(cursors, cursor, take, headers_only)

    async def _read(
        self, cursors: Bucket[Cursor], cursor: Cursor, until: int, take: Take, headers_only: bool
    ) -> None:
        uids, singly = await self._session.run(partial(self._list, cursor, until)), 0
        while uids:
            batch = await self._batch(cursor, uids[: 1 if singly else _BATCH_MAILS], headers_only)
            if batch is None and not singly:
                singly = _BATCH_MAILS
                continue
            batch = batch or await self._retry_or_report(cursors, cursor, uids[0], headers_only)
            while batch.mails:
                await take(batch.mails.pop(0))
            await cursors.change(
                self._key, partial(advanced_cursor, ours=cursor, uid=uids[batch.done - 1], caught_up_at=None)
            )
            del uids[: batch.done]
            singly = max(singly - 1, 0)

    async def _batch(self, cursor: Cursor, uids: list[int], headers_only: bool) -> Batch | None:
        """Fetches mails. None where the server opens the folder but fails on these.

        Some hang up over one damaged mail.
        """
        try:
            return await self._session.run(partial(self._fetch, cursor, uids, headers_only))
        except Refused:
            await self._session.run(partial(self._reopen, validity=cursor.validity))
            return None

    async def _retry_or_report(
        self, cursors: Bucket[Cursor], cursor: Cursor, uid: int, headers_only: bool
    ) -> Batch:
        """Tries one mail again, and else reports it and notes it for later."""
        for _ in range(_TRIES - 1):
            if batch := await self._batch(cursor, [uid], headers_only):
                return batch
        others = [one for one in await self._session.run(self._all) if one != uid]
        samples = dict.fromkeys((*others[-2:], *others[:1], *[one for one in others if one > uid][:2]))
        if samples and not any([await self._header(one) for one in samples]):
            reason = f"{self.server.address} lists mail but gives none of it. See that server's log."
            raise Refused("mailbox_refused", reason)
        log.warning("%s lists a mail but does not give it", self.server.address, extra={"uid": uid})
        if self.on_unfetched:
            key, place = f"{self._key}.{cursor.validity}.{uid}", f"{self._folder}, UID {uid}"
            await self.on_unfetched(Unfetched(key, place, await self._header(uid)))
        await cursors.change(self._key, partial(with_unfetched, ours=cursor, uid=uid, owed=True))
        self._asked_again[uid] = utc_now()
        return Batch(1, [], [uid])

    async def _ask_again(
        self, cursors: Bucket[Cursor], cursor: Cursor, take: Take, headers_only: bool
    ) -> None:
        due = utc_now() - timedelta(seconds=timings().imap_ask_again)
        for uid in [one for one in cursor.unfetched if self._asked_again.get(one, due) <= due][:_BATCH_MAILS]:
            self._asked_again[uid] = utc_now()
            if batch := await self._batch(
                cursor.model_copy(update={"not_before": None}), [uid], headers_only
            ):
                for raw in batch.mails:
                    await take(raw)
                await cursors.change(self._key, partial(with_unfetched, ours=cursor, uid=uid, owed=False))
                del self._asked_again[uid]

    async def _header(self, uid: int) -> bytes:
        def work(client: Client) -> bytes:
            self._open(client)
            return contents(client, [uid], "BODY.PEEK[HEADER]").get(uid, b"")

        with suppress(Refused):
            return await self._session.run(work)
        return b""

    async def past_mail(self, since: date | None) -> AsyncIterator[bytes]:
        def list_uids(client: Client) -> tuple[int, list[int]]:
            return self._open(client)[0], sorted(client.search(["SINCE", since] if since else "ALL"))

        def fetch(uids: list[int], client: Client) -> Batch:
            self._reopen(client, validity)
            return fetch_batch(client, uids, None, headers_only=False)

        validity, uids = await self._session.run(list_uids)
        while uids:
            batch = await self._session.run(partial(fetch, uids[:_PAST_BATCH_MAILS]))
            for raw in batch.mails:
                yield raw
            del uids[: batch.done]

    async def wait(self) -> None:
        if not await self._session.run(partial(self._idle, timings().imap_idle)):
            await asyncio.sleep(timings().imap_poll)

    async def find(self, message_id: str, recipient: str = "") -> bytes | None:
        def work(client: Client) -> bytes | None:
            uid = self._search(client, message_id)
            return contents(client, [uid], "BODY.PEEK[]").get(uid) if uid else None

        return await self._session.run(work)

    async def own_mail(self, case: str, mail_id: str, recipient: str) -> list[bytes]:
        def work(client: Client) -> list[bytes]:
            self._open(client)
            uids = {
                uid for name in OWN_ID_HEADERS for uid in client.search(["HEADER", name, f"henshin.{case}."])
            }
            # Some providers match only whole ids. Our headers carry none outside printable ASCII.
            if mail_id and mail_id.isascii() and mail_id.isprintable():
                uids.update(client.search(["HEADER", "References", mail_id]))
            return list(contents(client, sorted(uids), "BODY.PEEK[HEADER]").values())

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
        self._mails = status[b"EXISTS"]
        if b"UIDNEXT" in status:
            return status[b"UIDVALIDITY"], status[b"UIDNEXT"] - 1
        return status[b"UIDVALIDITY"], max(client.search("ALL"), default=0)

    def _reopen(self, client: Client, validity: int) -> None:
        """Opens the folder again, since the connection may be a new one, and refuses if it was renumbered."""
        if self._open(client)[0] != validity:
            raise Refused("mailbox_changed", f"{self.server.address} renumbered the folder during a read.")

    def _list(self, cursor: Cursor, last_uid: int, client: Client) -> list[int]:
        self._reopen(client, cursor.validity)
        # SINCE counts whole days, in the server's zone.
        recent = ["SINCE", (cursor.not_before - timedelta(days=1)).date()] if cursor.not_before else []
        return sorted(client.search(["UID", f"{cursor.uid + 1}:{last_uid}", *recent]))

    def _all(self, client: Client) -> list[int]:
        self._open(client)
        return sorted(client.search("ALL"))

    def _fetch(self, cursor: Cursor, uids: list[int], headers_only: bool, client: Client) -> Batch | None:
        self._reopen(client, cursor.validity)
        batch = fetch_batch(client, uids, cursor.not_before, headers_only=headers_only)
        if batch.missing:
            # Only a mail that somebody has moved or deleted meanwhile may be passed over.
            self._reopen(client, cursor.validity)
            if client.search(["UID", ",".join(map(str, batch.missing))]):
                return None
        return batch

    def _search(self, client: Client, message_id: str) -> int | None:
        self._open(client)
        charset = None if message_id.isascii() else "UTF-8"
        for name in OWN_ID_HEADERS if case_of_message_id(message_id) else OWN_ID_HEADERS[:1]:
            # The search matches substrings, in any letter case.
            uids = client.search(["HEADER", name, message_id], charset)
            for uid, header in contents(client, uids, "BODY.PEEK[HEADER]").items():
                if str(BytesHeaderParser().parsebytes(header)[name]).strip() == message_id:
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
