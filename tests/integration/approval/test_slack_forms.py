"""What a person can finish in Slack, and what the channel is told of things that happen elsewhere."""

from datetime import timedelta

from henshin_approval.slack import autonomy_posts
from henshin_contracts import Prepared
from henshin_runtime.clock import utc_now
from henshin_runtime.stores.send_controls import StopSwitch
from tests.support.autonomy import allow, arrives, earn
from tests.support.console import Approver
from tests.support.harness import eventually, mail
from tests.support.standins.slack import buttons
from tests.support.standins.slack_fixture import card, opened, slack_fixture  # noqa: F401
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

    tomorrow = utc_now() + timedelta(days=1)
    monkeypatch.setattr(autonomy_posts, "opening_today", lambda *_: tomorrow)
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
