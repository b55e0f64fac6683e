from datetime import datetime

import pytest
from pydantic import ValidationError

from henshin_contracts.playbook import Segment, Source
from henshin_executor.prepare.recipients import recipient_of
from henshin_executor.prepare.segments import select

NOW = datetime.fromisoformat("2027-01-10T08:00+09:00")
THREE_DAYS = {"min_days_ago": 3, "max_days_ago": 3}


def selected(rule, *cells, column="Value"):
    rows = [{"id": f"R{number}", "value": cell} for number, cell in enumerate(cells)]
    found = select(Segment(source="orders", where={column: rule}), rows, "id", NOW)
    return [row["value"] for row in found] if isinstance(found, list) else found


@pytest.mark.parametrize(
    ("rule", "matching", "others"),
    [
        ("gold", ["gold", " Gold ", "ＧＯＬＤ"], ["golden", ""]),
        (True, ["TRUE", "yes", "1"], ["no", ""]),
        (1, ["1", "1.0"], ["10", ""]),
        ({"one_of": ["a", "b"]}, ["a", "B"], ["c"]),
        ({"none_of": ["", "left"]}, ["stayed"], ["", "Left"]),
        ({"min": 5000, "max": 6800}, ["5000", "6,800", "¥6,800", "６８００円"], ["4999.5", "6801", ""]),
        ({"min": 0}, ["0"], ["-1"]),
        (
            THREE_DAYS,
            ["2027-01-07", "2027/1/7 10:00", "2027年1月7日", "2027-01-06T20:00:00Z"],
            ["2027-01-06", ""],
        ),
    ],
)
def test_a_rule_selects_cells_however_they_are_typed(rule, matching, others):
    assert selected(rule, *others, *matching) == matching


@pytest.mark.parametrize(
    ("rule", "cell"),
    [({"min": 1}, "6,80"), ({"min": 1}, "nan"), (THREE_DAYS, "07/01/2027"), (THREE_DAYS, "2027-02-30")],
)
def test_a_cell_that_cannot_be_compared_is_named(rule, cell):
    assert "In orders, the Value of R0 is not a" in selected(rule, cell).reason


def test_a_misspelt_column_or_comparison_selects_nobody():
    assert selected({"none_of": ["left"]}, "left", column="valeu").code == "segment_invalid"
    for rule in ({"minimum": 1}, {}):
        with pytest.raises(ValidationError):
            selected(rule)


@pytest.mark.parametrize("cell", ["", "a@example.org, b@example.org", "a@example.org\r\nBcc: b", "nobody"])
def test_only_one_bare_address_is_a_recipient(cell):
    source = Source(csv="c.csv", key="id")
    assert recipient_of({"email": cell}, source).address == ""
    assert recipient_of({"email": " A@Example.org", "language": "JA-jp"}, source)[:2] == (
        "a@example.org",
        "ja",
    )
