"""Keeps track of how far an IMAP folder has been read."""

from datetime import UTC, date, datetime, time, timedelta

from pydantic import AwareDatetime

from henshin_contracts.message import Message

# Room for a server's clock, and for mail that it dated some time before it showed it.
_OVERLAP = timedelta(days=1)
_LONGEST_REFILL = timedelta(days=1)


class Cursor(Message):
    validity: int
    uid: int
    since: date | None = None
    """The `?since=` that has been honoured."""
    not_before: AwareDatetime | None = None
    """Mail that arrived earlier is passed over, up to `dated_uid`."""
    dated_uid: int | None = None
    """The folder's last UID when `not_before` was set. An old mail that is moved in later counts as new."""
    older: int | None = None
    """At most this many of the folder's mails were there before Henshin, and so have no case."""
    refill_until: AwareDatetime | None = None
    """Set while a renumbered folder still lacks those mails. They must not come back as new ones."""
    unfetched: tuple[int, ...] = ()
    """Mails that the server would not give. They are asked for again."""
    read_until: AwareDatetime
    """Where to start by date, should the UIDs lose their meaning."""


def starting_cursor(
    cursor: Cursor | None, validity: int, last_uid: int, since: date | None, now: datetime, mails: int = 0
) -> Cursor:
    """The cursor to go on from, in a folder as it is now. `mails` is how many it holds."""
    if since and (cursor is None or cursor.since != since):
        start = datetime.combine(since, time(), UTC)
        if cursor:
            start = min(start, cursor.read_until)
        return _by_date(
            Cursor(validity=validity, uid=0, since=since, older=mails, read_until=start), last_uid
        )
    if cursor is None:
        return Cursor(validity=validity, uid=last_uid, older=mails, read_until=now.replace(microsecond=0))
    older = mails if cursor.older is None else cursor.older
    # A server restored from a backup can give out UIDs again under the same UIDVALIDITY.
    if cursor.validity != validity or cursor.uid > last_uid:
        refill_until = now + _LONGEST_REFILL if mails < older else None
        return _by_date(
            cursor.model_copy(update={"validity": validity, "refill_until": refill_until}), last_uid
        )
    changes: dict[str, object] = {"older": min(older, mails), "refill_until": None}
    if cursor.refill_until and now < cursor.refill_until:
        changes = {"dated_uid": last_uid, "refill_until": cursor.refill_until if mails < older else None}
    elif cursor.not_before and cursor.dated_uid is None:
        # The first release kept no bound. Its reading by date is over once it has caught up.
        changes["dated_uid"] = cursor.uid if cursor.read_until > cursor.not_before else last_uid
    return _without_spent_date(cursor.model_copy(update=changes))


def _by_date(cursor: Cursor, last_uid: int) -> Cursor:
    anew = {"uid": 0, "not_before": cursor.read_until, "dated_uid": last_uid, "unfetched": ()}
    return _without_spent_date(cursor.model_copy(update=anew))


def _without_spent_date(cursor: Cursor) -> Cursor:
    spent = cursor.dated_uid is not None and cursor.uid >= cursor.dated_uid and not cursor.refill_until
    return cursor.model_copy(update={"not_before": None, "dated_uid": None}) if spent else cursor


def advanced_cursor(
    stored: Cursor | None, ours: Cursor, uid: int, caught_up_at: datetime | None
) -> Cursor | None:
    """Moves the cursor to a UID. None where another replica has gone further, or has placed it anew."""
    if stored is None or (stored.validity, stored.since) != (ours.validity, ours.since) or stored.uid > uid:
        return None
    read_until = max(stored.read_until, caught_up_at - _OVERLAP) if caught_up_at else stored.read_until
    return _without_spent_date(stored.model_copy(update={"uid": uid, "read_until": read_until}))


def with_unfetched(stored: Cursor | None, ours: Cursor, uid: int, *, owed: bool) -> Cursor | None:
    if stored is None or stored.validity != ours.validity:
        return None
    others = tuple(one for one in stored.unfetched if one != uid)
    return stored.model_copy(update={"unfetched": (*others, uid) if owed else others})
