"""Reads CSV files and workbooks as people save them."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import compress, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from henshin_runtime.errors import Misconfigured

Row = dict[str, str]
Lines = Iterator[tuple[int, list[str]]]
"""The cells of each row, with the line that it starts on."""

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_ROWS_ABOVE_HEADER = 200
_CHARACTERS_ABOVE_HEADER = 1_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def column_name(written: str) -> str:
    """One spelling for a column's name: `Order ID` and `order-id` are both `order_id`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", written).strip().lower())


class Cells(Row):
    """A row that finds a column however its name is spelt."""

    __slots__ = ()

    def __missing__(self, name: str) -> str:
        if name not in self:
            raise KeyError(name)
        return self[column_name(name)]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and super().__contains__(column_name(name))

    def get(self, name: str, default: Any = None, /) -> Any:
        return super().get(column_name(name), default)


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: dict[int, Row]
    """By the line that each starts on."""


def _codec(encoding: str) -> str:
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


@contextmanager
def open_table(path: Path, columns: Iterable[str], encoding: str, advice: str) -> Iterator[TextIO]:
    """Opens a CSV file or a workbook as CSV lines. A CSV file is not read all at once."""
    if path.suffix.lower() in WORKBOOKS:
        yield io.StringIO(read_table_text(path, columns, encoding, advice), newline=None)
        return
    try:
        with path.open(encoding=_codec(encoding)) as lines:
            yield lines
    except (OSError, UnicodeError, LookupError):
        # Reading it whole raises an error that names the cause and the line.
        read_text(path, encoding, advice)
        raise


def read_text(path: Path, encoding: str = "utf-8", advice: str = "Save it as UTF-8.") -> str:
    try:
        return path.read_text(_codec(encoding))
    except OSError as error:
        raise Misconfigured(f"{path}: cannot be read: {error.strerror}.") from None
    except UnicodeError as error:
        if getattr(error, "object", b"")[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            advice = advice.replace("cp932", "utf-16")
            raise Misconfigured(f"{path}:1: this is UTF-16 text, not {encoding}. {advice}") from None
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = before.count(b"\n") + 1
        raise Misconfigured(f"{path}:{line}: this is not {encoding} text. {advice}") from None
    except LookupError:
        raise Misconfigured(f"{path}: {encoding!r} is not an encoding. Write one like cp932.") from None


def read_table_text(path: Path, columns: Iterable[str], encoding: str, advice: str) -> str:
    """A CSV file's text. For a workbook, its first sheet with these columns, written as CSV."""
    if path.suffix.lower() not in WORKBOOKS:
        return read_text(path, encoding, advice)
    from python_calamine import CalamineError

    from henshin_runtime.documents.workbooks import sheets

    wanted, first = set(map(column_name, columns)), None
    try:
        for rows in sheets(path.read_bytes()):
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
            if any(wanted <= set(map(column_name, row)) for row in rows[:_ROWS_ABOVE_HEADER]):
                return text.getvalue()
            first = first or text.getvalue()
    except OSError as error:
        raise Misconfigured(f"{path}: cannot be read: {error.strerror}.") from None
    except CalamineError:
        raise Misconfigured(
            f"{path}: this workbook is damaged, or has a password. Save it again as .xlsx, without one."
        ) from None
    return first or ""


def _records(lines: TextIO, separator: str, file: str, *, strict: bool) -> Lines:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Misconfigured(
            f"{file}:{line}: this row cannot be read ({error}). Close each quotation mark, "
            "and double any inside a cell."
        ) from None


def header_of(text: str, wanted: set[str], file: str) -> tuple[str, int, list[str]]:
    """The separator, line and names of the first row that names every wanted column."""
    missing, nearest = wanted, 1
    for separator in _SEPARATORS:
        with suppress(Misconfigured):
            records = _records(io.StringIO(text, newline=None), separator, file, strict=False)
            for line, cells in islice(records, _LINES_ABOVE_HEADER):
                names = [column_name(cell) for cell in cells]
                if wanted <= set(names):
                    return separator, line, names
                if len(wanted - set(names)) < len(missing):
                    missing, nearest = wanted - set(names), line
    if "\0" in text:
        raise Misconfigured(f"{file}:1: this is not CSV text. It may be UTF-16. Save it as CSV UTF-8.")
    # The row itself is not shown: without a header, it is somebody's data.
    raise Misconfigured(
        f"{file}:{nearest}: there is no column called {' or '.join(sorted(missing))}. "
        f"The header must name {' and '.join(sorted(wanted))}, between commas, semicolons or tabs."
    )


def parse_table(text: str, columns: Iterable[str], file: str) -> Table:
    """Parses CSV text that has these columns. Whatever stands above their header is a title."""
    return table_of(*stream_table(io.StringIO(text, newline=None), columns, file))


def table_of(names: tuple[str, ...], rows: Lines) -> Table:
    return Table(names, {line: Cells(zip(names, cells, strict=True)) for line, cells in rows})


def stream_table(lines: TextIO, columns: Iterable[str], file: str) -> tuple[tuple[str, ...], Lines]:
    """Gives a table's columns, and its rows one at a time, each with a cell for each column."""
    head = lines.read(_CHARACTERS_ABOVE_HEADER)
    separator, top, names = header_of(head.removeprefix("\ufeff"), set(map(column_name, columns)), file)
    named = tuple(filter(None, names))
    if len(set(named)) < len(named):
        twice = next(name for name in named if named.count(name) > 1)
        raise Misconfigured(f"{file}:{top}: two columns are called {twice}. Rename one.")
    lines.seek(0)
    lines.read(head.startswith("\ufeff"))

    def rows() -> Lines:
        for line, cells in _records(lines, separator, file, strict=True):
            repeats_header = column_name(cells[0]) == names[0] and list(map(column_name, cells)) == names
            if line <= top or repeats_header:
                continue
            if any(cells[len(names) :]):
                raise Misconfigured(
                    f"{file}:{line}: this row has more cells than the header. "
                    f"Put quotation marks around a cell that holds {separator!r}."
                )
            cells += [""] * (len(names) - len(cells))
            yield line, list(compress(cells, names))

    return named, rows()
