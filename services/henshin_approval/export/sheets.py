"""Writes rows of text as .xlsx or CSV, one row in memory at a time. No cell becomes a formula."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Sequence
from tempfile import TemporaryDirectory
from typing import IO

from henshin_runtime.errors import Refused

Rows = Iterable[Sequence[str]]

XLSX_ROWS = 1_048_575
_LONGEST_CELL = 32_000


def _inert(cell: str) -> str:
    """CSV has no types, so an apostrophe is the only way to tell a spreadsheet that this is text."""
    first = unicodedata.normalize("NFKC", cell.lstrip()[:1])
    return f"'{cell}" if first in ("=", "+", "-", "@") or cell[:1] in ("\t", "\r", "\n") else cell


def write_csv(file: IO[bytes], header: Sequence[str], rows: Rows) -> int:
    # Without the byte order mark, Excel reads Japanese as the system's own code page.
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    # Where Excel splits at semicolons, only the quotation marks keep "x;=1+1" in one cell.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(header)
    count = 0
    try:
        for row in rows:
            writer.writerow([_inert(cell[:_LONGEST_CELL]) for cell in row])
            count += 1
    finally:
        text.detach()
    return count


def write_xlsx(file: IO[bytes], header: Sequence[str], rows: Rows) -> int:
    from xlsxwriter import Workbook

    count = 0
    with (
        TemporaryDirectory() as spool,
        Workbook(file, {"constant_memory": True, "tmpdir": spool, "use_zip64": True}) as book,
    ):
        sheet = book.add_worksheet("Cases")
        # With the text format, a cell also stays text when somebody edits it.
        sheet.set_column(0, len(header) - 1, 22, book.add_format({"num_format": "@"}))
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, header, book.add_format({"bold": True}))
        for count, row in enumerate(rows, 1):
            if count > XLSX_ROWS:
                raise Refused("too_large", f"A sheet holds {XLSX_ROWS:,} rows. Pick fewer months, or CSV.")
            for column, cell in enumerate(row):
                if cell.startswith("<r>"):
                    # The library would take a plain string that starts so for its own markup.
                    sheet.write_rich_string(count, column, "<", "r", cell[2:_LONGEST_CELL])
                elif cell:
                    sheet.write_string(count, column, cell[:_LONGEST_CELL])
        sheet.autofilter(0, 0, count, len(header) - 1)
    return count
