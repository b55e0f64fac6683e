"""Asks the approval service for the list of cases."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from henshin_contracts import CaseSummary
    from henshin_runtime.bus.connection import Bus


async def all_cases(bus: "Bus", state: str | None = None) -> AsyncIterator["CaseSummary"]:
    from henshin_contracts.requests import ListCases
    from henshin_runtime.bus.requests import replies

    async for page in replies(bus, ListCases.model_validate({"state": state})):
        for case in page.cases:
            yield case
