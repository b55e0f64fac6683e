"""Opens IMAP folders as ingest does, and writes mail for them."""

from contextlib import asynccontextmanager

from henshin_runtime.mailboxes import imap, inbox_folder
from tests.support.harness import eventually, mail


@asynccontextmanager
async def opened(henshin, url):
    folder = inbox_folder(henshin.env | {"HENSHIN_INBOX_URL": url})
    try:
        yield folder
    finally:
        await folder.close()


async def following(henshin, folders):
    """Waits until ingest has placed this many cursors."""
    cursors = henshin.bus.bucket("cursors", imap.Cursor)

    async def placed():
        return len([key async for key, _ in cursors.items("imap.*")]) == folders

    await eventually(placed)


def colleagues_answer(to_id, to="alex@example.org", **headers):
    headers = {"To": to, "In_Reply_To": to_id, "References": to_id, **headers}
    return mail("We open at nine.", "Re: Question", "support@example.com", **headers)
