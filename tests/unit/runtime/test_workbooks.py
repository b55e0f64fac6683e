from datetime import date, time

import pytest

from henshin_contracts.playbook import Hours, Source
from henshin_runtime.errors import Misconfigured
from henshin_runtime.sources import read_source
from tests.support.documents import xlsx


def rows(folder, name, content, **keys):
    (folder / name).write_bytes(content)
    return read_source(folder, Source(csv=name, key="order_id", **keys)).rows


def test_a_workbook_is_read_like_a_csv_file(tmp_path):
    orders = [
        ["Orders, April"],
        [],
        [None, "Order ID", "Email", "Due"],
        [None, 1002, "a@b.jp", date(2026, 4, 1)],
    ]
    found = rows(tmp_path, "Orders.XLSX", xlsx([["Read me first"]], orders))
    assert found == {4: {"order_id": "1002", "email": "a@b.jp", "due": "2026-04-01"}}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", b"order_id,email\n", "this workbook is damaged"),
        ("a.xlsx", xlsx([["order_id", "mail"]]), "no column called email"),
        ("a.csv", "order_id\temail\n".encode("utf-16"), 'this is UTF-16 text.*encoding = "utf-16"'),
    ],
    ids=["damaged", "column", "utf-16"],
)
def test_a_fault_names_its_cause(tmp_path, name, content, cause):
    with pytest.raises(Misconfigured, match=cause):
        rows(tmp_path, name, content)


def test_the_advice_for_utf_16_works(tmp_path):
    found = rows(tmp_path, "a.csv", "order_id\temail\r\n急須\ta@b.jp\r\n".encode("utf-16"), encoding="utf-16")
    assert found == {2: {"order_id": "急須", "email": "a@b.jp"}}


@pytest.mark.parametrize("written", ["9:00", "09:00", "９：００", "9:00:00", time(9)])
def test_an_hour_needs_no_leading_zero(written):
    assert Hours(opens=written).opens == time(9)
