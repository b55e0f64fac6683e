import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from henshin_contracts import Settled
from henshin_contracts.requests import Cancel
from henshin_executor.send.delivery import Delivery
from henshin_runtime.bus.requests import ask
from henshin_runtime.clock import using_clock
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.stores.smtp_health import SmtpHealth, next_try
from tests.support.decisions import last, waiting
from tests.support.harness import eventually
from tests.support.probe import timers_are

BUSY = "451 4.3.0 Try later"


async def held(henshin, *cases):
    for case in cases:
        await henshin.give(await waiting(henshin, case))
        await henshin.reaches(case, "scheduled")
    return cases


async def test_paused_mail_is_left_alone_until_it_is_cancelled_resumed_or_out_of_date(
    henshin, smtp, monkeypatch
):
    await henshin.start("executor", "approval")
    await StopSwitch(henshin.bus).set(paused=True, by="ops")
    await held(henshin, "old")
    henshin.clock.ahead = timedelta(days=1)
    await held(henshin, "cancelled", "resumed")
    await timers_are(henshin, "executor", 3)
    with monkeypatch.context() as patch:
        calls = []
        patch.setattr(Delivery, "deliver", lambda *arguments: calls.append(arguments))
        henshin.clock.ahead += timedelta(hours=1)
        # Nothing is to happen, so there is no condition to wait on.
        await asyncio.sleep(2.5)
        assert calls == []

    await ask(henshin.bus, Cancel(case="cancelled", user="test"))
    await henshin.reaches("cancelled", "closed")
    henshin.clock.ahead = (await henshin.bus.journal.load("old")).command.window.not_after - datetime.now(UTC)
    await henshin.reaches("old", "failed")
    await StopSwitch(henshin.bus).set(paused=False, by="ops")
    await henshin.reaches("resumed", "sent")
    assert len(smtp.accepted) == 1


async def test_the_time_shown_follows_the_hours_and_the_mail_leaves_at_it(henshin, smtp):
    today = datetime.now(UTC).date()
    week = '["mon", "tue", "wed", "thu", "fri", "sat", "sun"]'
    hours = f'hours = {{ days = {week}, opens = "09:00", timezone = "UTC", closures = [{today}] }}'
    henshin.edit_playbook("[actions.send_opening_hours]", f"[actions.send_opening_hours]\n{hours}")
    await henshin.start("executor", "approval")
    await held(henshin, "night")
    henshin.edit_playbook(hours, hours.replace("09:00", "11:30"))
    await henshin.setup()
    settled = await eventually(lambda: henshin.bus.journal.read(Settled, "night", 2))
    assert f"{settled.retry_at:%R}" == "11:30"
    assert "11:30" in (await henshin.reaches("night", "scheduled")).reason
    henshin.clock.ahead = settled.retry_at - datetime.now(UTC)
    await henshin.reaches("night", "sent")


async def test_capped_mail_leaves_in_the_next_hour_or_when_the_cap_is_raised(henshin, smtp):
    henshin.edit_playbook("sends_per_hour = 5000", "sends_per_hour = 1")
    henshin.clock.ahead = timedelta(minutes=60 - datetime.now(UTC).minute)
    await henshin.start("executor", "approval")
    await henshin.give(await waiting(henshin, "first"))
    await henshin.reaches("first", "sent")
    cases = await held(henshin, "a", "b")
    henshin.clock.ahead += timedelta(hours=1)
    await eventually(lambda: len(smtp.accepted) == 2)
    (left,) = await eventually(lambda: henshin.cases("scheduled"))
    with using_clock(henshin.clock):
        shown = await next_try(henshin.bus, await last(henshin, left.id), "")
    assert timedelta(0) < shown - henshin.clock.now() <= timedelta(hours=1)

    henshin.edit_playbook("sends_per_hour = 1", "sends_per_hour = 2")
    await henshin.setup()
    for case in cases:
        await henshin.reaches(case, "sent")


@pytest.mark.parametrize("news", ["try now", "resume", "another mail goes out"])
async def test_mail_that_waits_for_a_failing_server_wakes_at_news_of_it(henshin, smtp, news):
    henshin.use_timings(send_backoff=(1800,))
    smtp.fault = lambda step: BUSY if step == "end" else None
    await henshin.start("executor", "approval")
    cases, health = await held(henshin, "a", "b"), SmtpHealth(henshin.bus)
    outage = await health.outage()
    assert BUSY in await health.reason(outage)
    assert await next_try(henshin.bus, await last(henshin, "a"), "") == outage.retry_at

    smtp.fault = lambda step: None
    if news == "try now":
        await health.try_now()
    elif news == "resume":
        await StopSwitch(henshin.bus).set(paused=False, by="ops")
    else:
        await henshin.give(await waiting(henshin, "fresh"))
    for case in cases:
        await henshin.reaches(case, "sent")
    assert await health.outage() is None


async def test_mail_wakes_when_a_server_that_could_not_be_reached_is_back(henshin, smtp):
    henshin.use_timings(send_backoff=(1800,), smtp_probe=0.1)
    smtp.fault = lambda step: "drop" if step == "connect" else None
    await henshin.start("executor", "approval")
    await held(henshin, "a")
    await eventually(lambda: smtp.seen["connect"] > 2)
    smtp.fault = lambda step: None
    await henshin.reaches("a", "sent")
    assert (await last(henshin, "a")).attempt == 2


async def test_a_greylisted_mail_is_not_tried_again_after_each_other_mail(henshin, smtp):
    henshin.use_timings(send_backoff=(1800,))
    smtp.script("rcpt", BUSY, None, BUSY)
    await henshin.start("executor", "approval")
    await held(henshin, "grey")
    for case in ("a", "b"):
        await henshin.give(await waiting(henshin, case))
        await henshin.reaches(case, "sent")
        await eventually(lambda: henshin.bus.journal.read(Settled, "grey", 2))
    assert await SmtpHealth(henshin.bus).outage() is None
    assert (await last(henshin, "grey")).attempt == 2
    henshin.clock.ahead = timedelta(minutes=31)
    await henshin.reaches("grey", "sent")
