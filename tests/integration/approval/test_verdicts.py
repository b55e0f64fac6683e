import asyncio

import pytest

from henshin_contracts import Answer, Reviewed
from henshin_runtime.errors import Refused
from tests.support.harness import eventually, mail
from tests.support.replies import own_text


async def test_of_racing_verdicts_on_two_replicas_exactly_one_counts(henshin, outbox):
    await henshin.start()
    await henshin.start("approval", "executor")
    case = await henshin.waiting()
    verdicts = ["approved", "denied"] * 5
    results = await asyncio.gather(*(henshin.give(case, one) for one in verdicts), return_exceptions=True)
    (winner,) = [result for result in results if isinstance(result, Reviewed)]
    assert {result.code for result in results if result is not winner} == {"already_decided"}
    await henshin.reaches(case.id, "sent" if winner.verdict == "approved" else "closed")
    assert len(outbox.messages()) == (winner.verdict == "approved")


async def test_an_edit_needs_its_own_verdict_and_the_old_digest_cannot_give_it(henshin, outbox):
    await henshin.start()
    first = await henshin.waiting()
    await henshin.give(first, "edited", answer=Answer(text="We open at <ten> today."))
    second = await henshin.reaches(first.id, "awaiting_approval", round=2)
    with pytest.raises(Refused, match="not the case's current content"):
        await henshin.give(first)
    assert outbox.messages() == []

    await henshin.give(second)
    await henshin.reaches(first.id, "sent")
    (reply,) = outbox.messages()
    assert own_text(reply) == "We open at <ten> today."
    assert "&lt;ten&gt;" in reply.get_body(("html",)).get_content()
    assert reply["Auto-Submitted"] is None


async def test_an_expired_proposal_becomes_an_escalation_that_a_person_can_answer(henshin, outbox):
    playbook = henshin.playbook / "playbook.toml"
    sample = playbook.read_text()
    hours = sample[sample.index("[hours]") : sample.index("[limits]")]
    henshin.edit_playbook(f"{hours}[limits]", "[limits]\napproval_hours = 0.0001")
    await henshin.start()
    escalated = await henshin.reaches(await henshin.submit(), "escalated", round=2)
    assert escalated.reason == "Nobody approved the reply in time."
    with pytest.raises(Refused, match="no reply to approve"):
        await henshin.give(escalated)

    playbook.write_text(sample)
    await henshin.setup()
    await henshin.give(escalated, "edited", answer=Answer(action="send_opening_hours"))
    await henshin.give(await henshin.reaches(escalated.id, "awaiting_approval", round=3))
    await henshin.reaches(escalated.id, "sent")
    assert len(outbox.messages()) == 1


async def test_deny_take_over_and_revise_send_nothing(henshin, outbox):
    await henshin.start()
    for verdict, fields, state in (
        ("denied", {"note": "Wrong shop."}, "closed"),
        ("denied", {"by_hand": True}, "escalated"),
        ("taken_over", {}, "closed"),
        ("revise", {"note": "Shorter."}, "escalated"),
    ):
        case = await henshin.waiting()
        await henshin.give(case, verdict, **fields)
        await henshin.reaches(case.id, state)
    assert outbox.messages() == []


async def test_policy_approves_an_action_set_to_never_ask(henshin, outbox):
    henshin.edit_playbook("[actions.send_opening_hours]", '[actions.send_opening_hours]\nask = "never"')
    await henshin.start()
    other = await henshin.waiting(mail("Where is my order A-1002?"))
    case = await henshin.submit()
    await henshin.reaches(case, "sent")
    assert (await henshin.bus.journal.read(Reviewed, case, 1)).by == "policy:never"
    assert await henshin.bus.journal.read(Reviewed, other.id, 1) is None
    assert len(outbox.messages()) == 1


async def test_the_command_line_goes_on_past_a_refused_item_and_exits_1(henshin, outbox, tmp_path):
    await henshin.start()
    box = b"".join(
        b"From x Mon Jan  4 09:00:00 2027\n" + mail(subject=f"Hours {n}") + b"\n" for n in range(2)
    )
    (tmp_path / "two.mbox").write_bytes(box)
    submitted = await henshin.cli("submit", tmp_path / "absent.eml", *[tmp_path / "two.mbox"] * 2, "--json")
    assert (submitted.code, [row["new"] for row in submitted.rows]) == (1, [True, True, False, False])
    assert "absent.eml: No such file" in submitted.err
    one, two = [await henshin.reaches(row["case"], "awaiting_approval") for row in submitted.rows[:2]]

    unasked = await henshin.cli("approve", "--all")
    assert (unasked.code, "--yes" in unasked.err) == (1, True)
    approved = await henshin.cli("approve", f"{one.id}@{two.digest}", "feedbeef", f"{two.id}@{two.digest}")
    assert (approved.code, approved.out.split()) == (1, [two.id, "approved"])
    await eventually(outbox.messages)
    (row,) = (await henshin.cli("cases", "--state", "awaiting_approval", "--json")).rows
    assert (row["id"], row["from"], row["digest"]) == (one.id, "alex@example.org", one.digest)
