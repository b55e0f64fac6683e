import pytest

from henshin_cli.commands.replay import redeliver
from henshin_cli.playbook.folder import read_playbook
from henshin_contracts import (
    Answer,
    Choice,
    Claimed,
    Deliberation,
    Erased,
    Member,
    Prepared,
    Received,
    Resolved,
    Reviewed,
    Scope,
    Settled,
    Signal,
    outcome_digest,
)
from henshin_contracts.identity import member_id
from henshin_contracts.requests import Cancel, Erase, Resolve
from henshin_decision_agent.decide.stamping import decided_event
from henshin_executor.bulk import fanout
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused
from henshin_runtime.stores.send_controls import StopSwitch, Suppressions
from henshin_runtime.telemetry.tracing import event_envelope
from tests.support.campaigns import add_club, members, signal
from tests.support.harness import eventually
from tests.support.standins.slack_fixture import idle
from tests.support.standins.smtp import DROP


def reached(smtp):
    return sorted(to for mail in smtp.accepted for to in mail.recipients)


async def proposed(henshin, name="news", state="awaiting_approval", **fields):
    case = await henshin.reaches(await signal(henshin, name, **fields), state)
    return case, (await henshin.bus.journal.require(Prepared, case.id, 1)).outcome


async def stored(henshin):
    files = henshin.bus.files.stream
    return [one async for one in files.walk(f"{henshin.bus.prefix}_files.>")]


async def test_a_trigger_mails_its_customer_and_looks_up_only_their_rows(henshin, smtp):
    await henshin.start()
    case, command = await proposed(henshin, "payment_failed", customer_id="C-1001", order_id="A-1001")
    await henshin.give(case)
    await henshin.reaches(case.id, "sent")
    message = smtp.accepted[0].message
    assert (message["To"], command.language, message["In-Reply-To"]) == ("hanako@example.jp", "ja", None)
    assert message["Subject"] == "ご注文 A-1001 のお支払いが完了していません"
    assert f'<a href="{henshin.url("ingest")}/l/' in message.get_body(("html",)).get_content()
    assert message["List-Unsubscribe"] is None

    async def refusal(name, **fields):
        return (await proposed(henshin, name, "escalated", **fields))[1].code

    assert await refusal("payment_failed", customer_id="C-1001", order_id="A-1002") == "not_found"
    assert await refusal("payment_failed", customer_id="C-9", order_id="A-1001") == "empty_scope"
    await Suppressions(henshin.bus).add("priya@example.net", "unsubscribe", case.id)
    assert await refusal("order_delivered", customer_id="C-1004", order_id="A-1004") == "suppressed"
    (henshin.playbook / "data/customers.csv").write_text("name\nNobody")
    assert await refusal("payment_failed", customer_id="C-1001", order_id="A-1001") == "source_unreadable"
    assert len(smtp.accepted) == 1


async def test_a_person_answers_a_trigger_and_a_reworded_promotion_keeps_its_unsubscribe(henshin, smtp):
    await henshin.start()
    case, _ = await proposed(henshin, "order_delivered", "escalated", customer_id="C-1004", order_id="A-1002")
    answer = Answer(action="send_review_request", arguments={"order_id": "A-1004"})
    await henshin.give(case, "edited", answer=answer)
    case = await henshin.reaches(case.id, "awaiting_approval", round=2)
    await henshin.give(case, "edited", answer=Answer(text="Do you like the shelf?"))
    await henshin.give(await henshin.reaches(case.id, "awaiting_approval", round=3))
    await henshin.reaches(case.id, "sent")
    message = smtp.accepted[0].message
    assert (message["To"], message["Subject"]) == ("priya@example.net", "How is your Oak shelf?")
    url = message["List-Unsubscribe"].strip(" <>")
    lines = message.get_body(("plain",)).get_content().splitlines()
    assert lines == ["Do you like the shelf?", "", f"Unsubscribe: {url}"]


async def test_one_approval_sends_the_frozen_list_once_across_a_restart(henshin, smtp):
    people = members(45)
    add_club(henshin, [*people, "MEMBER3@example.org", "gone@example.org", "two@a.example; b@b.example"])
    await henshin.start()
    await Suppressions(henshin.bus).add("gone@example.org", "unsubscribe", "earlier")
    case, manifest = await proposed(henshin)
    assert (manifest.count, manifest.left_out) == (45, {"duplicate": 1, "no_address": 1, "suppressed": 1})
    assert {sample.language for sample in manifest.samples} == {"en", "ja"}
    assert b"@" not in await henshin.bus.files.get(case.id, manifest.file)

    (henshin.playbook / "data/customers.csv").write_text("customer_id,email,club\nX,late@example.org,yes")
    erased = member_id(case.id, 1, people.pop())
    await henshin.bus.files.delete(erased)
    await henshin.bus.journal.append(Erased(**event_envelope(erased)))
    await henshin.give(case)
    await eventually(lambda: smtp.accepted)
    await henshin.stop("executor")
    await henshin.bus.bucket("cursors", Answer).delete(f"manifest.{case.id}")
    await henshin.start("executor", "executor")

    done = await henshin.reaches(case.id, "sent")
    assert done.reason == "Sent to 44 of 45 recipients. The others: 1 erased."
    assert reached(smtp) == sorted(people)
    for mail in smtp.accepted:
        number = mail.recipients[0].removeprefix("member").partition("@")[0]
        assert f"Member {number}" in mail.message.get_body(("plain",)).get_content()
        assert mail.message["X-Henshin-Trace-Id"] == case.trace_id
    assert len({mail.message["List-Unsubscribe"] for mail in smtp.accepted}) == 44
    assert not any(b"member44@" in one.data for one in await stored(henshin))


async def test_a_slow_list_shows_progress_lets_replies_pass_and_can_be_cancelled(henshin, smtp):
    add_club(henshin, members(5), per_hour=1)
    await henshin.start()
    case, _ = await proposed(henshin)
    with pytest.raises(Refused, match="Deny it instead"):
        await ask(henshin.bus, Cancel(case=case.id, user="test"))
    await henshin.give(case)
    await henshin.reaches(member_id(case.id, 1, "member0@example.org"), "sent")
    await henshin.sent()
    assert (await henshin.reaches(case.id, "working")).reason.endswith("1 of 5 sent.")
    assert (await henshin.trace(case.id)).reason.endswith("1 of 5 sent.")

    assert (await henshin.cli("cancel", case.id[:8])).code == 0
    done = await henshin.reaches(case.id, "closed")
    assert done.reason == "A person cancelled the send. Sent to 1 of 5 recipients. The others: 4 not started."
    assert reached(smtp) == ["alex@example.org", "member0@example.org"]

    async def unsent_mail_is_gone():
        return not any(b"member4@" in one.data for one in await stored(henshin))

    await eventually(unsent_mail_is_gone)


async def test_cancelling_stops_members_that_already_wait(henshin, smtp):
    add_club(henshin, members(2))
    smtp.fault = lambda step: "451 4.7.1 Later" if step == "rcpt" else None
    await henshin.start()
    case, _ = await proposed(henshin)
    await henshin.give(case)
    await eventually(lambda: smtp.seen["rcpt"] >= 2)
    await ask(henshin.bus, Cancel(case=case.id, user="test"))
    smtp.fault = lambda step: None
    assert "Sent to 0 of 2" in (await henshin.reaches(case.id, "closed")).reason
    assert smtp.accepted == []


async def test_a_list_cancelled_after_a_crash_ends_the_member_that_was_half_opened(henshin, smtp):
    people = members(3)
    add_club(henshin, people)
    await henshin.start()
    case, _ = await proposed(henshin)
    await henshin.stop("executor")
    await henshin.give(case)
    half = member_id(case.id, 1, people[0])
    member = Member(parent=case.id, round=1, address=people[0])
    await henshin.bus.journal.append(Received(**event_envelope(half), trigger=member))
    await ask(henshin.bus, Cancel(case=case.id, user="test"))
    await henshin.start("executor")
    done = await henshin.reaches(case.id, "closed")
    await henshin.reaches(half, "closed", timeout=15)
    assert done.reason.endswith("Sent to 0 of 3 recipients. The others: 1 closed, 2 not started.")
    assert smtp.accepted == []


async def test_several_customer_ids_are_one_manifest_and_an_unknown_one_refuses_it(henshin, smtp):
    add_club(henshin, members(3))
    await henshin.start("executor", "approval")

    async def decide(case, *ids):
        now, snapshot = event_envelope(case), read_playbook(henshin.playbook)
        received = await henshin.bus.journal.append(
            Received(**now, trigger=Signal(name="news", event_id=case))
        )
        choice = Choice(action="send_news", reason="")
        decided = decided_event(choice, Deliberation(decider="rule"), received, 1, snapshot, now)
        scope = Scope(kind="customers", customer_ids=ids)
        await henshin.bus.journal.append(decided.model_copy(update={"scope": scope}))
        return case

    refused = await henshin.reaches(await decide("unknown", "M-0", "M-9"), "escalated")
    assert refused.reason == "customers has no customer M-9. (empty_scope)"
    case = await henshin.reaches(await decide("known", "M-0", "M-2", "M-0"), "awaiting_approval")
    manifest = (await henshin.bus.journal.require(Prepared, case.id, 1)).outcome
    assert (manifest.count, manifest.left_out) == (2, {"duplicate": 1})
    await henshin.give(case)
    await henshin.reaches(case.id, "sent")
    assert reached(smtp) == ["member0@example.org", "member2@example.org"]


async def test_a_paused_list_waits_and_a_members_doubt_is_resolved_like_any_other(henshin, smtp):
    add_club(henshin, members(3))
    smtp.script("rcpt", "550 5.1.1 No such user")
    smtp.script("accepted", DROP)
    await henshin.start()
    case, _ = await proposed(henshin)
    await StopSwitch(henshin.bus).set(paused=True, by="ops")
    await henshin.give(case)
    assert (await henshin.reaches(case.id, "scheduled")).reason == "Sending was paused by ops."
    await StopSwitch(henshin.bus).set(paused=False, by="ops")

    reason = (await henshin.reaches(case.id, "failed")).reason
    assert all(part in reason for part in ("1 of 3", "1 failed", "1 delivery unknown"))
    for state, resolution in (("failed", "send_again"), ("delivery_unknown", "was_sent")):
        (member,) = [one for one in await henshin.cases(state) if one.parent]
        await ask(henshin.bus, Resolve(case=member.id, resolution=resolution, user="test"))
        await henshin.reaches(member.id, "sent")
    assert "3 of 3" in (await henshin.reaches(case.id, "sent")).reason
    assert reached(smtp) == members(3)


@pytest.mark.parametrize(
    ("resolution", "state", "reason"),
    [
        ("was_sent", "sent", "Sent to 3 of 3 recipients."),
        ("abandon", "closed", "Sent to 0 of 3 recipients. The others: 3 closed."),
    ],
)
async def test_a_list_is_counted_again_once_its_last_doubt_is_resolved(
    henshin, smtp, monkeypatch, resolution, state, reason
):
    monkeypatch.setattr(fanout, "_TALLY_STEP", 1)
    add_club(henshin, members(3))
    smtp.script("accepted", DROP, DROP, DROP)
    await henshin.start()
    case, _ = await proposed(henshin)
    await henshin.give(case)
    await henshin.reaches(case.id, "failed")
    for address in reversed(members(3)):
        await idle(henshin)
        assert await henshin.bus.journal.read(Settled, case.id, 2) is None
        member = member_id(case.id, 1, address)
        await ask(henshin.bus, Resolve(case=member, resolution=resolution, user="test"))
    assert (await henshin.reaches(case.id, state)).reason == reason

    await redeliver(henshin.bus, "executor")
    await idle(henshin)
    assert await henshin.bus.journal.read(Settled, case.id, 3) is None
    assert reached(smtp) == members(3)


async def test_an_abandoned_list_ends_as_abandoned_and_is_not_counted_again(henshin, smtp):
    add_club(henshin, members(3))
    smtp.script("rcpt", "550 5.7.1 Refused", "550 5.7.1 Refused")
    await henshin.start()
    case, _ = await proposed(henshin)
    await henshin.give(case)
    await henshin.reaches(case.id, "failed")
    await ask(henshin.bus, Resolve(case=case.id, resolution="abandon", user="test"))
    await henshin.reaches(case.id, "closed")
    await idle(henshin)
    whole = await henshin.bus.journal.require(Resolved, case.id, 1)
    parts = [await henshin.bus.journal.read(Resolved, member_id(case.id, 1, to), 1) for to in members(3)]
    assert [one.at > whole.at for one in parts if one] == [True, True]
    assert await henshin.bus.journal.read(Claimed, case.id, 2) is None


async def test_a_count_that_was_cut_off_after_its_claim_ends_although_the_list_was_abandoned(henshin, smtp):
    add_club(henshin, members(2))
    smtp.script("rcpt", "550 5.7.1 Refused", "550 5.7.1 Refused")
    await henshin.start()
    case, _ = await proposed(henshin)
    await henshin.give(case)
    await henshin.reaches(case.id, "failed")
    await henshin.stop("executor")
    await ask(henshin.bus, Resolve(case=case.id, resolution="abandon", user="test"))
    claim = Claimed(**event_envelope(case.id), attempt=2, round=1, nonce="", deadline=henshin.clock.now())
    await henshin.bus.journal.append(claim)
    await henshin.reaches(case.id, "working")
    await henshin.start("executor")
    await henshin.reaches(case.id, "closed", timeout=15)
    assert reached(smtp) == []


async def test_a_member_is_sent_only_as_a_signed_manifest_holds_it(henshin, smtp):
    add_club(henshin, members(2))
    await henshin.start()
    journal = henshin.bus.journal

    async def plant(parent, command):
        case = member_id(parent.id, 1, command.to)
        member = Member(parent=parent.id, round=1, address=command.to)
        digest = outcome_digest(case, 1, command)
        await journal.append(Received(**event_envelope(case), trigger=member))
        await journal.append(
            Prepared(**event_envelope(case), round=1, outcome=command, digest=digest, approved_in=parent.id)
        )
        assert "No signed manifest" in (await henshin.reaches(case, "failed")).reason

    unsigned, manifest = await proposed(henshin)
    await plant(unsigned, manifest.samples[0])
    forged = Reviewed(
        **event_envelope(unsigned.id), round=1, verdict="approved", digest=unsigned.digest, by="cli:x"
    )
    await journal.append(forged)
    await plant(unsigned, manifest.samples[1])
    await henshin.reaches(unsigned.id, "escalated")

    signed, manifest = await proposed(henshin)
    await henshin.stop("executor")
    await henshin.give(signed)
    changed = manifest.samples[0].model_copy(update={"text": "Other words"})
    case = member_id(signed.id, 1, changed.to)
    listed = outcome_digest(case, 1, manifest.samples[0])
    await journal.append(
        Prepared(**event_envelope(case), round=1, outcome=changed, digest=listed, approved_in=signed.id)
    )
    await journal.append(
        Received(**event_envelope(case), trigger=Member(parent=signed.id, round=1, address=changed.to))
    )
    await henshin.start("executor")
    await plant(signed, changed.model_copy(update={"to": "stranger@example.org"}))
    await henshin.reaches(case, "failed")
    assert "Sent to 1 of 2" in (await henshin.reaches(signed.id, "failed")).reason
    assert reached(smtp) == ["member1@example.org"]


async def test_empty_and_oversized_scopes_are_refused_and_a_denied_list_is_deleted(henshin):
    add_club(henshin, members(3))
    await henshin.start()
    case, _ = await proposed(henshin)
    await henshin.give(case, "denied")

    async def deleted():
        return not any(b"member1@" in one.data for one in await stored(henshin))

    await eventually(deleted)
    for old, new, code in (
        ("[limits]", "[limits]\nrecipients = 2", "scope_too_large"),
        ("club = true", 'club = "maybe"', "empty_scope"),
    ):
        henshin.edit_playbook(old, new)
        await henshin.setup()
        assert (await proposed(henshin, state="escalated"))[1].code == code


async def test_erasing_reaches_mail_that_is_frozen_and_has_no_case_yet(henshin):
    add_club(henshin, members(6))
    await henshin.start()
    case, manifest = await proposed(henshin)

    async def holds(text):
        return any(text in one.data for one in await stored(henshin))

    assert await holds(b"member5@")
    erasure = await ask(henshin.bus, Erase(address="Member5@example.org"))
    assert erasure.cases == (member_id(case.id, 1, "member5@example.org"),)
    assert (await holds(b"member5@"), await holds(b"member4@")) == (False, True)

    assert case.id in (await ask(henshin.bus, Erase(address=manifest.samples[0].to))).cases
    assert not await holds(b"member4@")
