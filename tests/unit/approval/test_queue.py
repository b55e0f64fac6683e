import sqlite3
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from henshin_approval.cases import listing
from henshin_approval.cases.index import CaseList
from henshin_approval.cases.listing import Listing, Viewer
from henshin_approval.cases.queue import Queue
from henshin_approval.conversations.projection import ConversationList
from henshin_contracts import Assigned, Attachment, Case, Noted, Snoozed, Tagged
from tests.support.console import past_case

NOW = datetime(2026, 3, 2, 14, 30, tzinfo=UTC)
VIEWER = Viewer("demo", NOW.timestamp(), (NOW - timedelta(hours=2)).timestamp())


def view_of(cases):
    db = sqlite3.connect(":memory:")
    db.row_factory = sqlite3.Row
    for projection in (CaseList(), ConversationList(), Queue()):
        db.executescript(projection.schema)
        for case in cases:
            projection.update(db, case)
    return db


def with_event(case, kind, **fields):
    envelope = {"case": case.id, "at": NOW, "traceparent": case.traceparent}
    return Case(case.id, (*case.events, kind(**envelope, by="console:demo", **fields)))


def listed(db, **wanted):
    return [row.case.id for row in listing.rows(db, Listing.read(wanted), VIEWER)]


@pytest.mark.parametrize("few_matches", [10, 2000])
@pytest.mark.parametrize(
    ("wanted", "newest_first"),
    [({}, False), ({"sort": "newest"}, True), ({"tab": "all"}, True), ({"q": "返品"}, True)],
)
def test_paging_shows_each_conversation_once(wanted, newest_first, few_matches, monkeypatch):
    monkeypatch.setattr(listing, "_FEW_MATCHES", few_matches)
    names = [f"c{n:03}" for n in range(120)]
    times = (NOW + timedelta(microseconds=n // 3) for n in range(120))
    db = view_of([past_case(name, at, text="返品したい") for name, at in zip(names, times, strict=True)])
    seen, page = [], Listing.read(wanted)
    while rows := listing.rows(db, page, VIEWER)[: listing.PAGE]:
        seen, page = seen + [row.case.id for row in rows], replace(page, after=rows[-1].cursor)
    assert seen == sorted(names, reverse=newest_first)


def test_tabs_filters_and_counts_agree():
    def aged(name, hours, *ending, **more):
        return past_case(name, NOW - timedelta(hours=hours), *ending, **more)

    db = view_of(
        [
            with_event(aged("old", 5), Assigned, turn=1, owner="demo"),
            with_event(aged("vip", 1), Tagged, key="k", added=("vip",), priority="urgent"),
            with_event(aged("later", 9), Snoozed, key="k", until=NOW + timedelta(days=1)),
            with_event(aged("done", 3, "approved", wait=5), Noted, key="k", text="Hi", mentions=("demo",)),
        ]
    )
    tabs = {"open": ["vip", "old"], "mine": ["old"], "overdue": ["old"], "snoozed": ["later"]}
    tabs |= {"mentions": ["done"], "no_reply": [], "moving": []}
    assert {tab: listed(db, tab=tab) for tab in tabs} == tabs
    assert listing.counts(db, Listing(), VIEWER) == {tab: len(cases) for tab, cases in tabs.items()}
    assert listed(db, sort="oldest") == ["old", "vip"]
    assert listed(db, tag="vip") == listed(db, owner="-") == ["vip"]
    assert listed(db, mailbox="sales") == []
    assert listed(db, tab="nonsense", sort="nonsense", after="500") == ["vip", "old"]


@pytest.mark.parametrize("words", ["boss@example.org", "parent@example.net", "見積書", '"call back"'])
def test_search_reaches_cc_the_recipient_our_files_and_notes(words):
    received, decided, prepared = past_case("one", NOW).events
    changes = {"to": "parent@example.net", "cc": ("boss@example.org",)}
    command = prepared.outcome.model_copy(update=changes | {"attachments": (Attachment(name="見積書.pdf"),)})
    case = Case("one", (received, decided, prepared.model_copy(update={"outcome": command})))
    db = view_of([with_event(case, Noted, key="k", text="Please call\nback"), past_case("two", NOW)])
    assert listed(db, q=words) == ["one"]


def test_one_senders_flood_takes_one_row_and_all_of_it_is_one_click_away():
    flood = [past_case(f"robot+{n:03}", NOW - timedelta(minutes=300 - n)) for n in range(250)]
    db = view_of([*flood, *(past_case(f"kim+{n}", NOW + timedelta(minutes=n)) for n in range(5))])
    first, *others = listing.rows(db, Listing(), VIEWER)
    assert (first.case.id, first.flood) == ("robot+000", ("robot@example.org", 249))
    assert [(row.case.id, row.flood) for row in others] == [(f"kim+{n}", None) for n in range(5)]
    assert listed(db, after=first.cursor) == [f"kim+{n}" for n in range(5)]
    assert listed(db, sort="newest")[-1] == "robot+249"
    unfolded = listing.rows(db, Listing(sender="robot@example.org"), VIEWER, limit=1000)
    assert [row.case.id for row in unfolded] == [case.id for case in flood]
    assert listing.counts(db, Listing(), VIEWER)["open"] == 255
