import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from henshin_cli.playbook.folder import read_playbook
from henshin_contracts import (
    Answer,
    Choice,
    Claimed,
    Mail,
    Parked,
    Prepared,
    Resolved,
    Reviewed,
    Scope,
    Settled,
    Window,
    outcome_digest,
)
from henshin_contracts.requests import Cancel, Resolve, Retry
from henshin_executor.dispatch import FORGED
from henshin_executor.send.caps import Cap
from henshin_executor.send.mime import compose
from henshin_runtime.bus.requests import ask
from henshin_runtime.settings import Settings
from henshin_runtime.signing.verdicts import Signer
from henshin_runtime.stores.send_controls import StopSwitch, Suppressions
from henshin_runtime.telemetry.tracing import event_envelope
from tests.support.decisions import decide, last, waiting
from tests.support.harness import eventually
from tests.support.replies import own_text
from tests.support.standins.smtp import DROP, HANG

DAY = timedelta(days=1)


async def test_each_bad_decision_is_refused_by_name_before_a_mail_server_is_touched(henshin, smtp):
    await henshin.start("executor", "approval")
    now = datetime.now(UTC)

    def status(**arguments):
        return {"choice": Choice(action="send_order_status", arguments=arguments, reason="")}

    faults = {
        "action_not_permitted": {"choice": Choice(action="refund", reason="")},
        "scope_not_permitted": {"scope": Scope(kind="customers", customer_ids=("C-1001",))},
        "automatic_mail": {"mail": Mail(kind="auto_reply", reply_to="a@example.org")},
        "empty_scope": {"mail": Mail()},
        "missing_field": status(),
        "invalid_field": status(order_id="1002"),
        "not_found": status(order_id="A-1002"),
        "trace_id_mismatch": {"trace": "0" * 32},
        "window_closed": {"window": Window(not_before=now - 2 * DAY, not_after=now - DAY)},
        "idempotency_key_mismatch": {"idempotency_key": "mine"},
        "template_missing": {"template_version": 9},
    }
    for code, changes in faults.items():
        await henshin.reaches(await decide(henshin, code, **changes), "escalated")
        assert (await last(henshin, code, Prepared)).outcome.code == code
    assert not smtp.seen


async def test_a_case_renders_from_the_version_that_it_was_decided_under(henshin, smtp):
    await henshin.setup()
    old = read_playbook(henshin.playbook)
    for language in ("en", "ja"):
        (henshin.playbook / f"templates/send_opening_hours/v2.{language}.j2").write_text("Always open.")
    henshin.edit_playbook("[actions.send_opening_hours]", "[actions.send_opening_hours]\nversion = 2")
    await henshin.setup()
    await henshin.start("executor", "approval")
    for case, snapshot in (("old", old), ("new", None)):
        await henshin.give(await waiting(henshin, case, snapshot=snapshot))
        await henshin.reaches(case, "sent")
    before, after = (mail.message for mail in smtp.accepted)
    assert before["X-Henshin-Template"] == "send_opening_hours/v1.en"
    assert "Monday to Friday" in before.get_body(("plain",)).get_content()
    assert own_text(after) == "Always open."


async def test_two_replicas_that_handle_the_same_verdicts_send_each_mail_once(henshin, smtp):
    await henshin.start("executor", "executor", "approval")
    cases = [await waiting(henshin, f"race{number}") for number in range(6)]
    handlers = [s.consumers["executor-reviewed"] for s, _ in henshin.running if s.name == "executor"]
    await henshin.stop("approval")
    signer = Signer(Settings.read(henshin.env).data)
    for case in cases:
        verdict = Reviewed(
            **event_envelope(case.id), round=1, verdict="approved", digest=case.digest, by="cli:test"
        )
        signed = await henshin.bus.journal.append(signer.sign(verdict))
        results = await asyncio.gather(*(one.handler(signed) for one in handlers * 2), return_exceptions=True)
        assert {type(result).__name__ for result in results} <= {"NoneType", "Later"}
        await eventually(lambda case=case: last(henshin, case.id))
    assert sorted(mail.recipients[0] for mail in smtp.accepted) == [case.address for case in cases]


async def test_a_claim_past_its_deadline_is_looked_up_and_never_retried(henshin, outbox):
    await henshin.start("executor", "approval")
    for case in [await waiting(henshin, name) for name in ("found", "lost")]:
        claim = Claimed(
            **event_envelope(case.id), attempt=1, round=1, nonce="dead", deadline=datetime.now(UTC)
        )
        if case.id == "found":
            outbox.deliver(compose((await last(henshin, case.id, Prepared)).outcome, [], claim.at))
        await henshin.stop("executor")
        await henshin.give(case)
        await henshin.bus.journal.append(claim)
        await henshin.start("executor")
    await henshin.reaches("found", "sent")
    await henshin.reaches("lost", "delivery_unknown")
    assert (await last(henshin, "found")).code == "reconciled"
    assert len(outbox.messages()) == 1

    await ask(henshin.bus, Resolve(case="lost", resolution="send_again", user="test"))
    await henshin.reaches("lost", "sent")
    assert [message["To"] for message in outbox.messages()] == ["found@example.org", "lost@example.org"]


async def test_a_verdict_that_is_unsigned_altered_or_for_other_text_goes_to_a_person(henshin, smtp):
    await henshin.start("executor", "approval")
    sign = Signer(Settings.read(henshin.env).data).sign
    forgeries = {
        "unsigned": lambda verdict: verdict,
        "altered": lambda v: sign(v.model_copy(update={"verdict": "denied"})).model_copy(
            update={"verdict": "approved"}
        ),
        "othertext": lambda verdict: sign(verdict.model_copy(update={"digest": "0" * 64})),
        "denial": lambda verdict: verdict.model_copy(update={"verdict": "denied"}),
    }
    for name, forge in forgeries.items():
        case = await waiting(henshin, name)
        verdict = Reviewed(
            **event_envelope(name), round=1, verdict="approved", digest=case.digest, by="cli:boss"
        )
        await henshin.bus.journal.append(forge(verdict))
        assert "verdict_not_signed" in (await henshin.reaches(name, "escalated")).reason
    assert not smtp.seen


async def test_an_unsigned_resolution_neither_sends_nor_hides_the_case(henshin, smtp):
    smtp.script("rcpt", "550 5.1.1 No such user")
    await henshin.start("executor", "approval")
    await henshin.give(await waiting(henshin, "doubt"))
    await henshin.reaches("doubt", "failed")
    for attempt, (resolution, round) in enumerate((("send_again", 1), ("was_sent", 7), ("abandon", 1)), 1):
        await henshin.bus.journal.append(
            Resolved(
                **event_envelope("doubt"), attempt=attempt, round=round, resolution=resolution, by="cli:x"
            )
        )
        await eventually(lambda n=attempt: henshin.bus.journal.read(Settled, "doubt", n + 1))
        assert "not signed" in (await henshin.reaches("doubt", "failed")).reason
    assert smtp.seen["rcpt"] == 1


async def test_retiring_a_key_does_not_reopen_a_sent_case(henshin, smtp):
    await henshin.start("executor", "approval")
    await henshin.give(await waiting(henshin, "done"))
    await henshin.reaches("done", "sent")
    await henshin.stop()
    for key in Settings.read(henshin.env).data.glob("keys/*/*.pem"):
        key.unlink()
    await henshin.setup()
    await henshin.start("executor")
    verdict = await last(henshin, "done", Reviewed)
    await henshin.redeliver(henshin.running[0][0], "executor-reviewed", verdict)
    assert ((await henshin.bus.journal.load("done")).state, len(smtp.accepted)) == ("sent", 1)


async def test_what_changes_during_the_smtp_dialogue_still_stops_the_mail(henshin, smtp):
    await henshin.start("executor", "approval")
    changes = {
        "suppressed": lambda: Suppressions(henshin.bus).add("suppressed@example.org", "bounce", "other"),
        "cancelled": lambda: ask(henshin.bus, Cancel(case="cancelled", user="test")),
        "paused": lambda: StopSwitch(henshin.bus).set(paused=True, by="ops"),
    }
    for code, change in changes.items():
        smtp.script("rcpt", HANG)
        await henshin.give(await waiting(henshin, code))
        await eventually(lambda: smtp.hanging)
        await change()
        smtp.release()
        assert (await eventually(lambda code=code: last(henshin, code))).code == code
    assert smtp.seen["data"] == 0


async def test_the_hourly_cap_defers_and_a_refused_dialogue_does_not_use_it(henshin, smtp):
    henshin.edit_playbook("sends_per_hour = 5000", "sends_per_hour = 1")
    smtp.script("rcpt", "550 5.1.1 No such user")
    hour = datetime.now(UTC).hour
    await henshin.start("executor", "approval")
    for case, state in (("refused", "failed"), ("first", "sent")):
        await henshin.give(await waiting(henshin, case))
        await henshin.reaches(case, state)
    await henshin.give(await waiting(henshin, "second"))
    settled = await eventually(lambda: last(henshin, "second"))
    if datetime.now(UTC).hour != hour:
        pytest.skip("the hour turned during the test")
    assert (settled.code, settled.retry_at.minute, len(smtp.accepted)) == ("capped", 0, 1)


async def test_replicas_share_one_cap(henshin):
    await henshin.setup()
    now, replicas = datetime.now(UTC), [Cap(henshin.bus, "sends") for _ in range(3)]
    assert sum(await asyncio.gather(*(one.take(10, now) for one in replicas * 8))) == 10
    assert await replicas[0].take(10, now + timedelta(hours=1))


async def test_mail_waits_for_sending_hours_and_is_never_sent_past_its_validity(henshin, smtp):
    today = datetime.now(UTC).date()
    closures = f"closures = [{today}, {today + DAY}]"
    week = '["mon", "tue", "wed", "thu", "fri", "sat", "sun"]'
    hours = f'hours = {{ days = {week}, timezone = "UTC", {closures} }}'
    henshin.edit_playbook("[actions.send_opening_hours]", f"[actions.send_opening_hours]\n{hours}")
    await henshin.start("executor", "approval")
    await henshin.give(await waiting(henshin, "night"))
    await henshin.reaches("night", "scheduled")
    settled = await last(henshin, "night")
    assert (settled.code, f"{settled.retry_at:%F %R}") == ("outside_hours", f"{today + 2 * DAY} 09:00")

    await henshin.stop("approval")
    now = datetime.now(UTC)
    await decide(henshin, "stale", window=Window(not_before=now, not_after=now + timedelta(seconds=4)))
    prepared = await eventually(lambda: last(henshin, "stale", Prepared))
    verdict = Reviewed(
        **event_envelope("stale"), round=1, verdict="approved", digest=prepared.digest, by="cli:test"
    )
    await henshin.bus.journal.append(Signer(Settings.read(henshin.env).data).sign(verdict))
    await henshin.stop("executor")
    await eventually(lambda: datetime.now(UTC) > prepared.outcome.window.not_after)
    assert not smtp.seen

    henshin.edit_playbook(hours, "")
    await henshin.setup()
    await henshin.start("executor", "approval")
    await henshin.reaches("night", "sent")
    await henshin.reaches("stale", "failed")
    assert (await last(henshin, "stale")).code == "window_closed"
    assert [mail.recipients for mail in smtp.accepted] == [("night@example.org",)]


async def test_a_verdict_whose_key_becomes_trusted_later_does_not_send_a_closed_case(henshin, smtp):
    await henshin.setup()
    (trusted,) = Settings.read(henshin.env).data.glob("keys/trusted/*.pem")
    key = trusted.read_bytes()
    other = Ed25519PrivateKey.generate().public_key()
    trusted.write_bytes(other.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    await henshin.start("executor", "approval")
    await henshin.give(await waiting(henshin, "rotated"))
    await henshin.give(await henshin.reaches("rotated", "escalated"), "taken_over")
    await henshin.stop("executor")
    trusted.write_bytes(key)
    await henshin.start("executor")
    verdict = await henshin.bus.journal.require(Reviewed, "rotated", 1)
    await henshin.redeliver(henshin.running[-1][0], "executor-reviewed", verdict)
    assert not smtp.seen


async def test_a_round_that_opens_during_the_smtp_dialogue_stops_the_mail_and_can_itself_be_sent(
    henshin, smtp
):
    smtp.script("rcpt", HANG)
    await henshin.start("executor", "approval")
    await henshin.give(await waiting(henshin, "raced"))
    await eventually(lambda: smtp.hanging)
    # As a replica that lacks the key would.
    refusal = {"round": 2, "outcome": FORGED, "expires_at": None}
    first = await last(henshin, "raced", Prepared)
    await henshin.bus.journal.append(
        first.model_copy(update=refusal | {"digest": outcome_digest("raced", 2, FORGED)})
    )
    smtp.release()
    assert (await eventually(lambda: last(henshin, "raced"))).code == "later_round"
    await henshin.give(await henshin.reaches("raced", "escalated"), "edited", answer=Answer(text="By hand."))
    await henshin.give(await henshin.reaches("raced", "awaiting_approval", round=3))
    await henshin.reaches("raced", "sent")
    assert [mail.message["X-Henshin-Template"] for mail in smtp.accepted] == ["by_hand"]


async def test_a_case_that_was_closed_by_giving_up_a_parked_message_is_never_sent(henshin, smtp):
    await henshin.start("executor", "approval")
    await StopSwitch(henshin.bus).set(paused=True, by="ops")
    await henshin.give(await waiting(henshin, "givenup"))
    await henshin.reaches("givenup", "scheduled")
    where = {"consumer": "executor-resolved", "sequence": 1, "subject": "x.resolved.givenup.1"}
    await henshin.bus.journal.append(Parked(**event_envelope("givenup"), **where, reason="It broke."))
    await ask(henshin.bus, Retry(case="givenup", user="test", dismiss=True))
    await StopSwitch(henshin.bus).set(paused=False, by="ops")
    await eventually(lambda: henshin.bus.journal.read(Settled, "givenup", 2))
    await henshin.reaches("givenup", "closed")
    assert not smtp.accepted


async def test_only_mail_that_may_have_gone_out_counts_against_the_cap(henshin, smtp):
    henshin.edit_playbook("sends_per_hour = 5000", "sends_per_hour = 2")
    henshin.use_timings(send_backoff=(0.01,))
    henshin.clock.ahead = timedelta(minutes=60 - datetime.now(UTC).minute)
    smtp.script("end", "554 5.7.1 Spam", *["451 4.3.0 Try later"] * 4, None, DROP)
    await henshin.start("executor", "approval")
    ends = {"refused": "failed", "put_off": "sent", "doubt": "delivery_unknown", "over": "scheduled"}
    for case, state in ends.items():
        await henshin.give(await waiting(henshin, case))
        await henshin.reaches(case, state)
    assert (await last(henshin, "over")).code == "capped"
