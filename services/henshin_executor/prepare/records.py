"""Reads a customer's own rows from every source, for the person who answers them."""

import asyncio

from henshin_contracts.previews import CustomerRecords, SourceRows
from henshin_runtime.app.service import Service
from henshin_runtime.errors import Refused
from henshin_runtime.sources import Sources

MOST_ROWS = 20


async def customer_records(service: Service, sources: Sources, case_id: str) -> CustomerRecords:
    """Reads the customer's rows from each source.

    The request names a case and no address, so the rows are always those of the reply's recipient.
    """
    case = await service.journal.load(case_id)
    address = case.summary().address if case else ""
    declared = service.playbooks.current.sources

    async def read(name: str) -> SourceRows:
        source = declared[name]
        try:
            rows = await sources.owned_by(source, address)
        except Refused as refused:
            return SourceRows(source=name, problem=refused.reason)
        shown = ({k: v for k, v in row.items() if v and k != source.owner} for row in rows[-MOST_ROWS:])
        return SourceRows(source=name, rows=tuple(shown), count=len(rows))

    return CustomerRecords(sources=tuple(await asyncio.gather(*map(read, declared))))
