"""The request that exports cases as a spreadsheet, and its filter."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StringConstraints, model_validator

from henshin_contracts.message import Message
from henshin_contracts.playbook import Language, Name
from henshin_contracts.requests import Request
from henshin_contracts.transitions import State

Month = Annotated[str, StringConstraints(pattern=r"^2[0-9]{3}-(0[1-9]|1[0-2])$")]


class ExportFilter(Message):
    """Its fields are the query of the export route. Months include both ends, in the mailbox's time zone."""

    action: Name | None = None
    state: State | Literal["denied"] | None = Field(
        default=None, description="`denied` is any case in which a person denied a proposal or took it over"
    )
    language: Language | None = None
    from_month: Month | None = None
    to_month: Month | None = None
    mailbox: Name | None = None
    format: Literal["xlsx", "csv"] = "xlsx"

    @model_validator(mode="after")
    def _months_in_order(self) -> Self:
        if self.from_month and self.to_month and self.from_month > self.to_month:
            raise ValueError("from_month is later than to_month")
        return self

    @property
    def file_name(self) -> str:
        given = self.model_dump(exclude_none=True, exclude={"format"}).values()
        return f"{'_'.join(['cases', *given])}.{self.format}"


class ExportPiece(Message):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    data: bytes
    size: int = Field(description="Of the whole file, so that a lost piece shows")
    rows: int


class ExportCases(Request[ExportPiece]):
    """The file of the cases that match, in pieces."""

    service, name, reply = "approval", "export", ExportPiece

    filter: ExportFilter
