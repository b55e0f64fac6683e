import csv
import io
import tracemalloc
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import openpyxl
import pytest

from henshin_approval.export import sheets, write
from henshin_approval.export.filters import read_filter
from henshin_contracts.exports import ExportFilter
from henshin_runtime.errors import Refused
from tests.bench.export import fill

TOKYO = ZoneInfo("Asia/Tokyo")
FORMULAS = ["=1+1", "+81 3", "-2", "@SUM(A1)", " =1", "\t=1", "＝1"]
TEXTS = ["返金について", "007", "1/2", "{=1}", "https://example.org", "<r><t>a & b</t></r>", 'a,"b"\nc']


def exported(view, **wanted):
    with (made := write(view, ExportFilter(**wanted), TOKYO)).file as file:
        content = file.read()
    assert len(content) == made.size
    return content


def subjects(view, **wanted):
    content = exported(view, format="csv", **wanted)
    assert content.startswith(b"\xef\xbb\xbf")
    return [row["subject"] for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""))]


def test_cells_stay_text(tmp_path):
    view = fill(tmp_path / "view", ({"subject": text} for text in FORMULAS + TEXTS))
    assert subjects(view) == [f"'{text}" for text in FORMULAS] + TEXTS
    header, *rows = openpyxl.load_workbook(io.BytesIO(exported(view))).active.rows
    column = [cell.value for cell in header].index("subject")
    assert [(row[column].value, row[column].data_type) for row in rows] == [
        (t, "s") for t in FORMULAS + TEXTS
    ]
    assert (header[0].value, rows[0][0].value) == ("received (Asia/Tokyo)", "2026-11-15 09:00:00")


def test_filters_combine_and_months_are_the_mailboxs_own(tmp_path):
    cases = [
        {"subject": "november", "received_at": datetime(2026, 11, 30, 14, 59, 59, tzinfo=UTC)},
        {"subject": "december", "received_at": datetime(2026, 11, 30, 15, tzinfo=UTC), "language": "en"},
        {"subject": "january", "received_at": datetime(2026, 12, 31, 15, tzinfo=UTC), "state": "closed"},
    ]
    view = fill(tmp_path / "view", cases)
    assert subjects(view, from_month="2026-12", to_month="2026-12") == ["december"]
    assert subjects(view, to_month="2026-12", language="ja") == ["november"]
    assert subjects(view, state="closed", action="send_order_status") == ["january"]
    assert subjects(view, action="escalate") == []


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_memory_does_not_grow_with_the_rows(tmp_path, format, monkeypatch):
    monkeypatch.setattr("henshin_approval.export.rows._PAGE", 20)

    def peak(rows):
        view = fill(tmp_path / str(rows), ({} for _ in range(rows)))
        tracemalloc.start()
        try:
            with (made := write(view, ExportFilter(format=format), TOKYO)).file:
                assert made.rows == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(1000) < 1.2 * peak(200)


def test_more_rows_than_a_sheet_holds_are_refused_and_not_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "XLSX_ROWS", 2)
    with pytest.raises(Refused, match="fewer months, or CSV"):
        exported(fill(tmp_path / "view", [{}] * 3))


def test_a_filter_is_read_as_people_type_it():
    typed = {
        "from_month": "2026/3",
        "to_month": "２０２６年４月",
        "state": " Sent",
        "action": "",
        "format": "CSV",
    }
    wanted = ExportFilter(from_month="2026-03", to_month="2026-04", state="sent", format="csv")
    assert read_filter(typed.items()) == wanted


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ([("month", "2026-11")], "from_month"),
        ([("state", "sent"), ("state", "closed")], "once"),
        ([("state", "lost")], "denied"),
        ([("to_month", "2026-13")], "like 2026-11"),
        ([("action", 'a"; b')], "playbook.toml"),
        ([("from_month", "2026-12"), ("to_month", "2026-11")], "Swap"),
    ],
)
def test_a_filter_that_could_mean_other_cases_is_refused(typed, cause):
    with pytest.raises(Refused, match=cause):
        read_filter(typed)
