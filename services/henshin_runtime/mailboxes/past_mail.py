"""Reads all that a folder holds, without a cursor and without changing anything."""

from collections.abc import AsyncIterator
from datetime import date
from functools import partial

from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.mailboxes import Folder
from henshin_runtime.mailboxes.imap import Imap
from henshin_runtime.mailboxes.imap_fetch import Batch, fetch_batch
from henshin_runtime.mailboxes.imap_session import Client, Session
from henshin_runtime.mailboxes.mailpit import Mailpit
from henshin_runtime.mailboxes.oauth import Tokens
from henshin_runtime.settings import Environment, Settings

_BATCH_MAILS = 200


async def past_mail(
    folder: Folder, since: date | None, environment: Environment, *, sent: bool
) -> AsyncIterator[bytes]:
    if isinstance(folder, Mailpit):
        async for raw in folder.everything():
            yield raw
        return
    assert isinstance(folder, Imap)
    server = folder.server
    session = Session(server, Tokens(Settings.read(environment).data, server.setting))

    def select(client: Client) -> int:
        name = server.path or (client.find_special_folder(rb"\Sent") if sent else "INBOX")
        if not name:
            raise Misconfigured(
                f"{server.address} marks no folder as Sent. End {server.setting} with /Folder."
            )
        return int(client.select_folder(name, readonly=True)[b"UIDVALIDITY"])

    def listing(client: Client) -> tuple[int, list[int]]:
        return select(client), sorted(client.search(["SINCE", since] if since else "ALL"))

    def fetch(uids: list[int], client: Client) -> Batch:
        if select(client) != validity:
            raise Refused("mailbox_changed", f"{server.address} renumbered the folder during a read.")
        return fetch_batch(client, uids, None, headers_only=False)

    try:
        validity, uids = await session.run(listing)
        while uids:
            batch = await session.run(partial(fetch, uids[:_BATCH_MAILS]))
            for raw in batch.mails:
                yield raw
            del uids[: batch.done]
    finally:
        await session.close()
