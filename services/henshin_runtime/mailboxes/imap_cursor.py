"""How far an IMAP folder has been read."""

from datetime import UTC, date, datetime, time, timedelta

from pydantic import AwareDatetime

from henshin_contracts.message import Message

# Room for a server's clock, and for mail that it dated some time before it showed it.
_OVERLAP = timedelta(days=1)


class Cursor(Message):
    validity: int
    uid: int
    since: date | None = None
    """The `?since=` that has been honoured."""
    not_before: AwareDatetime | None = None
    """Mail that arrived earlier is passed over, whatever its UID."""
    read_until: AwareDatetime
    """Where to start by date, should the UIDs lose their meaning."""


def starting_cursor(
    cursor: Cursor | None, validity: int, last_uid: int, since: date | None, now: datetime
) -> Cursor:
    """The cursor to go on from, in a folder as it is now."""
    if since and (cursor is None or cursor.since != since):
        start = datetime.combine(since, time(), UTC)
        if cursor:
            start = min(start, cursor.read_until)
        return Cursor(validity=validity, uid=0, since=since, not_before=start, read_until=start)
    if cursor is None:
        return Cursor(validity=validity, uid=last_uid, read_until=now.replace(microsecond=0))
    # A server restored from a backup can give out UIDs again under the same UIDVALIDITY.
    if cursor.validity != validity or cursor.uid > last_uid:
        return cursor.model_copy(update={"validity": validity, "uid": 0, "not_before": cursor.read_until})
    return cursor


def advanced_cursor(
    stored: Cursor | None, ours: Cursor, uid: int, caught_up_at: datetime | None
) -> Cursor | None:
    """None where another replica has gone further, or has placed the cursor anew."""
    if stored is None or (stored.validity, stored.since) != (ours.validity, ours.since) or stored.uid > uid:
        return None
    read_until = max(stored.read_until, caught_up_at - _OVERLAP) if caught_up_at else stored.read_until
    return stored.model_copy(update={"uid": uid, "read_until": read_until})
