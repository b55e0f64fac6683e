from datetime import UTC, datetime
from itertools import product
from typing import get_args

import pytest

from henshin_contracts import (
    Command,
    Escalation,
    Manifest,
    NoReply,
    Prepared,
    Reviewed,
    Window,
    outcome_digest,
)
from henshin_contracts.events import Verdict
from henshin_executor.routing import Facts, next_step

NOW = datetime(2027, 1, 4, tzinfo=UTC)
ENVELOPE = {"case": "c1", "round": 1, "at": NOW, "traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
WINDOW = Window(not_before=NOW, not_after=NOW)
TEXTS = "action template language sender to subject text html message_id idempotency_key trace_id"
OUTCOMES = {
    "mail": Command(**dict.fromkeys(TEXTS.split(), "x"), automatic=True, window=WINDOW),
    "manifest": Manifest(action="x", count=2, samples=(), file="f", window=WINDOW),
    "no_reply": NoReply(reason="Only thanks."),
    "escalation": Escalation(code="x", reason="Look."),
}


def step(outcome, verdict, facts):
    """`facts` names those that hold, and `other_text` for a verdict on another digest."""
    digest = outcome_digest("c1", 1, OUTCOMES[outcome])
    # The stored digest is not signed, so a forger can make it agree with the verdict.
    judged = "another" if "other_text" in facts else digest
    prepared = Prepared(**ENVELOPE, outcome=OUTCOMES[outcome], digest=judged)
    reviewed = Reviewed(**ENVELOPE, verdict=verdict, digest=judged, by="cli:ann")
    return next_step(prepared, reviewed, Facts(*(name in facts for name in Facts._fields)))


@pytest.mark.parametrize(
    ("outcome", "verdict", "facts", "expected"),
    [
        ("mail", "approved", "signed", "send"),
        ("mail", "approved", "signed claimed", "send"),
        ("manifest", "approved", "signed", "send_manifest"),
        ("manifest", "approved", "signed claimed", "send_manifest"),
        ("no_reply", "approved", "signed", "nothing"),
        ("escalation", "approved", "signed", "nothing"),
        ("mail", "edited", "signed", "next_round"),
        ("mail", "expired", "signed", "next_round"),
        ("manifest", "denied", "signed", "next_round"),
        ("mail", "approved", "", "escalate"),
        ("mail", "denied", "", "escalate"),
        ("mail", "approved", "signed other_text", "escalate"),
        ("manifest", "approved", "", "escalate"),
        ("mail", "approved", "claimed", "withhold"),
        ("mail", "approved", "signed other_text claimed", "withhold"),
        ("mail", "edited", "claimed later_round", "nothing"),
        ("mail", "approved", "signed later_round", "nothing"),
        ("mail", "approved", "signed claimed later_round", "nothing"),
        ("manifest", "approved", "signed later_round", "nothing"),
        ("mail", "edited", "signed later_round", "nothing"),
        ("mail", "approved", "signed erased", "nothing"),
        ("manifest", "approved", "claimed", "halt_manifest"),
        ("escalation", "edited", "claimed", "nothing"),
    ],
)
def test_what_follows_a_verdict(outcome, verdict, facts, expected):
    assert step(outcome, verdict, facts.split()) == expected


def test_only_a_signed_approval_of_that_very_text_in_the_latest_round_sends():
    names = (*Facts._fields, "other_text")
    for outcome, verdict, *held in product(OUTCOMES, get_args(Verdict), *(("", name) for name in names)):
        if step(outcome, verdict, held) in ("send", "send_manifest"):
            assert (verdict, "signed" in held, "other_text" in held) == ("approved", True, False)
        if "later_round" in held or "erased" in held:
            assert step(outcome, verdict, held) == "nothing"
