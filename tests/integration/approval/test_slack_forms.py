"""What a person can finish in Slack, and what the channel is told of things that happen elsewhere."""

from copy import deepcopy
from datetime import timedelta

import pytest

from henshin_approval.slack import autonomy_posts, daily_list
from henshin_contracts import Answer, Deliberation, Prepared, Resolved, ToolCall
from henshin_contracts.identity import member_id
from henshin_contracts.requests import Resolve
from henshin_decision_agent.context.tools import UNAVAILABLE
from henshin_runtime.bus.requests import ask
from henshin_runtime.clock import utc_now
from henshin_runtime.stores.send_controls import StopSwitch
from tests.support.autonomy import allow, arrives, earn
from tests.support.campaigns import add_club, members, signal
from tests.support.console import Approver
from tests.support.decisions import decide
from tests.support.harness import eventually, mail
from tests.support.standins.slack import CHANNEL, buttons
from tests.support.standins.slack_fixture import card, idle, opened, slack_fixture  # noqa: F401
from tests.support.standins.slack_rules import shown
from tests.support.standins.smtp import DROP, SmtpServer


def choices(message):
    return {one["action_id"] for one in buttons(message)}


async def posted(slack, words):
    return (await eventually(lambda: [one for one in slack.messages if words in shown(one)]))[0]


async def test_an_escalation_is_answered_with_a_picked_action_and_denied_by_closing(henshin, slack):
    await henshin.start()
    case = await henshin.submit(mail("I want a refund."))
    escalation = await card(slack, case)
    assert "revise" not in choices(escalation)
    assert "next" not in {
        block.get("block_id") for block in (await opened(slack, escalation, "deny"))["blocks"]
    }

    pick = await opened(slack, escalation, "pick")
    assert "order_id" in (await slack.submit(pick, text="send_order_status"))["errors"]["text"]
    assert await slack.submit(pick, text="send_order_status", **{"argument.order_id": "A-1002"}) == {}
    assert "A-1002" in shown(await card(slack, case, 2))
    assert (await henshin.bus.journal.require(Prepared, case, 2)).outcome.action == "send_order_status"
    assert not slack.rejected


async def test_typed_text_outlasts_a_newer_mail_and_the_new_form_shows_both_mails(henshin, slack):
    await henshin.start()
    first = await henshin.waiting(mail(Message_ID="<first@example.org>"))
    form = await opened(slack, await card(slack, first.id), "edit")
    second = await henshin.submit(mail("Any news?", "Re: Question", In_Reply_To="<first@example.org>"))
    await card(slack, second)

    anew = (await slack.submit(form, text="We open at ten."))["view"]
    assert all(words in str(anew) for words in ("opening hours", "Any news?", "We open at ten."))
    assert await slack.submit(anew) == {}
    assert "We open at ten." in shown(await card(slack, second, 2))


async def test_a_pause_is_posted_and_a_held_reply_says_so_and_can_be_cancelled(henshin, slack, outbox):
    await henshin.start()
    case = await henshin.waiting()
    message = await card(slack, case.id)
    await StopSwitch(henshin.bus).set(paused=True, by="cli:ops")
    await posted(slack, "paused")
    await slack.click(message, "approve")
    await eventually(lambda: "paused" in shown(message) and choices(message) == {"cancel"})
    await slack.click(message, "cancel")
    await eventually(lambda: "Cancelled" in shown(message))
    await StopSwitch(henshin.bus).set(paused=False, by="cli:ops")
    await henshin.sent(mail(sender="kim@example.org"))
    assert [one["To"] for one in outbox.messages()] == ["kim@example.org"]


async def test_a_doubt_names_the_customer_and_is_resolved_in_slack(henshin, slack):
    async with SmtpServer() as smtp:
        henshin.env["HENSHIN_SMTP_URL"] = smtp.url
        del henshin.env["HENSHIN_SENT_URL"]
        smtp.script("accepted", DROP)
        await henshin.start()
        case = await henshin.waiting(mail(subject="Holiday hours"))
        message = await card(slack, case.id)
        await henshin.give(case)
        await henshin.reaches(case.id, "delivery_unknown")
        await eventually(lambda: "was_sent" in choices(message) and slack.thread(message))
        assert all(
            words in shown(slack.thread(message)[0]) for words in ("alex@example.org", "Holiday hours")
        )
        await slack.click(message, "was_sent")
        await henshin.reaches(case.id, "sent")
        await posted(slack, "confirmed that it was sent")
        await eventually(lambda: not choices(message))
    assert (len(smtp.accepted), slack.rejected) == (1, [])


async def test_what_policy_sent_is_marked_listed_and_can_be_called_wrong(henshin, slack, monkeypatch):
    allow(henshin, "earned")
    henshin.use_timings(reminder_sweep=0.2)
    await henshin.start()
    automatic = await henshin.reaches((await earn(henshin)).id, "sent")
    await posted(slack, "has earned approval by policy")
    assert automatic.approved_by == "policy:earned"

    opening = utc_now() + timedelta(minutes=1)
    monkeypatch.setattr(autonomy_posts, "opening_today", lambda *_: opening)
    assert automatic.id[:8] in shown(await posted(slack, "since the last list: 1"))

    async with Approver(henshin) as approver:
        await approver.sign_in()
        assert len((await approver.get("/", tab="policy")).html.css(".row")) == 1
        assert (await approver.http.get("/export?format=csv")).text.count(',"policy",') == 1
        page = await approver.submit(await approver.case(automatic.id), "/object", note="Closed that day")
        assert "Demo marked the reply as wrong" in page.text()
        assert automatic.id in (await approver.http.get("/export?format=csv&state=denied")).text
    await posted(slack, "has lost approval by policy")
    assert (await arrives(henshin)).state == "awaiting_approval"


async def test_the_last_digest_comes_although_policy_has_been_switched_off(henshin, slack, monkeypatch):
    monkeypatch.setattr(autonomy_posts, "opening_today", lambda *_: None)
    allow(henshin, "never")
    await henshin.start()
    automatic = await henshin.reaches(await henshin.submit(), "sent")
    henshin.edit_playbook('ask = "never"', 'ask = "always"')
    await henshin.setup()

    opening = utc_now() + timedelta(minutes=1)
    monkeypatch.setattr(autonomy_posts, "opening_today", lambda *_: opening)
    assert automatic.id[:8] in shown(await posted(slack, "since the last list: 1"))


@pytest.mark.parametrize("fault", ["is_archived", "ekm_access_denied"])
async def test_a_broken_channel_holds_up_no_other_and_catches_up(henshin, slack, monkeypatch, fault):
    """Henshin knows a remedy for the first fault, and none for the second."""
    channels = {"support": CHANNEL, "billing": "C0BILLING", "info": "C0INFO"}
    for name in ("billing", "info"):
        henshin.edit_playbook(
            new=f'[mailboxes.{name}]\naddress = "{name}@example.com"\nslack_channel = "{channels[name]}"'
        )
    slack.channels |= set(channels.values())
    opening = None
    for module in (autonomy_posts, daily_list):
        monkeypatch.setattr(module, "opening_today", lambda *_: opening)
    allow(henshin, "never")
    await henshin.start()
    for name in channels:
        fields = {"sender": f"{name}@example.org", "To": f"{name}@example.com"}
        await henshin.reaches(await henshin.submit(mail(**fields)), "sent")
        await card(slack, await henshin.submit(mail("I want a refund.", **fields)))

    def told(words):
        return sorted(one["channel"] for one in slack.messages if words in one["text"])

    news = ("Sending is paused", "since the last list", "still wait for a person")
    slack.broken = dict.fromkeys((CHANNEL, "C0BILLING"), fault)
    opening = utc_now() + timedelta(minutes=1)
    await StopSwitch(henshin.bus).set(paused=True, by="cli:ops")
    await eventually(lambda: all(told(words) == ["C0INFO"] for words in news))
    slack.broken = {}
    await eventually(lambda: all(told(words) == sorted(channels.values()) for words in news))


async def test_whoever_comes_second_reads_who_was_first(henshin, slack):
    await henshin.start()
    case = await henshin.waiting()
    form = await opened(slack, await card(slack, case.id), "edit")
    await henshin.give(case, "edited", answer=Answer(text="We open at nine."))
    await card(slack, case.id, 2)
    assert (await slack.submit(form, text="We open at ten."))["errors"]["text"] == (
        "Nothing was done, because this has changed since you opened it. "
        "Edited by test (command line). Its state is now: Awaiting approval."
    )


async def test_a_card_names_only_the_tools_that_found_something(henshin, slack):
    await henshin.start("executor", "approval")
    results = {"history": [], "lookup": UNAVAILABLE, "search_knowledge": [{"page": "hours"}]}
    calls = tuple(ToolCall(tool=tool, arguments={}, result=result) for tool, result in results.items())
    await decide(henshin, "asked", deliberation=Deliberation(decider="a model", tool_calls=calls))
    assert "Sources: search_knowledge" in shown(await card(slack, "asked"))


async def campaign(henshin, slack, smtp):
    """Its id and its card, once it has failed."""
    henshin.env["HENSHIN_SMTP_URL"] = smtp.url
    del henshin.env["HENSHIN_SENT_URL"]
    add_club(henshin, members(2))
    await henshin.start()
    case = await signal(henshin, "news")
    message = await card(slack, case)
    await slack.click(message, "approve")
    await eventually(lambda: "0 of 2 sent" in shown(message))
    return case, message


async def test_a_stale_click_on_a_campaigns_card_sends_no_member_again(henshin, slack):
    async with SmtpServer() as smtp:
        smtp.script("rcpt", *["550 5.7.1 Refused"] * 4)
        case, message = await campaign(henshin, slack, smtp)
        stale = deepcopy(message)
        await slack.click(message, "send_again")
        await eventually(lambda: {one["value"] for one in buttons(message)} == {f"{case} 2"})

        await slack.click(stale, "send_again")
        (told,) = await eventually(lambda: slack.ephemerals)
        assert "Sending again by Mika. Its state is now: Not sent." in told["text"]
        await idle(henshin)
        assert await henshin.bus.journal.read(Resolved, member_id(case, 1, members(2)[0]), 2) is None
        assert smtp.accepted == []

        await slack.click(message, "send_again")
        await eventually(lambda: "Sent to 2 of 2" in shown(message))
    assert slack.rejected == []


async def test_a_campaigns_card_follows_its_doubtful_members_to_the_end(henshin, slack):
    async with SmtpServer() as smtp:
        smtp.script("accepted", DROP, DROP)
        case, message = await campaign(henshin, slack, smtp)
        assert ("Delivery unknown 2" in shown(message), choices(message)) == (True, set())
        first, last = (member_id(case, 1, address) for address in members(2))
        await ask(henshin.bus, Resolve(case=first, resolution="was_sent", user="test"))
        await eventually(lambda: "1 of 2 sent · Delivery unknown 1" in shown(message))
        await ask(henshin.bus, Resolve(case=last, resolution="was_sent", user="test"))
        await eventually(lambda: "Sent: Sent to 2 of 2 recipients." in shown(message))
        await eventually(lambda: any("Sent to 2 of 2" in shown(one) for one in slack.thread(message)))
    assert (len(smtp.accepted), slack.rejected) == (2, [])
