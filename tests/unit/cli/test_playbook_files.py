"""Knowledge, examples and calendars, as people save them."""

import csv
import shutil

import pytest

from henshin_cli.playbook.checks import Checks
from henshin_cli.playbook.folder import read_playbook
from henshin_cli.sample import SAMPLE
from henshin_executor.prepare.rendering import render
from henshin_runtime.errors import Misconfigured
from henshin_runtime.playbook.examples import examples_in
from tests.support.documents import docx, pdf, xlsx

PAGES = {"a.txt": b"Gift wrap", "b.MD": b"Gift wrap", "c.markdown": b"Gift wrap"}
PAGES |= {"d.docx": docx("Gift wrap"), "e.pdf": pdf("Gift wrap")}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLE / "playbook", tmp_path / "playbook")


def test_knowledge_of_each_kind_is_read_and_check_names_what_it_cannot_use(folder):
    for name, content in {**PAGES, "f.png": b"", "~$d.docx": b""}.items():
        (folder / "knowledge" / name).write_bytes(content)
    (folder / "data/calendar.ics").write_text("Dinner on Friday")
    snapshot = read_playbook(folder)
    assert [snapshot.files[f"knowledge/{name}"] for name in PAGES] == ["Gift wrap"] * 5
    picture, calendar = Checks(folder, snapshot).advice()
    assert "f.png: it is left out" in picture
    assert "does not start with BEGIN:VCALENDAR" in calendar


def test_an_older_playbook_reads_no_more_than_before_and_is_told_how(folder):
    settings = folder / "playbook.toml"
    settings.write_text(settings.read_text().replace("documents = true", ""))
    before = read_playbook(folder)
    (folder / "knowledge/a.txt").write_text("Internal prices")
    assert read_playbook(folder) == before
    (warning,) = Checks(folder, before).advice()
    assert "a.txt: it is left out. To read it, put documents = true" in warning


def test_a_locked_page_stops_the_publish(folder):
    (folder / "knowledge/terms.pdf").write_bytes(pdf("Terms", password=True))
    with pytest.raises(Misconfigured, match=r"terms\.pdf: cannot be read: it has a password"):
        read_playbook(folder)


def test_examples_can_be_a_workbook(folder):
    written = read_playbook(folder).files["examples.csv"]
    (folder / "examples.xlsx").write_bytes(xlsx(csv.reader(written.splitlines())))
    (folder / "examples.csv").unlink()
    assert examples_in(read_playbook(folder).files["examples.csv"], "") == examples_in(written, "")


@pytest.mark.parametrize(
    ("status", "words"), [("Shipped", "been shipped"), ("Payment failed", "for payment")]
)
def test_the_sample_takes_a_status_however_it_is_written(folder, status, words):
    order = {"order_id": "A-1", "item": "Pot", "status": status, "delivery_date": ""}
    values = {"order": order, "mailbox": {"name": "Shop"}}
    assert words in render(read_playbook(folder), "send_order_status/v1.en", values)[1]
