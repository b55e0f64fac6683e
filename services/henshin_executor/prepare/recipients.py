"""Resolves a scope to people. An address comes from the mail or a declared source, never from a decision."""

import asyncio
import re
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from henshin_contracts import Mail, Playbook, Received, Refusal, Scope
from henshin_contracts.playbook import Source
from henshin_contracts.triggers import RECIPIENT_CHANGED
from henshin_executor.prepare import segments
from henshin_runtime.addresses import is_bare_address
from henshin_runtime.sources import CUSTOMERS, Sources
from henshin_runtime.sources.csv_tables import Row


class Recipient(NamedTuple):
    address: str
    """Empty where the row holds no usable address."""
    language: str
    row: Row | None = None
    """The segment's row that selected this person."""
    name: str = ""
    """The display name, as the sender wrote it."""


def recipient_of(row: Row, source: Source) -> Recipient:
    address = row[source.owner].strip().lower()
    language = re.split("[-_]", row.get("language", "").strip().lower())[0]
    return Recipient(address if is_bare_address(address) else "", language)


async def resolve(
    scope: Scope, received: Received, playbook: Playbook, sources: Sources, now: datetime
) -> list[Recipient] | Refusal:
    """Lists a scope's recipients: never none, and in the source's order.

    A source that cannot be read raises `Refused`.
    """
    if isinstance(mail := received.trigger, Mail):
        # With another Reply-To, the name in From may be a contact form's or somebody else's.
        name = mail.from_name if mail.from_address == mail.reply_to else ""
        if mail.forward and RECIPIENT_CHANGED not in mail.flags:
            name = mail.forward.name
        return [Recipient(mail.reply_to, mail.language, name=name)]
    if scope.kind == "segment":
        return await _segment(scope.segment, playbook, sources, now)
    source = playbook.sources.get(CUSTOMERS)
    if source is None:
        return Refusal(code="source_missing", reason=f"The playbook has no source called {CUSTOMERS}.")
    if not scope.customer_ids:
        return Refusal(code="empty_scope", reason="The event names no customer.")
    recipients = []
    for customer in scope.customer_ids:
        row = await sources.with_key(source, customer)
        if row is None:
            return Refusal(code="empty_scope", reason=f"{CUSTOMERS} has no customer {customer}.")
        recipients.append(recipient_of(row, source))
    return recipients


async def _segment(
    name: str, playbook: Playbook, sources: Sources, now: datetime
) -> list[Recipient] | Refusal:
    segment = playbook.segments.get(name)
    source = playbook.sources.get(segment.source) if segment else None
    if segment is None or source is None:
        return Refusal(code="source_missing", reason=f"The playbook has no segment {name} with a source.")
    local = now.astimezone(ZoneInfo(playbook.mailbox.timezone))
    rows = await asyncio.to_thread(segments.select, segment, await sources.all(source), source.key, local)
    if isinstance(rows, Refusal):
        return rows
    recipients = [recipient_of(row, source)._replace(row=row) for row in rows]
    if rows and "language" not in rows[0] and (customers := playbook.sources.get(CUSTOMERS)):
        for index, one in enumerate(recipients):
            if one.address and (own := await sources.owned_by(customers, one.address)):
                recipients[index] = one._replace(language=recipient_of(own[0], customers).language)
    return recipients or Refusal(code="empty_scope", reason=f"Nobody is in the segment {name}.")
