from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from henshin_contracts import Choice, Deliberation, Mail, Manifest, Received, Scope, Signal, Snapshot, Window
from henshin_decision_agent.decide.stamping import decided_event
from henshin_executor.prepare.checks import check_decision, check_fields, check_window
from henshin_executor.prepare.commands import typed
from henshin_executor.send.caps import LEAD, turns
from henshin_executor.send.holds import by_the_clock
from henshin_runtime.telemetry.tracing import event_envelope

SNAPSHOT = Snapshot(
    files={
        "playbook.toml": r"""
        mailbox.address = "support@example.com"
        [actions.reply]
        description = "Reply."
        arguments.order = { pattern = 'A-\d' }
        arguments.count = { type = "integer", required = false }
        [actions.notice]
        description = "Notice."
        scopes = ["customers"]
        [actions.invite]
        description = "Invite."
        arguments = { when = {}, venue = {} }
        [meetings.lunch]
        action = "invite"
        calendar = "team.ics"
        venues.csv = "venues.csv"
        [triggers.paid]
        actions = ["notice"]
        customer = "id"
        fields.id = {}
        """
    }
)
PLAYBOOK = SNAPSHOT.playbook
MAIL, PAID = Mail(reply_to="a@example.org"), Signal(name="paid", event_id="1")
NOW = datetime(2027, 1, 4, tzinfo=UTC)
moments = st.datetimes(datetime(2020, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001


def code(action, trigger, **changes):
    now = event_envelope("c1")
    received = Received(**now, trigger=trigger)
    decided = decided_event(
        Choice(action=action, reason=""), Deliberation(decider="rule"), received, 1, SNAPSHOT, now
    )
    refusal = check_decision(decided.model_copy(update=changes), received, PLAYBOOK, now["at"])
    return refusal and refusal.code


@pytest.mark.parametrize(
    ("action", "trigger", "changes", "expected"),
    [
        ("reply", MAIL, {}, None),
        ("notice", PAID, {}, None),
        ("invite", MAIL, {}, "action_not_permitted"),
        ("refund", MAIL, {}, "action_not_permitted"),
        ("reply", PAID, {}, "action_not_permitted"),
        ("notice", Signal(name="removed", event_id="1"), {}, "action_not_permitted"),
        ("notice", MAIL, {}, "scope_not_permitted"),
        ("notice", MAIL, {"scope": Scope(kind="customers", customer_ids=("1",))}, "scope_not_permitted"),
        ("notice", PAID, {"scope": Scope(kind="segment", segment="all")}, "scope_not_permitted"),
        ("reply", MAIL.model_copy(update={"kind": "bounce"}), {}, "automatic_mail"),
        ("reply", Mail(), {}, "empty_scope"),
        ("reply", MAIL, {"trace": ""}, "trace_id_mismatch"),
        ("reply", MAIL, {"round": 2}, "idempotency_key_mismatch"),
    ],
)
def test_a_decision_passes_or_is_refused_by_name(action, trigger, changes, expected):
    assert code(action, trigger, **changes) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"order": "A-1"}, None),
        ({"order": "A-1", "count": 2}, None),
        ({"count": 2}, "missing_field"),
        ({"order": "A-1\n"}, "invalid_field"),
        ({"order": "A-1", "count": True}, "invalid_field"),
        ({"order": "A-1", "to": "b@example.org"}, "invalid_field"),
    ],
)
def test_arguments_must_be_the_declared_ones(arguments, expected):
    refusal = check_fields(Choice(action="reply", arguments=arguments, reason=""), PLAYBOOK.actions["reply"])
    assert (refusal and refusal.code) == expected


def test_typed_text_becomes_the_arguments_type_where_it_parses():
    action = PLAYBOOK.actions["reply"]
    assert typed(action, {"order": "12", "count": " 3"}) == {"order": "12", "count": 3}
    assert typed(action, {"count": "many"}) == {"count": "many"}


@given(moments, moments, moments)
def test_a_window_that_has_closed_never_opens_again(end, one, other):
    window = Window(not_before=end - timedelta(days=1), not_after=end)
    earlier, later = sorted((one, other))
    assert check_window(window, end)
    assert not check_window(window, end - timedelta(microseconds=1))
    assert check_window(window, later) or not check_window(window, earlier)


@given(st.integers(1, 100_000), st.lists(st.tuples(st.floats(0, 5), st.integers(1, 20)), max_size=40))
def test_no_stretch_of_time_gets_more_turns_than_the_rate(per_hour, asks):
    now, last, log = NOW, None, []
    for seconds, wanted in asks:
        now += timedelta(seconds=seconds)
        count, at = turns(last, now, per_hour, wanted)
        assert count <= wanted
        assert count or at > now
        last = at if count else last
        log.append((now, count))
    for start, (since, _) in enumerate(log):
        allowed = (now - since + LEAD) / timedelta(hours=1) * per_hour
        assert sum(count for _, count in log[start:]) <= allowed + 1.01


def test_a_send_waits_for_the_start_of_its_window_and_is_withheld_from_its_end():
    start, end, tick = NOW, NOW + timedelta(days=1), timedelta(seconds=1)
    window = Window(not_before=start, not_after=end)
    manifest = Manifest(action="notice", count=1, samples=(), file="f", window=window)
    early = by_the_clock(manifest, PLAYBOOK, start - tick)
    assert (early.result, early.code, early.retry_at) == ("deferred", "too_early", start)
    assert by_the_clock(manifest, PLAYBOOK, start) is by_the_clock(manifest, PLAYBOOK, end - tick) is None
    assert by_the_clock(manifest, PLAYBOOK, end)[:2] == ("withheld", "window_closed")


def test_idle_time_earns_no_burst():
    assert turns(NOW - timedelta(days=1), NOW, 3600, 20) == (2, NOW + LEAD)
