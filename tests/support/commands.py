"""A command to send, for tests of what comes after approval."""

from datetime import UTC, datetime, timedelta

from henshin_contracts import Command
from henshin_contracts.decisions import Window


def command(**changes):
    now = datetime.now(UTC)
    fields = {
        "action": "send_opening_hours",
        "template": "send_opening_hours/v1.en",
        "language": "en",
        "sender": "support@example.com",
        "sender_name": "Example Shop",
        "to": "alex@example.org",
        "subject": "Re: Question",
        "text": "We open at nine.\n",
        "html": "<p>We open at nine.</p>\n",
        "message_id": "<henshin.1@example.com>",
        "in_reply_to": "<1@example.org>",
        "references": ("<1@example.org>",),
        "automatic": True,
        "window": Window(not_before=now, not_after=now + timedelta(days=1)),
        "idempotency_key": "1",
        "trace_id": "a" * 32,
    }
    return Command(**fields | changes)
