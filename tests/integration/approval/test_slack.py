import asyncio
import re
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from henshin_approval.slack import daily_list
from henshin_approval.slack.card_sync import CardSync
from henshin_contracts import Answer, Notified, Prepared, Reviewed
from henshin_contracts.quoting import split_quote
from henshin_contracts.requests import ListParked
from henshin_runtime.bus.requests import replies
from henshin_runtime.errors import Later, NotReady, Refused
from henshin_runtime.slack.blocks import plain, section
from henshin_runtime.slack.client import Slack, SlackSettings, check_slack
from henshin_runtime.slack.posts import Place, Post, Posts
from henshin_runtime.stores.send_controls import StopSwitch
from tests.support.harness import ROOT, eventually, mail
from tests.support.standins.slack import APPROVER, CHANNEL, buttons
from tests.support.standins.slack_fixture import (
    card,
    idle,
    named,
    opened,
    slack_fixture,  # noqa: F401
)
from tests.support.standins.slack_rules import live, shown

HELLO = Post("Hello", [section(plain("Hello"))])


async def patiently(work):
    """Does what a consumer does with `Later`."""
    while True:
        try:
            return await work()
        except Later as later:
            await asyncio.sleep((later.until - datetime.now(UTC)).total_seconds())


async def poster(henshin):
    if henshin.bus is None:
        await henshin.setup()
    return Posts(Slack(SlackSettings.read(henshin.env)), henshin.bus)


async def test_a_card_shows_the_exact_reply_and_only_an_approvers_first_click_sends_it(
    henshin, slack, outbox
):
    await henshin.start()
    await henshin.start("approval", "notifier")
    lure = "<!channel> <@U0BOSS> <https://example.net|pay here>"
    case = await henshin.waiting(mail(f"Where is my order A-1002? {lure}", f"Order {lure}"))
    first = await card(slack, case.id)
    command = (await henshin.bus.journal.require(Prepared, case.id, 1)).outcome
    for wanted in (lure, command.text, "To: alex@example.org", "send_order_status/v1.en", "orders A-1002"):
        assert wanted in shown(first)
    assert re.search("Received <!date.*Owner: nobody · Expires <!date.*/cases/", live(first))
    assert not re.search("!channel|U0BOSS|example.net", live(first))
    assert first["unfurl_links"] is first["unfurl_media"] is False

    await slack.click(first, "approve", user="U0STRANGER")
    (told,) = await eventually(lambda: slack.ephemerals)
    assert (told["user"], "Only approvers" in told["text"]) == ("U0STRANGER", True)
    await slack.click(first, "assign")
    await eventually(lambda: "Owner: Mika" in shown(first))

    seen = dict(first)
    await asyncio.gather(slack.click(seen, "approve"), slack.click(seen, "approve"))
    assert (await henshin.bus.journal.read(Reviewed, case.id, 1)).by == "slack:mika"
    await eventually(lambda: "Approved by Mika." in slack.ephemerals[-1]["text"])
    await eventually(lambda: "*Approved* by Mika (Slack)" in shown(first) and not buttons(first))
    await eventually(lambda: slack.thread(first))
    await idle(henshin)
    assert [one["text"] for one in slack.messages[1:]] == ["Sent."]
    assert len(outbox.messages()) == 1
    recorded = await henshin.bus.journal.read(Notified, case.id, "card-1-slack")
    assert recorded.reference == {"channel": CHANNEL, "ts": first["ts"]}

    calls = len(slack.calls)
    for service in ("approval", "notifier"):
        assert (await henshin.cli("replay", "--service", service)).code == 0
    await idle(henshin)
    assert [name for name, _ in slack.calls[calls:] if name.startswith("chat.")] == []
    assert not slack.rejected


async def test_each_verdict_opens_the_round_that_it_should_and_a_stale_card_counts_for_nothing(
    henshin, slack
):
    await henshin.start()
    journal = henshin.bus.journal
    case = (await henshin.waiting()).id
    stale = dict(await card(slack, case))
    edit = await opened(slack, stale, "edit")
    words, quotation = split_quote((await journal.require(Prepared, case, 1)).outcome.text)
    assert edit["blocks"][1]["element"]["initial_value"] == words
    assert await slack.submit(edit, text="We open at ten.") == {}
    second = await card(slack, case, 2)
    assert "We open at ten." in shown(second)
    assert split_quote((await journal.require(Prepared, case, 2)).outcome.text) == (
        "We open at ten.",
        quotation,
    )

    await slack.click(stale, "approve")
    await slack.click(stale, "deny")
    await eventually(lambda: len(slack.ephemerals) == 2)
    assert (await slack.submit(edit, text="Again"))["response_action"] == "errors"
    assert await journal.read(Reviewed, case, 2) is None

    deny = await opened(slack, second, "deny")
    assert "Only approvers" in (await slack.submit(deny, user="U0STRANGER", text="No"))["errors"]["text"]
    await slack.submit(deny, text="Wrong hours")
    third = await card(slack, case, 3)
    assert "Needs an answer" in shown(third)
    assert "approve" not in [one["action_id"] for one in buttons(third)]
    await eventually(lambda: "Wrong hours" in shown(second))

    question = await slack.mention("reply to that one")
    approval = next(service for service, _ in henshin.running if service.name == "approval")
    await CardSync(approval, await poster(henshin), view=None).follow_in(
        case, 3, Place(CHANNEL, question["ts"])
    )
    await slack.submit(await opened(slack, third, "pick"), text="send_opening_hours")
    fourth = await card(slack, case, 4)
    assert fourth["thread_ts"] == question["ts"]
    await slack.submit(await opened(slack, fourth, "deny"), text="Spam", next="close")
    assert "Spam" in (await henshin.reaches(case, "closed")).reason

    other = (await henshin.waiting(mail(sender="kim@example.org"))).id
    await slack.click(await card(slack, other), "take_over")
    assert (await henshin.reaches(other, "closed")).reason == "Taken over by slack:mika."
    assert not slack.rejected


async def test_a_long_reply_is_attached_whole_and_edited_only_in_the_console(henshin, slack):
    await henshin.start()
    case = await henshin.waiting()
    first = await card(slack, case.id)
    text = "長い返信です。" * 900 + "END"
    slack.fail("files.completeUploadExternal", "drop")
    await henshin.give(case, "edited", answer=Answer(text=text))
    await eventually(lambda: "*Edited* by test (command line)" in shown(first))
    second = await card(slack, case.id, 2)
    recorded = await eventually(lambda: henshin.bus.journal.read(Notified, case.id, "reply-2-slack"))
    assert text in slack.files[recorded.reference["file"]]["content"].decode()
    assert len([one for one in slack.thread(first) if one is not second]) == 1
    assert "The whole text is in the thread" in shown(second)
    view = await opened(slack, second, "edit")
    assert "submit" not in view
    assert f"{henshin.url('approval')}/cases/{case.id}" in shown(view)
    assert not slack.rejected


async def test_an_outage_delays_no_mail_and_afterwards_only_open_work_gets_a_card(henshin, slack):
    slack.outage = 500
    await henshin.start()
    await henshin.sent()
    waiting = await henshin.waiting(mail(sender="kim@example.org"))
    await eventually(
        lambda: len(slack.called("chat.postMessage") + slack.called("conversations.history")) > 7
    )
    slack.outage = None
    posted = await card(slack, waiting.id)
    await idle(henshin)
    assert slack.messages == [posted]
    assert "parked" not in [event["event"] for event in (await henshin.trace(waiting.id)).events]

    await eventually(lambda: slack.sockets)
    await slack.cut_sockets()
    slack.fail("chat.update", "hang")
    await eventually(lambda: len(slack.called("apps.connections.open")) > 1 and slack.sockets)
    await slack.click(posted, "approve")
    await henshin.reaches(waiting.id, "sent")


async def test_switching_slack_on_posts_nothing_for_finished_work_or_what_policy_approves(henshin, slack):
    henshin.env |= dict.fromkeys(slack.env, "")
    await henshin.start()
    await henshin.sent()
    waiting = await henshin.waiting(mail(sender="kim@example.org"))
    await henshin.stop("approval", "notifier")
    henshin.env |= slack.env
    henshin.edit_playbook("[actions.send_order_status]", '[actions.send_order_status]\nask = "never"')
    await henshin.setup()
    await henshin.start("approval", "notifier")
    await henshin.reaches(await henshin.submit(mail("Where is my order A-1002?")), "sent")
    await idle(henshin)
    assert slack.messages == [await card(slack, waiting.id)]


async def test_a_post_in_doubt_is_found_again_and_retry_after_holds_for_every_process(henshin, slack):
    posts, replica = await poster(henshin), await poster(henshin)
    slack.fail("chat.postMessage", "drop")
    with pytest.raises(Later):
        await posts.post("c1", "card-1", posts.home, HELLO)
    for number in range(20):
        slack.say(f"Chatter {number}")
    slack.fail("conversations.history", 500)
    first, second = await asyncio.gather(
        *(patiently(lambda p=p: p.post("c1", "card-1", p.home, HELLO)) for p in (posts, replica))
    )
    assert first == second
    assert [one["ts"] for one in named(slack, "c1", "card-1")] == [first.reference["ts"]]

    slack.fail("chat.postMessage", 429)
    with pytest.raises(Later):
        await posts.post("c2", "card-1", posts.home, HELLO)
    await patiently(lambda: replica.post("c2", "card-1", posts.home, HELLO))
    limited, retried = slack.called("chat.postMessage")[-2:]
    assert retried - limited >= slack.retry_after


async def test_a_process_that_dies_just_after_posting_leaves_one_card(
    henshin, slack, monkeypatch, use_timings
):
    use_timings(slack_post_lease=2)
    dying, survivor = await poster(henshin), await poster(henshin)
    call = dying.slack.call

    async def post_and_die(method, **arguments):
        await call(method, **arguments)
        raise asyncio.CancelledError

    monkeypatch.setattr(dying.slack, "call", post_and_die)
    with pytest.raises(asyncio.CancelledError):
        await dying.post("c1", "card-1", dying.home, HELLO)
    found = await patiently(lambda: survivor.made("c1", "card-1"))
    assert await survivor.post("c1", "card-1", survivor.home, HELLO) == found
    assert [one["ts"] for one in slack.messages] == [found.reference["ts"]]


async def test_processes_together_keep_to_the_channels_rate(henshin, slack, use_timings):
    use_timings(slack_post_interval=0.2)
    posters = [await poster(henshin) for _ in range(3)]
    began = asyncio.get_running_loop().time()
    await asyncio.gather(*(p.post(f"c{n}", "card-1", p.home, HELLO) for n, p in enumerate(posters * 2)))
    for turn, at in enumerate(slack.called("chat.postMessage")):
        assert at - began >= 0.2 * turn - 0.01
    assert len(slack.messages) == 6


async def test_reminders_come_before_expiry_and_daily_for_what_is_left(henshin, slack, monkeypatch):
    monkeypatch.setattr(daily_list, "opening_today", lambda *_: None)
    await henshin.start()
    case = await henshin.waiting()
    first = await card(slack, case.id)
    await slack.click(first, "assign")
    await eventually(lambda: "Owner: Mika" in shown(first))
    assert slack.thread(first) == []

    await henshin.stop("approval")
    monkeypatch.setattr("henshin_approval.conversations.reminders.reminder_time", lambda at, *_: at)
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    monkeypatch.setattr(daily_list, "opening_today", lambda *_: tomorrow)
    await henshin.start("approval", "approval")
    (reminder,) = await eventually(lambda: slack.thread(first))
    assert reminder["text"].startswith(f"<@{APPROVER}> Still waiting")
    assert reminder["reply_broadcast"]

    def lists():
        return [one for one in slack.messages if "still wait for a person: 1" in one["text"]]

    await henshin.give(case, "denied", by_hand=True)
    (today,) = await eventually(lists)
    assert re.search(f"/cases/{case.id}.*Needs an answer.*<@{APPROVER}>", shown(today))
    tomorrow += timedelta(days=1)
    await eventually(lambda: len(lists()) > 1)
    await idle(henshin)
    assert (len(lists()), slack.thread(first)) == (2, [reminder, await card(slack, case.id, 2)])


async def test_approvers_work_the_stop_switch_until_they_are_removed(henshin, slack):
    await henshin.start("approval")
    switch = StopSwitch(henshin.bus)
    assert "Only approvers" in (await slack.command("pause", user="U0STRANGER"))["text"]
    assert await switch.paused() is None
    assert (await slack.command(" Pause "))["response_type"] == "in_channel"
    assert (await switch.paused()).by == "slack:mika"
    assert "paused by Mika" in (await slack.command(""))["text"]
    await slack.command("resume")
    assert await switch.paused() is None
    henshin.edit_playbook(f'slack = "{APPROVER}"', "")
    await henshin.setup()
    assert "Only approvers" in (await slack.command("pause"))["text"]


async def test_the_check_names_the_setting_at_fault(slack):
    assert await check_slack({}) is None
    assert "Aozora" in await check_slack(slack.env)
    for name, value in [
        ("SLACK_BOT_TOKEN", "xoxb-wrong"),
        ("SLACK_BOT_TOKEN", ""),
        ("SLACK_APP_TOKEN", "xapp-wrong"),
        ("SLACK_APP_TOKEN", "xoxb-test"),
        ("SLACK_APP_TOKEN", ""),
        ("HENSHIN_SLACK_CHANNEL", "C0OTHER"),
        ("HENSHIN_SLACK_CHANNEL", "#support"),
        ("HENSHIN_SLACK_CHANNEL", ""),
    ]:
        with pytest.raises(Refused, match=name):
            await check_slack(slack.env | {name: value})
    assert slack.messages == []


def test_the_manifest_asks_for_what_the_app_uses():
    manifest = yaml.safe_load((ROOT / "infra/deploy/slack-manifest.yaml").read_text())
    needed = {
        "chat:write",
        "channels:history",
        "groups:history",
        "files:write",
        "commands",
        "app_mentions:read",
    }
    assert needed <= set(manifest["oauth_config"]["scopes"]["bot"])
    assert manifest["settings"]["socket_mode_enabled"]


async def test_a_card_waits_for_a_view_that_is_being_rebuilt(henshin, slack, monkeypatch):
    henshin.use_timings(ack_wait=0.5)
    await henshin.start()
    refusals = []

    async def rebuilding(*_):
        refusals.append(NotReady("rebuilding", "The view is being rebuilt."))
        raise refusals[-1]

    with monkeypatch.context() as patch:
        patch.setattr("henshin_approval.slack.card_sync.CardSync._card", rebuilding)
        case = await henshin.submit()
        await eventually(lambda: len(refusals) > 1)
    assert "Reply to approve" in shown(await card(slack, case))
    assert [one async for one in replies(henshin.bus, ListParked())] == []
