from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from deploy import schemas
from henshin_contracts import (
    Case,
    Claimed,
    Escalation,
    Mail,
    NoReply,
    Observed,
    Parked,
    Prepared,
    Received,
    Resolved,
    Retried,
    Reviewed,
    Settled,
    Unreadable,
    decode,
    outcome_digest,
)
from henshin_contracts.identity import case_of_message_id, idempotency_key, message_id
from henshin_contracts.message import canonical, digest
from tests.support.harness import ROOT

STAMP = {"case": "c1", "at": datetime(2027, 1, 4, tzinfo=UTC), "traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
RECEIVED = Received(**STAMP, trigger=Mail(text="hello"))
NO_REPLY = Prepared(**STAMP, round=1, outcome=NoReply(reason="Only thanks."), digest="d")
ESCALATED = Prepared(**STAMP, round=2, outcome=Escalation(code="x", reason="Look."), digest="e")
CLAIMED = Claimed(**STAMP, round=1, attempt=1, nonce="n", deadline=STAMP["at"])
PARKED = Parked(**STAMP, consumer="executor-decided", sequence=2, subject="s", reason="Broken.")


def verdict(name, **fields):
    return Reviewed(**STAMP, **{"round": 1, "verdict": name, "digest": "d", "by": "cli:ann", **fields})


def settled(result, **fields):
    return Settled(**STAMP, round=1, attempt=1, result=result, reason="Because.", **fields)


def resolved(resolution):
    return Resolved(**STAMP, round=1, attempt=1, resolution=resolution, by="cli:ann")


def retried(**fields):
    return Retried(**STAMP, consumer="executor-decided", sequence=2, by="cli:ann", **fields)


LATE = Observed(**STAMP, effect="late_result", key="1", detail={"result": "sent"})
HISTORIES = [
    ([], "working"),
    ([NO_REPLY], "awaiting_approval"),
    ([NO_REPLY, verdict("approved")], "closed"),
    ([NO_REPLY, verdict("denied")], "closed"),
    ([NO_REPLY, verdict("denied", by_hand=True)], "working"),
    ([NO_REPLY, verdict("taken_over")], "closed"),
    ([NO_REPLY, verdict("denied", round=7)], "awaiting_approval"),
    ([NO_REPLY, verdict("expired"), ESCALATED], "escalated"),
    ([NO_REPLY, verdict("denied"), ESCALATED], "escalated"),
    ([CLAIMED, settled("deferred")], "scheduled"),
    ([CLAIMED, settled("withheld", code="suppressed")], "failed"),
    ([CLAIMED, settled("withheld", code="superseded")], "closed"),
    ([CLAIMED, settled("unknown")], "delivery_unknown"),
    ([CLAIMED, settled("unknown"), LATE], "sent"),
    ([CLAIMED, settled("unknown"), resolved("was_sent")], "sent"),
    ([CLAIMED, settled("failed"), resolved("abandon")], "closed"),
    ([CLAIMED, settled("sent"), PARKED], "sent"),
    ([PARKED], "parked"),
    ([PARKED.model_copy(update={"blocking": False})], "working"),
    ([NO_REPLY, PARKED, retried()], "awaiting_approval"),
    ([PARKED, retried(), PARKED.model_copy(update={"turn": 2})], "parked"),
    ([PARKED, retried(dismissed=True)], "closed"),
]


@pytest.mark.parametrize(("events", "state"), HISTORIES)
def test_events_fold_into_a_state_with_a_reason(events, state):
    case = Case("c1", (RECEIVED, *events))
    assert case.state == state
    assert case.reason


@given(st.lists(st.sampled_from([event for events, _ in HISTORIES for event in events]), max_size=12))
def test_no_order_of_events_says_sent_without_a_result_that_says_so(events):
    summary = Case("c1", (RECEIVED, *events)).summary()
    proofs = (settled("sent"), resolved("was_sent"), LATE)
    assert summary.state != "sent" or any(event in proofs for event in events)


def test_automatic_mail_is_ignored():
    assert Case("c1", (Received(**STAMP, trigger=Mail(kind="bounce")),)).state == "ignored"


def test_events_are_frozen():
    with pytest.raises(ValidationError):
        RECEIVED.case = "other"


def test_a_reader_ignores_unknown_fields():
    body = RECEIVED.model_dump_json().replace("{", '{"added_later":1,', 1)
    assert decode("henshin.received.c1.0", body.encode()) == RECEIVED


@pytest.mark.parametrize(
    ("subject", "body", "cause"),
    [
        ("henshin.received.c1.0", "secret text", "not a valid received event"),
        ("henshin.received.c1.0", RECEIVED.model_dump_json().replace('version":1', 'version":2'), "Upgrade"),
        ("henshin.received.c2.0", RECEIVED.model_dump_json(), "another case"),
        ("henshin.invented.c1.0", "{}", "no event called"),
    ],
)
def test_an_unreadable_message_is_named_without_its_content(subject, body, cause):
    with pytest.raises(Unreadable, match=cause) as caught:
        decode(subject, body.encode())
    assert "secret" not in str(caught.value)


@given(st.lists(st.text()), st.lists(st.text()))
def test_different_parts_give_different_digests(one, other):
    assert (digest(*one) == digest(*other)) == (one == other)


def test_a_digest_belongs_to_one_case_and_round():
    outcome = NoReply(reason="x")
    assert len({outcome_digest(case, round, outcome) for case in ("a", "b") for round in (1, 2)}) == 4


def test_the_signed_form_leaves_out_defaults_so_that_fields_can_be_added():
    assert canonical(Mail(text="あ")) == '["Mail",{"text":"あ"}]'.encode()


def test_our_message_id_names_its_case():
    case = "0123456789abcdef0123"
    assert case_of_message_id(message_id(idempotency_key(case, 1, "t"), "a@example.com")) == case
    assert case_of_message_id("<other@example.com>") is None


def test_the_generated_schemas_are_current():
    folder = ROOT / "contracts/schemas"
    stored = {path.name: path.read_text() for path in folder.glob("*.json")}
    stale = {name for name, _ in stored.items() ^ schemas.documents().items()}
    assert not stale, "run `make schemas`"
