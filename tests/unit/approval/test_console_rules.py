import sqlite3
from datetime import UTC, date, datetime, timedelta

import pytest

from henshin_approval.cases.index import CaseList
from henshin_approval.console.downloads import file_name
from henshin_approval.console.formatter import Formatter
from henshin_approval.console.sessions import Ticket, TokenSigner
from henshin_contracts import Case, Erased, Usage
from henshin_runtime.i18n import browser_language
from henshin_runtime.telemetry.tracing import event_envelope
from henshin_runtime.views.statistics import ActionFigures, Statistics, report
from tests.support.console import past_case

NOW = datetime(2026, 3, 2, 14, 30, tzinfo=UTC)


def view_of(cases):
    db = sqlite3.connect(":memory:")
    db.row_factory = sqlite3.Row
    for projection in (CaseList(), Statistics()):
        db.executescript(projection.schema)
        for case in cases:
            projection.update(db, case)
    return db


@pytest.mark.parametrize(
    ("header", "language"),
    [("", "en"), ("fr", "en"), ("JA-jp", "ja"), ("en-US,ja;q=0.9", "en"), ("de,en;q=0.2, ja; q=0.8", "ja")],
)
def test_the_browser_s_best_liked_language_wins(header, language):
    assert browser_language(header) == language


def test_a_seal_holds_only_for_its_key_purpose_name_and_time():
    signer, ticket = TokenSigner(b"key"), Ticket("aiko", "n1")
    link = signer.seal("link", ticket, NOW + timedelta(minutes=1))
    assert TokenSigner(b"key").unseal("link", link, NOW) == ticket
    assert signer.unseal("link", link, NOW + timedelta(minutes=1)) is None
    assert signer.unseal("session", link, NOW) is None
    assert TokenSigner(b"other").unseal("link", link, NOW) is None
    for damaged in (link.replace("aiko", "demo"), link[:-1], f"{link}。", ""):
        assert signer.unseal("link", damaged, NOW) is None


def test_a_file_name_loses_its_folder_and_invisible_characters():
    assert file_name("C:\\docs\\a\u202eb\r\n.txt") == "a_b__.txt"
    assert file_name("folder/") == "attachment"


def test_statistics_count_verdicts_waits_and_cost_on_the_mailbox_s_days():
    priced, unpriced = Usage(requests=1, input_tokens=90, cost_usd=0.25), Usage(requests=1, output_tokens=10)
    after_midnight_in_tokyo = NOW + timedelta(hours=1)
    cases = [
        past_case("a", NOW, "approved", wait=60, usage=priced),
        past_case("b", NOW, "approved", wait=600, usage=priced),
        past_case("c", NOW, "approved", by="policy:earned", wait=2),
        past_case("d", NOW, "edited", usage=unpriced),
        past_case("e", after_midnight_in_tokyo, "denied"),
        past_case("f", NOW, "expired", by="system"),
        past_case("old", NOW - timedelta(days=1), "denied"),
        past_case("gone", NOW, "approved", wait=9000, usage=priced),
    ]
    db = view_of([*cases, *cases, Case("gone", (Erased(**event_envelope("gone")),))])
    found = report(db, date(2026, 3, 2), date(2026, 3, 3), "Asia/Tokyo")

    assert [day.cases for day in found.days.values()] == [5, 1]
    assert found.actions == (
        ActionFigures(action="send_opening_hours", unchanged=2, edited=1, denied=1, by_policy=1),
    )
    total = found.total
    assert (total.replied, total.median_reply_seconds, total.p90_reply_seconds) == (3, 60, 600)
    assert (total.tokens, total.cost_usd, total.unpriced) == (190, 0.5, 1)


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [
        (0.2, "1 s"),
        (59.5, "1 min"),
        (61, "2 min"),
        (171 * 60, "2 h 51 min"),
        (601 * 60, "11 h"),
        (73 * 3600, "4 days"),
    ],
)
def test_a_duration_after_within_is_rounded_up(seconds, shown):
    assert Formatter("en").at_most(seconds) == shown
