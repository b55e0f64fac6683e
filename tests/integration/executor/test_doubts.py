from datetime import timedelta

import pytest

from henshin_contracts import Observed
from henshin_contracts.requests import Resolve
from henshin_runtime.bus.requests import ask
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.telemetry.tracing import event_envelope
from tests.support.console import Approver
from tests.support.decisions import last, waiting
from tests.support.harness import eventually
from tests.support.probe import timers_are
from tests.support.standins.smtp import DROP


async def in_doubt(henshin, smtp, step="accepted"):
    smtp.script(step, DROP)
    await henshin.start("executor", "approval")
    await henshin.give(await waiting(henshin, "doubt"))
    await henshin.reaches("doubt", "delivery_unknown")


async def send_again(henshin):
    await ask(henshin.bus, Resolve(case="doubt", resolution="send_again", user="test"))


async def test_a_mail_that_is_delivered_after_the_line_dropped_ends_as_sent(henshin, smtp, outbox):
    await in_doubt(henshin, smtp)
    outbox.deliver(smtp.accepted[0].raw)
    assert "found in the sent mailbox" in (await henshin.reaches("doubt", "sent")).reason
    assert len(smtp.accepted) == 1


@pytest.mark.parametrize("reader", ["trace", "console"])
async def test_reading_a_mail_back_ends_the_doubt_after_the_looking_has_stopped(
    henshin, smtp, outbox, reader
):
    await in_doubt(henshin, smtp)
    henshin.clock.ahead = timedelta(days=2)
    await timers_are(henshin, "executor", 0)
    outbox.deliver(smtp.accepted[0].raw)
    if reader == "console":
        async with Approver(henshin) as approver:
            await approver.sign_in()
            page = await approver.case("doubt")
        assert "Read back from the sent mailbox" in page.text()
        assert "Delivery unknown" not in page.text("#standing")
    trace = await henshin.trace("doubt")
    assert (trace.message.source, trace.state) == ("sent_mailbox", "sent")


async def test_a_repeat_that_a_person_asked_for_is_dropped_if_the_first_has_shown_up(henshin, smtp, outbox):
    await in_doubt(henshin, smtp)
    await StopSwitch(henshin.bus).set(paused=True, by="ops")
    await send_again(henshin)
    await henshin.reaches("doubt", "scheduled")
    outbox.deliver(smtp.accepted[0].raw)
    await StopSwitch(henshin.bus).set(paused=False, by="ops")
    await henshin.reaches("doubt", "sent")
    assert len(smtp.accepted) == 1


async def test_a_repeat_that_cannot_be_checked_is_sent_only_when_asked_for_twice(henshin, smtp, outbox):
    henshin.env["HENSHIN_SENT_URL"] = f"{outbox.url}/no-such-path"
    await in_doubt(henshin, smtp, "end")
    await send_again(henshin)
    assert "could not be checked" in (await henshin.reaches("doubt", "delivery_unknown")).reason
    assert not smtp.accepted
    await send_again(henshin)
    await henshin.reaches("doubt", "sent")
    assert len(smtp.accepted) == 1


@pytest.mark.parametrize(("late", "state", "mails"), [("deferred", "sent", 1), ("failed", "failed", 0)])
async def test_a_late_result_that_says_nothing_went_out_ends_the_doubt(henshin, smtp, late, state, mails):
    del henshin.env["HENSHIN_SENT_URL"]
    await in_doubt(henshin, smtp, "end")
    await henshin.bus.journal.append(
        Observed(**event_envelope("doubt"), effect="late_result", key="1", detail={"result": late})
    )
    await henshin.reaches("doubt", state)
    assert (await eventually(lambda: last(henshin, "doubt"))).attempt == 2
    assert len(smtp.accepted) == mails
