import sqlite3
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from henshin_approval.conversations.actions import mentions_in
from henshin_approval.conversations.projection import ConversationList
from henshin_approval.conversations.rows import find_conversation, mentioned_in
from henshin_approval.conversations.times import after_business_days, read_time
from henshin_contracts import (
    Assigned,
    Case,
    Erased,
    Escalation,
    FollowUp,
    Mail,
    Merged,
    Noted,
    Notified,
    Observed,
    Playbook,
    Prepared,
    Received,
    Replied,
    Reviewed,
    Snoozed,
    Tagged,
)
from henshin_contracts.events import RuleMatch
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.reply_target import overdue_before, reply_due
from henshin_runtime.views.statistics import Statistics, by_person

TOKYO = ZoneInfo("Asia/Tokyo")
FRIDAY = datetime(2027, 1, 8, 17, tzinfo=TOKYO)
# The Monday after that Friday is a public holiday.
OFFICE = Playbook.model_validate(
    {
        "mailbox": {"address": "support@example.com", "timezone": "Asia/Tokyo"},
        "hours": {"holidays": "JP"},
        "limits": {"reply_hours": 4},
        "approvers": {"aiko": {}, "ben": {}},
    }
)


class Journal:
    """Folds each event at once. They come an hour apart."""

    def __init__(self):
        self.db, self.events, self.now = sqlite3.connect(":memory:"), {}, FRIDAY
        self.db.row_factory = sqlite3.Row
        self.db.executescript(ConversationList.schema + Statistics.schema)

    def add(self, kind, case, **fields):
        self.now += timedelta(hours=1)
        event = kind(case=case, at=self.now, traceparent=f"00-{'a' * 32}-{'b' * 16}-01", **fields)
        self.events[case] = (event,) if kind is Erased else (*self.events.get(case, ()), event)
        for projection in (ConversationList(), Statistics()):
            projection.update(self.db, Case(case, self.events[case]))
        return event

    def mail(self, case, thread="t", **fields):
        event = self.add(Received, case, trigger=Mail(reply_to="kim@example.org"), thread=thread, **fields)
        if event.supersedes:
            self.add(Observed, event.supersedes, effect="superseded")
        self.add(Prepared, case, round=1, outcome=Escalation(code="x", reason="Look."), digest="d")
        return event

    def close(self, case):
        self.add(Reviewed, case, round=1, verdict="taken_over", digest="d", by="cli:ann")

    def of(self, case):
        return find_conversation(self.db, case)


def test_waiting_time_runs_from_the_oldest_unanswered_mail():
    journal = Journal()
    first = journal.mail("a")
    journal.mail("b", supersedes="a")
    assert (journal.of("a").case, journal.of("a").waiting_since) == ("b", first.at)
    journal.close("b")
    assert (journal.of("a").waiting, journal.of("a").waiting_since) == (False, None)
    assert journal.mail("c").at == journal.of("a").waiting_since


def test_an_older_case_that_still_waits_is_not_hidden_by_a_newer_one_that_ended():
    journal = Journal()
    journal.mail("a")
    journal.mail("b")
    journal.close("b")
    assert (journal.of("b").case, journal.of("b").waiting) == ("a", True)


def test_a_rule_does_not_overrule_a_person():
    journal, vip = Journal(), RuleMatch(owner="aiko", tags=("vip",), priority="urgent")
    journal.mail("a", rules=vip)
    assert (journal.of("a").owner, journal.of("a").priority) == ("aiko", "urgent")
    journal.add(Assigned, "a", turn=1, owner="ben", by="cli:ann")
    journal.add(Tagged, "a", key="k", by="cli:ann", added=("gift",), priority="low")
    journal.mail("b", supersedes="a", rules=vip)
    found = journal.of("b")
    assert (found.owner, found.priority, found.tags) == ("ben", "low", ("vip", "gift"))


def test_the_customers_mail_ends_a_snooze_and_an_automatic_reply_does_not():
    journal = Journal()
    journal.mail("a")
    snooze = journal.add(Snoozed, "a", key="k", by="cli:ann", until=FRIDAY + timedelta(days=9))
    journal.add(Received, "away", trigger=Mail(kind="auto_reply"), thread="t")
    assert (journal.of("away").case, journal.of("a").snooze) == ("a", snooze)
    journal.mail("b", supersedes="a")
    assert journal.of("a").snooze is None


@pytest.mark.parametrize("if_unanswered", [False, True])
def test_dealing_with_a_conversation_ends_its_snooze_but_not_its_wait_for_an_answer(if_unanswered):
    journal = Journal()
    journal.mail("a")
    journal.add(
        Snoozed, "a", key="k", by="cli:ann", until=FRIDAY + timedelta(days=9), if_unanswered=if_unanswered
    )
    journal.close("a")
    assert bool(journal.of("a").snooze) == if_unanswered


def test_a_released_follow_up_lies_in_its_parents_conversation():
    journal = Journal()
    journal.mail("a")
    journal.mail("f", thread="", follow_up=FollowUp(parent="a", by="cli:ann"))
    assert (journal.of("f").id, journal.of("f").mails) == ("t", 1)


def test_merges_chain_take_later_mail_and_survive_crossing():
    journal = Journal()
    for case in "abc":
        journal.mail(case, thread=case.upper())
    for source, target in ("ab", "bc", "ca"):
        journal.add(Merged, source, key="k", by="cli:ann", conversation=source.upper(), into=target.upper())
    journal.mail("d", thread="A")
    assert {journal.of(case).id for case in "abcd"} == {"C"}
    assert journal.db.execute("SELECT count(*) FROM conversations").fetchone()[0] == 1


def test_a_mention_waits_until_it_is_read_and_erasure_leaves_no_row():
    journal = Journal()
    journal.mail("a", rules=RuleMatch(tags=("vip",)))
    journal.add(Noted, "a", key="k", by="cli:ann", text="@aiko @ben", mentions=("aiko", "ben"))
    journal.add(Notified, "a", what="read-k", where="aiko")
    assert [len(mentioned_in(journal.db, name)) for name in ("aiko", "ben")] == [0, 1]
    journal.add(Erased, "a")
    assert [line for line in journal.db.iterdump() if line.startswith("INSERT")] == []


def test_answers_count_by_person_from_the_first_mail_and_in_business_hours():
    journal = Journal()

    def answer(case, name, at):
        journal.add(Replied, case, key="k", by=f"mail:{name}", sent_at=at)
        journal.add(Observed, case, effect="answered")

    journal.mail("a", arrived_at=FRIDAY)
    journal.mail("b", supersedes="a", arrived_at=FRIDAY + timedelta(days=4, hours=-5))
    answer("b", "late@example.com", FRIDAY + timedelta(days=4, hours=-4))
    journal.mail("c", thread="u", arrived_at=FRIDAY)
    answer("c", "prompt@example.com", FRIDAY + timedelta(days=4, hours=-6))
    people = by_person(journal.db, OFFICE, FRIDAY, FRIDAY + timedelta(days=9))
    assert {one.person: (one.answered, one.within_target) for one in people} == {
        "late@example.com": (1, 0),
        "prompt@example.com": (1, 1),
    }


@pytest.mark.parametrize("hours", [0, 0.5, 1, 30, 88, 91, 96])
def test_the_overdue_bound_agrees_with_each_due_time(hours):
    now = FRIDAY + timedelta(hours=hours)
    bound = overdue_before(OFFICE, now)
    for since in (now - timedelta(minutes=37 * n) for n in range(300)):
        assert (since.timestamp() <= bound) == (reply_due(OFFICE, since) <= now)


def test_business_days_skip_weekends_and_holidays():
    assert after_business_days(OFFICE, FRIDAY, 3) == FRIDAY.replace(day=14)
    assert after_business_days(OFFICE, FRIDAY.replace(day=9, hour=3), 1) == FRIDAY.replace(day=12, hour=9)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2027-01-15", "2027-01-15T09:00+09:00"),
        ("2027/1/15 9:30", "2027-01-15T09:30+09:00"),
        ("２０２７年１月１５日", "2027-01-15T09:00+09:00"),
        ("2027-01-15T14:00:00.5Z", "2027-01-15T14:00:00.5+00:00"),
        ("2027-01-15T14:00-05:00", "2027-01-15T14:00-05:00"),
        ("Tomorrow", "2027-01-09T09:00+09:00"),
        ("3h", "2027-01-08T20:00+09:00"),
        ("in 2 days", "2027-01-10T17:00+09:00"),
    ],
)
def test_times_are_read_as_people_type_them(typed, meant):
    assert read_time(typed, OFFICE, FRIDAY.astimezone(UTC)) == datetime.fromisoformat(meant)


@pytest.mark.parametrize("typed", ["", "soon", "01/02/2027", "2027-02-30", "2027-01-15 25:00"])
def test_an_unclear_time_is_refused_with_examples(typed):
    with pytest.raises(Refused, match="2027-01-15"):
        read_time(typed, OFFICE, FRIDAY)


def test_mentions_name_approvers_and_not_addresses():
    assert mentions_in("＠Aikoさん、確認を。cc @ben. Ask @nobody", OFFICE) == ("aiko", "ben")
    assert mentions_in("kim@ben.example, @aiko.example", OFFICE) == ()
