import json
import time
import tomllib
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from henshin_cli.sample import SAMPLE
from henshin_contracts import Playbook
from henshin_contracts.playbook import Trigger, TriggerField
from henshin_ingest.triggers import payload
from henshin_ingest.triggers.api import WebhookSettings
from henshin_ingest.triggers.credentials import Credentials
from henshin_ingest.triggers.schedules import due_tick
from henshin_runtime.errors import Misconfigured, Refused

# The test vector of the Standard Webhooks libraries.
VECTOR = Credentials("whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
SIGNED_AT, SIGNED_BODY = 1614265330, b'{"test": 2432232314}'
SIGNED = {
    "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
    "webhook-timestamp": str(SIGNED_AT),
    "webhook-signature": "v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
}


def test_a_signed_request_is_known_by_its_signed_id():
    headers = SIGNED | {"idempotency-key": "not-signed"}
    assert VECTOR.check(headers, SIGNED_BODY, SIGNED_AT + 299) == SIGNED["webhook-id"]


@pytest.mark.parametrize(
    ("changed", "body", "late"),
    [
        ({}, SIGNED_BODY + b" ", 0),
        ({}, SIGNED_BODY, 301),
        ({}, SIGNED_BODY, -301),
        ({"webhook-id": "other"}, SIGNED_BODY, 0),
        ({"webhook-timestamp": str(SIGNED_AT + 1)}, SIGNED_BODY, 0),
        ({"webhook-timestamp": "²"}, SIGNED_BODY, 0),
        ({"webhook-signature": "v1,é", "authorization": "Bearer é"}, SIGNED_BODY, 0),
        ({"webhook-signature": ""}, SIGNED_BODY, 0),
    ],
)
def test_a_changed_or_stale_request_is_refused(changed, body, late):
    with pytest.raises(Refused):
        VECTOR.check(SIGNED | changed, body, SIGNED_AT + late)


@pytest.mark.parametrize("secret", ["a pass phrase with spaces in it", "合言葉" * 8, "whsec_" + "!" * 18])
def test_any_long_string_serves_as_a_bearer_secret(secret):
    WebhookSettings.read({"HENSHIN_WEBHOOK_SECRET": secret})
    headers = {"authorization": f"bearer {secret}".encode().decode("latin-1"), "idempotency-key": "e1"}
    assert Credentials(secret).check(headers, b"", 0) == "e1"


def test_a_short_secret_stops_the_start_without_being_shown():
    with pytest.raises(Misconfigured, match=r"HENSHIN_WEBHOOK_SECRET.*24 characters") as raised:
        WebhookSettings.read({"HENSHIN_WEBHOOK_SECRET": "z" * 23 + "\n"})
    assert "zzz" not in str(raised.value)


@given(st.text(alphabet='[]{}"\\a\n'), st.integers(60, 68))
def test_nesting_is_counted_outside_strings_only(text, depth):
    document = text
    for _ in range(depth):
        document = {text: document}
    if depth <= payload.DEEPEST:
        assert payload.parse(json.dumps(document).encode()) == document
    else:
        with pytest.raises(Refused, match="nested"):
            payload.parse(json.dumps(document).encode())


@pytest.mark.parametrize("piece", [b"[", b'"', b'\\"', b'"\\', b"[]", b"9", b"\xff", b"[\0"])
def test_a_megabyte_of_nonsense_is_refused_cheaply(piece):
    start = time.process_time()
    with pytest.raises(Refused):
        payload.parse(piece * (1_000_000 // len(piece)))
    assert time.process_time() - start < 2


@pytest.mark.parametrize(
    ("kind", "value", "wanted"),
    [
        *(("string", value, "7") for value in (7, 7.0, " 7 ")),
        ("integer", 7.0, 7),
        ("number", 0.5, 0.5),
        ("boolean", False, False),
        *(("string", value, None) for value in (True, "", None, {}, [], "\ud800", "x" * 2001)),
        *(("number", value, None) for value in (float("nan"), float("inf"), "7", True)),
        ("integer", 0.5, None),
        ("boolean", 1, None),
    ],
)
def test_a_field_has_one_form_or_is_refused_by_name(kind, value, wanted):
    fields, body = {"thing": TriggerField(path="rows.0.it", type=kind)}, {"rows": [{"it": value}], "more": 1}
    if wanted is None:
        with pytest.raises(Refused, match="thing"):
            payload.pick(fields, body)
    else:
        assert json.dumps(payload.pick(fields, body)) == json.dumps({"thing": wanted})


def test_a_condition_does_not_take_one_for_true():
    trigger = Trigger(actions=("a",), segment="s", when={"row": {"paid": True}})
    assert payload.unmet(trigger, {"row": {"paid": True}}) is None
    assert payload.unmet(trigger, {"row": {"paid": 1}}) == "row.paid is not true."


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": ["send_cake"]}, "no action called send_cake"),
        ({"actions": ["send_opening_hours"]}, '"customers" among its scopes'),
        ({"customer": "who"}, "no required field called who"),
        ({"customer": None}, "one of customer, customers and segment"),
        ({"customers": "ids"}, "one of customer, customers and segment"),
        ({"customer": None, "segment": "nobody"}, "no segment called nobody"),
        ({"once_per": ["basket"]}, "no required field called basket"),
        ({"fields": {"customer_id": {}}}, "needs order_id"),
        ({"fields": {"customer_id": {}, "order_id": {"type": "integer"}}}, "takes order_id as string"),
        ({"cron": "0 9 * * *"}, "give it a segment"),
        ({"cron": "0 25 * * *"}, "Bad hour"),
        ({"cron": "0 9 31 2 *"}, "Bad day-of-month"),
        ({"cron": "* * * * * *"}, "five fields"),
    ],
)
def test_a_trigger_that_could_never_work_is_refused(change, message):
    playbook = tomllib.loads((SAMPLE / "playbook/playbook.toml").read_text())
    playbook["triggers"]["payment_failed"] |= change
    with pytest.raises(ValidationError, match=message):
        Playbook.model_validate(playbook)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("cron", "now", "wanted"),
    [
        ("0 9 * * *", "2027-01-10 00:00", "2027-01-10 00:00"),
        ("0 9 * * *", "2027-01-10 00:59", "2027-01-10 00:00"),
        ("0 9 * * *", "2027-01-10 01:01", None),
        ("*/5 * * * *", "2027-01-10 00:17", "2027-01-10 00:15"),
    ],
)
def test_after_an_outage_only_a_fresh_latest_tick_is_due(cron, now, wanted):
    assert due_tick(cron, "Asia/Tokyo", utc("2027-01-01"), utc(now)) == (wanted and utc(wanted))


@pytest.mark.parametrize(
    ("cron", "day", "wanted"), [("30 1 * * *", "2027-11-07", "05:30"), ("30 2 * * *", "2027-03-14", "07:00")]
)
def test_a_daily_tick_runs_once_on_the_day_that_clocks_change(cron, day, wanted):
    minutes = [utc(day) + timedelta(minutes=n) for n in range(12 * 60)]
    ticks = [due_tick(cron, "America/New_York", now, now + timedelta(minutes=1)) for now in minutes]
    assert list(filter(None, ticks)) == [utc(f"{day} {wanted}")]


LISTED = Trigger(actions=("send_news",), customers="waiting.ids")


def test_listed_customers_have_one_form():
    assert payload.customer_ids(LISTED, {"waiting": {"ids": ["b", " a ", 7, 7.0, "b"]}}) == ("7", "a", "b")
    assert len(payload.customer_ids(LISTED, {"waiting": {"ids": list(range(1000))}})) == 1000


@pytest.mark.parametrize(
    ("ids", "reason"),
    [
        (None, "waiting.ids must be a list"),
        ([], "waiting.ids must be a list"),
        ("a,b", "waiting.ids must be a list"),
        (list(range(1001)), "more than 1,000 ids"),
        *((["a", bad], "waiting.ids.1 must be") for bad in (None, " ", True, 1.5, {"id": "b"}, "x" * 101)),
    ],
)
def test_a_bad_list_of_customers_is_refused_by_its_path(ids, reason):
    with pytest.raises(payload.BadField, match=reason) as refused:
        payload.customer_ids(LISTED, {"waiting": {"ids": ids}})
    assert refused.value.field == "waiting.ids"
