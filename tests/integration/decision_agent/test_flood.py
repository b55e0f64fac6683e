import asyncio
from datetime import timedelta

from tests.support.assistant import gemini_fixture  # noqa: F401
from tests.support.console import Approver
from tests.support.harness import eventually, mail


async def test_one_senders_flood_costs_few_model_calls_and_one_row_and_nothing_is_dropped(henshin, gemini):
    henshin.edit_playbook(new="[budgets]\nmails_per_sender = 3")
    await henshin.start("ingest", "decision-agent", "decision-agent", "executor", "approval")
    flood = [mail(subject=f"Alert {n}", sender=f"robot+{n}@example.org") for n in range(12)]
    await asyncio.gather(*map(henshin.submit, flood))

    async def decided():
        cases = await henshin.cases()
        return all(case.state != "working" for case in cases) and cases

    cases = await eventually(decided)
    limited = [case for case in cases if "budgets.mails_per_sender" in case.reason]
    assert (len(cases), [case.state for case in limited]) == (12, ["escalated"] * 9)
    assert len(gemini.requests) == 3

    await henshin.submit(mail(sender="customer@example.org"))
    await eventually(decided)
    assert len(gemini.requests) == 4
    async with Approver(henshin) as approver:
        queue = await approver.sign_in()
        assert (len(queue.html.css(".row")), queue.text(".flood")) == (2, "11 more from robot@example.org")
        assert len((await approver.get(*queue.values(".flood a", "href"))).html.css(".row")) == 12

    henshin.clock.ahead = timedelta(days=1)
    await henshin.submit(mail(sender="robot@example.org"))
    await eventually(lambda: len(gemini.requests) == 5)
