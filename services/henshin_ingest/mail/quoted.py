"""Reads a mail's quoted history from its original, when a person unfolds it. The journal keeps none."""

import asyncio

from henshin_contracts import Mail, Received
from henshin_contracts.previews import QuotedHistory
from henshin_ingest.reading import MOST_TEXT, parts
from henshin_ingest.reading.headers import without_preamble
from henshin_runtime.bus.connection import Bus
from henshin_runtime.errors import Refused


def quoted_in(raw: bytes, new_text: str) -> str:
    """Returns the quoted history, or all of the text where the sender wrote between quoted lines."""
    whole = parts.body(parts.parse(without_preamble(raw))).text
    return whole.replace(new_text, "", 1).strip()[:MOST_TEXT]


async def quoted_history(bus: Bus, case: str) -> QuotedHistory:
    mail = (await bus.journal.require(Received, case)).trigger
    if not isinstance(mail, Mail) or not mail.original:
        return QuotedHistory(text="")
    raw = await bus.files.get(case, mail.original)
    try:
        return QuotedHistory(text=await asyncio.to_thread(quoted_in, raw, mail.text))
    except parts.Unread as unread:
        raise Refused(unread.flag, "The mail cannot be read. Open the original.") from None
