"""Reads a workbook's cells as text."""

import io
from collections.abc import Iterator
from datetime import datetime, time

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


def sheets(content: bytes) -> Iterator[list[list[str]]]:
    """The rows of each visible sheet, from row 1. Raises `CalamineError`."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for sheet in workbook.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
            rows = workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            yield [[_shown(cell) for cell in row] for row in rows]


def _shown(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        # Excel shows 15 digits, and so hides the error of binary fractions.
        return f"{cell:.15g}"
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return str(cell).strip()
