import pytest

from henshin_approval.verdicts import track_record
from henshin_approval.verdicts.policy import Policy
from henshin_approval.verdicts.track_record import TrackRecord
from henshin_cli.commands.replay import redeliver
from henshin_contracts import Observed, Prepared, event_subject
from henshin_contracts.requests import Resolve
from henshin_runtime.app.service import Service, Stores
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused
from henshin_runtime.stores.autonomy import Setback
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.telemetry.tracing import event_envelope
from henshin_runtime.views.view import View
from tests.support.autonomy import SENDERS, allow, arrives, earn
from tests.support.decisions import decide, last, waiting
from tests.support.harness import eventually, mail
from tests.support.standins.slack_fixture import idle


async def test_the_right_is_earned_for_one_language_and_lost_at_a_complaint_or_denial(henshin, monkeypatch):
    allow(henshin, "earned")
    await henshin.start()
    automatic = await earn(henshin)
    japanese = await arrives(henshin, "営業時間を教えてください。")
    assert (japanese.action, japanese.state) == ("send_opening_hours", "awaiting_approval")

    await henshin.bus.journal.append(Observed(**event_envelope(automatic.id), effect="complained"))
    await earn(henshin)

    with monkeypatch.context() as patch:
        patch.setattr(track_record, "sampled", lambda *_: True)
        sample = await arrives(henshin)
    await henshin.give(sample, "denied")
    assert (await arrives(henshin)).state == "awaiting_approval"


async def test_a_lagging_view_or_an_erased_denial_never_gives_the_right_back(henshin, monkeypatch):
    allow(henshin, "earned")
    await henshin.start()
    denied = await arrives(henshin)
    await earn(henshin)
    prepared = await henshin.bus.journal.require(Prepared, denied.id, 1)
    prepared = prepared.model_copy(update={"case": "unjudged"})

    # A replica whose view has stopped just before the denial.
    replica = Service("approval", henshin.env, Stores())
    await replica.bus.connect()
    await replica.playbooks.refresh()
    view = View(replica, [TrackRecord()])
    await view.__aenter__()
    with view.db:
        rows = [(str(n), prepared.outcome.template, prepared.author, 1.0, True) for n in range(9)]
        view.db.executemany("INSERT INTO track_record VALUES (?, ?, ?, ?, ?)", rows)

    async def behind():
        raise Refused("rebuilding", "Behind.")

    monkeypatch.setattr(view, "caught_up", behind)
    assert await Policy(replica, view).approves(prepared) is None
    await view.__aexit__()
    await replica.bus.close()

    await henshin.give(denied, "denied")

    async def kept():
        return [one async for one in henshin.bus.bucket("controls", Setback).items("setback.*")]

    await eventually(kept)
    await idle(henshin)
    await henshin.stop("approval")
    stream = henshin.bus.journal.stream
    async for stored in stream.walk(event_subject(henshin.bus.prefix, "*", denied.id)):
        await stream.delete(stored.sequence)
    for path in (henshin.playbook.parent / "data/views").glob("approval-*.sqlite*"):
        path.unlink()
    await henshin.start("approval")
    assert (await arrives(henshin)).state == "awaiting_approval"


async def test_policy_answers_one_address_only_so_often(henshin):
    allow(henshin, "never")
    henshin.edit_playbook("[limits]", "[limits]\npolicy_replies_per_address = 2")
    await henshin.start()
    states = [(await arrives(henshin, sender="loop@example.org")).state for _ in range(3)]
    assert states == ["sent", "sent", "awaiting_approval"]


async def test_an_earned_right_keeps_to_the_cap_and_a_replay_sends_nothing_that_was_left_to_a_person(henshin):
    allow(henshin, "earned")
    henshin.edit_playbook("[limits]", "[limits]\npolicy_replies_per_address = 1")
    await henshin.start()
    early = await arrives(henshin)
    automatic = await earn(henshin)
    capped = await arrives(henshin, sender=automatic.address)
    await redeliver(henshin.bus, "approval")
    await idle(henshin)
    assert [case.id for case in await henshin.cases("awaiting_approval")] == [early.id, capped.id]


async def test_pause_holds_approved_mail_on_every_executor_until_resume(henshin, outbox):
    await henshin.start()
    await henshin.start("executor")
    cases = [await henshin.waiting(mail(sender=next(SENDERS))) for _ in range(6)]
    assert (await henshin.cli("pause")).code == 0
    for case in cases:
        await henshin.give(case)
    for case in cases:
        assert "paused by cli:" in (await henshin.reaches(case.id, "scheduled")).reason
    assert outbox.messages() == []
    assert (await henshin.cli("resume")).code == 0
    for case in cases:
        await henshin.reaches(case.id, "sent")
    assert sorted(one["To"] for one in outbox.messages()) == sorted(case.address for case in cases)


@pytest.mark.parametrize("loss", ["denied", "taken_over", "complained", "playbook"])
async def test_what_policy_approved_under_a_lost_right_goes_to_a_person(henshin, outbox, monkeypatch, loss):
    allow(henshin, "earned")
    await henshin.start("executor", "approval")
    for name in ("first", "second"):
        await henshin.give(await waiting(henshin, name))
        await henshin.reaches(name, "sent")
    await StopSwitch(henshin.bus).set(paused=True, by="ops")
    held = [await decide(henshin, f"held{number}") for number in range(2)]
    for case in held:
        await henshin.reaches(case, "scheduled")
    monkeypatch.setattr(track_record, "sampled", lambda *_: True)
    await henshin.give(await waiting(henshin, "by_a_person"))

    if loss == "complained":
        await henshin.bus.journal.append(Observed(**event_envelope("first"), effect="complained"))
        await henshin.reaches(held[0], "failed")
    elif loss == "playbook":
        henshin.edit_playbook('ask = "earned"', 'ask = "always"')
        await henshin.setup()
    else:
        # Three unchanged of five are below the threshold.
        for name in ("sample", "another"):
            await henshin.give(await waiting(henshin, name), loss)
    await StopSwitch(henshin.bus).set(paused=False, by="ops")
    for case in held:
        await henshin.reaches(case, "failed")
        assert (await last(henshin, case)).code == "right_lost"
    await henshin.reaches("by_a_person", "sent")
    assert len(outbox.messages()) == 3

    await ask(henshin.bus, Resolve(case=held[0], resolution="send_again", user="test"))
    await henshin.reaches(held[0], "sent")
