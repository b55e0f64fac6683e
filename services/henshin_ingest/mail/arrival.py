"""Tells when an imported mail reached the mailbox."""

from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from henshin_ingest.reading.headers import Headers

# Clocks differ and polls take a while. Mail this fresh is not imported: it arrives now.
_FRESH = timedelta(minutes=5)
_EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)


def header_time(text: str) -> datetime | None:
    try:
        at = parsedate_to_datetime(text.strip())
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def arrival_of(headers: Headers, now: datetime, filed_at: datetime | None = None) -> datetime | None:
    """When an imported mail reached the mailbox.

    None for mail that arrives now. `filed_at` is the IMAP server's date for it.

    The topmost Received header is our own server's. Date is the sender's word, and counts only in a file
    that has passed no server.
    """
    stamped = (
        headers["received"].rpartition(";")[2] if headers.has("received") or filed_at else headers["date"]
    )
    return next((at for at in (filed_at, header_time(stamped)) if at and _EARLIEST < at < now - _FRESH), None)
