import sqlite3
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from henshin_approval.conversations.reminders import reminder_time
from henshin_approval.slack.cards import Card
from henshin_approval.slack.daily_list import opening_today
from henshin_approval.slack.forms import Topic, form
from henshin_approval.verdicts import track_record
from henshin_approval.verdicts.policy import rule_for
from henshin_contracts import (
    Attachment,
    Case,
    Choice,
    Command,
    Decided,
    Deliberation,
    Draft,
    Escalation,
    Mail,
    Manifest,
    NoReply,
    Playbook,
    Prepared,
    Received,
    Refusal,
    Reviewed,
    Scope,
    Window,
)
from henshin_contracts.message import digest
from henshin_runtime.telemetry.tracing import event_envelope
from tests.support.standins.slack import buttons
from tests.support.standins.slack_rules import Rejected, check_message, check_view, live, shown

NOW = datetime.now(UTC)
WINDOW = Window(not_before=NOW, not_after=NOW + timedelta(days=1))


def playbook(ask="earned", language="en", **more):
    return Playbook.model_validate(
        {
            "mailbox": {"address": "support@example.com", "timezone": "Asia/Tokyo"},
            "approvers": {"mika": {"slack": "U1", "language": language}},
            "actions": {"hours": {"description": "x", "ask": ask}, "write_reply": {"description": "x"}},
            **more,
        }
    )


def command(text="Hello", **changes):
    fields = dict.fromkeys(("sender", "to", "subject", "text", "html", "message_id", "idempotency_key"), text)
    fields |= {"action": "hours", "template": "hours/v1.en", "language": "en", "trace_id": "", "cc": (text,)}
    return Command(**fields | changes, automatic=True, window=WINDOW)


def proposal(case="c", outcome=None, **changes):
    fields = {"round": 1, "digest": "f" * 64, "author": "local", "outcome": outcome or command()}
    return Prepared(**event_envelope(case), **fields | changes)


def test_the_bound_is_wilsons():
    assert track_record.lower_bound(81, 263) == pytest.approx(0.2553, abs=1e-4)
    assert track_record.lower_bound(0, 0) == track_record.lower_bound(0, 20) == 0
    assert [track_record.approvals_to_go(0, changed, 0.95) for changed in (0, 1, 2)] == [73, 109, 140]


@given(st.integers(0, 500), st.integers(0, 50), st.floats(0.01, 0.9999))
def test_approvals_to_go_are_the_fewest_that_suffice(unchanged, changed, threshold):
    more = track_record.approvals_to_go(unchanged, unchanged + changed, threshold)
    assert track_record.lower_bound(unchanged + more, unchanged + changed + more) >= threshold
    assert (
        not more or track_record.lower_bound(unchanged + more - 1, unchanged + changed + more - 1) < threshold
    )


def test_the_sample_is_the_stated_share():
    assert 900 < sum(track_record.sampled(digest(str(n)), 0.1) for n in range(10_000)) < 1100
    assert track_record.sampled("f" * 64, 1)


@pytest.mark.parametrize("ask", ["earned", "never"])
def test_flagged_mail_free_text_and_later_rounds_always_go_to_a_person(ask):
    assert rule_for(proposal(), playbook(ask), NOW) == ask
    for prepared in (
        proposal(flags=("garbled",)),
        proposal(round=2),
        proposal(expires_at=NOW),
        proposal(outcome=command(action="write_reply")),
        proposal(outcome=command(action="by_hand")),
        proposal(outcome=NoReply(reason="Thanks")),
        proposal(outcome=Manifest(action="hours", count=2, samples=(), file="", window=WINDOW)),
    ):
        assert rule_for(prepared, playbook(ask), NOW) is None


def test_only_peoples_verdicts_count_and_each_version_and_decider_stands_alone():
    db, record = sqlite3.connect(":memory:"), track_record.TrackRecord()
    db.executescript(record.schema)
    history = [
        ("approved", "slack:mika", {}),
        ("approved", "console:mika", {}),
        ("edited", "cli:mika", {}),
        ("approved", "policy:earned", {}),
        ("expired", "system", {}),
        ("approved", "cli:mika", {"flags": ("garbled",)}),
        ("approved", "cli:mika", {"author": "google:gemini"}),
        ("denied", "cli:mika", {"outcome": command(template="hours/v2.en")}),
    ]
    for number, (verdict, by, changes) in enumerate(history):
        prepared = proposal(str(number), **changes)
        reviewed = Reviewed(**event_envelope(prepared.case), round=1, verdict=verdict, by=by, digest="")
        for _ in range(2):
            record.update(db, Case(prepared.case, (prepared, reviewed)))
    found = track_record.standings(SimpleNamespace(db=db), playbook())
    assert [(one.decider, one.unchanged, one.verdicts) for one in found] == [
        ("google:gemini", 1, 1),
        ("local", 2, 3),
    ]


@pytest.mark.parametrize("language", ["en", "ja"])
@pytest.mark.parametrize(
    "text", ["", " \n", "<!channel> <https://example.net|x> " * 2000, "😀" * 2999], ids=len
)
@pytest.mark.parametrize("kind", ["command", "manifest", "escalation", "refusal", "no_reply"])
def test_any_text_makes_a_card_and_forms_that_slack_accepts_and_that_stay_inert(kind, text, language):
    outcome = {
        "command": command(text),
        "manifest": Manifest(action="hours", count=9, samples=(command(text),) * 5, file="", window=WINDOW),
        "escalation": Escalation(code="escalated", reason=text),
        "refusal": Refusal(code="not_found", reason=text),
        "no_reply": NoReply(reason=text),
    }[kind]
    files = (Attachment(name=text),)
    mail = Mail(from_address=text, from_name=text, subject=text, text=text, others=(text,), attachments=files)
    draft = Draft(body=text, citations=(text,), ungrounded=(text,))
    decided = Decided(
        **event_envelope("c"),
        **dict.fromkeys(("playbook", "idempotency_key", "trace"), ""),
        round=1,
        choice=Choice(action="hours", reason=text, draft=draft),
        deliberation=Deliberation(decider="local"),
        scope=Scope(kind="sender"),
        window=WINDOW,
    )
    prepared = proposal(outcome=outcome, reason=text, flags=(text, "garbled"), expires_at=NOW)
    events = (Received(**event_envelope("c"), trigger=mail, unanswered=(text,)), decided, prepared)
    verdict = Reviewed(
        **event_envelope("c"), round=1, verdict="denied", by=f"cli:{text}", digest="", note=text
    )
    for case in (Case("c", events), Case("c", (*events, verdict))):
        message = Card(case, prepared, "mika", playbook(language=language), "http://console").post()._asdict()
        check_message(message)
        assert "<!channel" not in live(message)
        assert "<https://example.net" not in live(message)
        assert bool(buttons(message)) == (case.open_round is not None)
        assert ("お客様のメール" in shown(message)) == (language == "ja")
    for name in ("edit", "pick", "revise", "deny"):
        for typed in (None, text[:3000]):
            check_view(
                form(name, Topic(case, prepared, playbook(), (text,)), language, "http://console", typed)
            )


def test_a_proposal_not_to_reply_can_be_confirmed_or_answered():
    prepared = proposal(outcome=NoReply(reason="Only thanks."))
    case = Case(
        "c",
        (Received(**event_envelope("c"), trigger=Mail(text="Thanks!", reply_to="a@example.org")), prepared),
    )
    message = Card(case, prepared, "", playbook(), "http://console").post()._asdict()
    assert [one["text"]["text"] for one in buttons(message)][:2] == ["Close without a reply", "Answer"]
    assert "Only thanks." in shown(message)


@pytest.mark.parametrize("sections", [[""], ["x" * 3001], ["x"] * 51, ["x" * 3000] * 5])
def test_the_stand_in_rejects_what_slack_rejects(sections):
    with pytest.raises(Rejected):
        check_message(
            {"blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": s}} for s in sections]}
        )


def test_reminders_fall_in_business_hours():
    def tokyo(day, hour):
        return datetime(2026, 6, day, hour, tzinfo=ZoneInfo("Asia/Tokyo"))

    office, always = playbook(hours={}), playbook()
    friday, saturday, monday = 5, 6, 8
    assert reminder_time(tokyo(friday, 11), tokyo(monday, 10), office) == tokyo(friday, 17)
    assert reminder_time(tokyo(saturday, 0), tokyo(saturday, 8), office) == tokyo(saturday, 6)
    assert reminder_time(tokyo(friday, 0), tokyo(friday, 16), always) == tokyo(friday, 12)
    assert (
        opening_today(office, tokyo(friday, 15))
        == opening_today(always, tokyo(friday, 23))
        == tokyo(friday, 9)
    )
    for closed in (tokyo(friday, 8), tokyo(friday, 18), tokyo(saturday, 12)):
        assert opening_today(office, closed) is None
