"""A page offers only what can work, and says what policy and the waits have done."""

from datetime import timedelta

from henshin_approval.verdicts import track_record
from henshin_contracts import Deliberation
from henshin_contracts.requests import Cancel
from henshin_runtime.bus.requests import ask
from tests.support.autonomy import allow, arrives, earn
from tests.support.campaigns import add_club, members, signal
from tests.support.console import Approver
from tests.support.decisions import waiting
from tests.support.harness import mail
from tests.support.standins.slack_fixture import idle


async def test_a_case_offers_only_the_answers_that_can_work(henshin):
    add_club(henshin, members(1))
    await henshin.start()
    local = await henshin.waiting()
    event = await henshin.reaches(
        await signal(henshin, "payment_failed", key="order-77-declined", customer_id="C-0"), "escalated"
    )
    campaign = await henshin.reaches(await signal(henshin, "news"), "awaiting_approval")
    await henshin.stop("decision-agent")
    by_model = await waiting(henshin, "hours", deliberation=Deliberation(decider="a model"))
    async with Approver(henshin) as approver:
        await approver.sign_in()

        async def offers(case):
            page = await approver.case(case.id)
            return [one for one in ("#write", "#revise", "#pick [type=file]") if page.html.css_first(one)]

        assert await offers(by_model) == ["#write", "#revise", "#pick [type=file]"]
        assert await offers(local) == ["#write", "#pick [type=file]"]
        assert await offers(event) == await offers(campaign) == []

        found = (await approver.get("/", q="order-77-declined", tab="all")).values(".row a", "href")
        assert [event.id in one for one in found] == [True]
        assert (await approver.case(campaign.id)).text("h1") == "News"
        assert "1 recipient" in (queue := (await approver.get("/")).text("#rows"))
        assert "1 recipients" not in queue


async def test_a_reply_says_why_policy_left_it_to_a_person_and_when_policy_wrote_last(henshin, monkeypatch):
    allow(henshin, "earned")
    henshin.edit_playbook("[limits]", "[limits]\npolicy_replies_per_address = 1")
    await henshin.start()
    ordinary, automatic = await arrives(henshin), await earn(henshin)
    await henshin.reaches(automatic.id, "sent")
    ours = (await henshin.bus.journal.load(automatic.id)).command.message_id
    capped = await arrives(henshin, sender=automatic.address)
    answer = await henshin.submit(mail("I want a refund.", sender=automatic.address, In_Reply_To=ours))
    async with Approver(henshin) as approver:
        await approver.sign_in()

        async def notes(case):
            await idle(henshin)
            return (await approver.case(case.id)).text("#reply p[class=notice]")

        assert await notes(ordinary) == ""
        assert "as often as it may today" in await notes(capped)
        assert "Policy sent our last reply" in await notes(await henshin.reaches(answer, "escalated"))
        monkeypatch.setattr(track_record, "sampled", lambda *_: True)
        assert "one of the samples that a person checks" in await notes(await arrives(henshin))


async def test_a_wait_shows_in_the_mailboxs_zone_and_a_cancel_is_no_failure(henshin):
    tomorrow = henshin.clock.now().date() + timedelta(days=1)
    closed = ", ".join(str(tomorrow - timedelta(days=n)) for n in range(3))
    rules = f"valid_days = 30\nhours = {{ closures = [{closed}] }}"
    henshin.edit_playbook("[actions.send_opening_hours]", f"[actions.send_opening_hours]\n{rules}")
    await henshin.start()
    case = await henshin.waiting()
    await henshin.give(case)
    assert " UTC" in (await henshin.reaches(case.id, "scheduled")).reason
    async with Approver(henshin) as approver:
        await approver.sign_in()
        held = (await approver.case(case.id)).text("#reply, #timeline")
        assert (" JST" in held, "UTC" in held) == (True, False)

        await ask(henshin.bus, Cancel(case=case.id, user="test"))
        await henshin.reaches(case.id, "closed")
        approver.http.headers["Accept-Language"] = "ja"
        cancelled = (await approver.case(case.id)).text("#standing, #reply, #timeline")
        assert ("取り消し" in cancelled, "送信失敗" in cancelled) == (True, False)
