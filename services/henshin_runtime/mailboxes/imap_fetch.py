"""Fetches mail from an open IMAP folder. All of it runs on the session's thread."""

from datetime import datetime
from typing import NamedTuple

from henshin_runtime.mailboxes.imap_session import Client

# One byte more than ingest reads, so a larger mail becomes an escalated case without being held whole.
LARGEST = 50 * 2**20 + 1
_BATCH_BYTES = 4 * 2**20


class Unfetched(NamedTuple):
    """A mail that the server lists but will not give."""

    key: str
    place: str
    """Where a person finds it."""
    header: bytes
    """Empty where the server withholds that too."""


class FiledMail(bytes):
    """A mail's bytes, with the date on which the server filed it."""

    filed_at: datetime | None = None


class Batch(NamedTuple):
    done: int
    """How many of the UIDs that were asked for are dealt with."""
    mails: list[bytes]
    missing: list[int]


def fetch_batch(client: Client, uids: list[int], not_before: datetime | None, *, headers_only: bool) -> Batch:
    facts = client.fetch(uids, ["RFC822.SIZE", "INTERNALDATE"])
    wanted: list[int] = []
    done = total = 0
    for uid in uids:
        fact = facts.get(uid, {})
        arrived = fact.get(b"INTERNALDATE")
        if not (arrived and not_before and arrived < not_before):
            size = 0 if headers_only else fact.get(b"RFC822.SIZE") or 0
            if wanted and total + size > _BATCH_BYTES:
                break
            wanted.append(uid)
            total += size
        done += 1
    part = "[HEADER]" if headers_only else f"[]<0.{LARGEST}>" if total >= LARGEST else "[]"
    found = contents(client, wanted, f"BODY.PEEK{part}")
    # A crash can leave an empty file in the folder, and that is no mail.
    empty = {uid for uid, fact in facts.items() if fact.get(b"RFC822.SIZE") == 0}
    missing = [uid for uid in wanted if uid not in found and uid not in empty]
    mails: list[bytes] = []
    for uid in filter(found.__contains__, wanted):
        mails.append(mail := FiledMail(found.pop(uid)))
        mail.filed_at = facts.get(uid, {}).get(b"INTERNALDATE")
    return Batch(done, mails, missing)


def contents(client: Client, uids: list[int], part: str) -> dict[int, bytes]:
    return {
        uid: value
        for uid, items in client.fetch(uids, [part]).items()
        for name, value in items.items()
        if name.startswith(b"BODY[") and value
    }
