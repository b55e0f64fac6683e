from henshin_contracts import Reviewed
from henshin_contracts.requests import Erase
from henshin_runtime.bus.requests import ask
from tests.support.assistant import (
    PICTURE,
    gemini_fixture,  # noqa: F401
    offering_fixture,  # noqa: F401
)
from tests.support.harness import eventually
from tests.support.standins.gemini import call, text
from tests.support.standins.slack import buttons
from tests.support.standins.slack_fixture import (
    card,
    slack_fixture,  # noqa: F401
)
from tests.support.standins.slack_rules import live, shown


async def said(slack, thread, words):
    return (await eventually(lambda: [one for one in slack.thread(thread) if words in shown(one)]))[0]


async def test_a_mention_is_acknowledged_first_and_answered_once_for_approvers_only(henshin, gemini, slack):
    await henshin.start("decision-agent", "approval", "approval")
    await slack.mention("Hello", user="U0STRANGER")
    slack.channels.add("C0LOBBY")
    lobby = {"type": "app_mention", "channel": "C0LOBBY", "ts": "1.1", "user": "U0APPROVER", "text": "Hi"}
    await slack.send("events_api", {"event": lobby})
    await eventually(lambda: len(slack.ephemerals) == 2)
    assert gemini.requests == []

    slack.fail("chat.postMessage", "drop")
    gemini.script(text("<!channel> " + "長い😀" * 4000)._replace(delay=1))
    asked = await slack.mention("Is 1 &lt; 2?")
    assert slack.thread(asked) == []
    await slack.send("events_api", {"event": asked | {"type": "app_mention"}, "event_id": "EvRetry"})
    await eventually(lambda: slack.statuses and slack.statuses[-1]["status"] == "active")
    (answer,), (request,) = slack.thread(asked), gemini.requests
    assert request.prompt.endswith("> Is 1 < 2?")
    assert "<!channel>" in shown(answer) and "<!channel>" not in live(answer)
    assert (slack.statuses[0]["status"], slack.statuses[0]["thread_ts"]) == ("processing", asked["ts"])

    await slack.mention("Sure?", thread_ts=asked["ts"])
    await said(slack, asked, "Done.")
    assert "Is 1 < 2?" in gemini.requests[-1].prompt
    await slack.mention("", thread_ts=asked["ts"])
    await said(slack, asked, "Write what you want")
    assert slack.rejected == []


async def test_the_card_and_the_result_come_to_the_asking_thread_and_erasure_deletes_the_answer(
    henshin, gemini, slack, outbox
):
    await henshin.start()
    case = await henshin.waiting()
    gemini.script(call("reply_to_case", case=case.id))
    asked = await slack.mention("Reply to <mailto:alex@example.org|alex@example.org>")
    second = await card(slack, case.id, 2)
    assert (second["thread_ts"], outbox.messages()) == (asked["ts"], [])
    verdict = await henshin.bus.journal.read(Reviewed, case.id, 1)
    assert (verdict.by, verdict.note) == ("slack:mika", "Reply to alex@example.org")
    await slack.click(second, "approve")
    await said(slack, asked, "Sent.")
    assert len(outbox.messages()) == 1

    answer = await said(slack, asked, "Done.")
    await ask(henshin.bus, Erase(address=case.address), patience=45)
    await eventually(lambda: answer not in slack.messages)
    assert [one for one in slack.rejected if one[1] != "message_not_found"] == []


async def test_an_offer_s_button_counts_as_the_act_of_the_approver_who_clicks(
    henshin, gemini, slack, offering
):
    await henshin.start()
    case = await henshin.waiting()
    gemini.script(call("suggest", case=case.id))
    asked = await slack.mention("Suggest")
    offer = await said(slack, asked, "Shall I")
    await slack.click(offer, buttons(offer)[0]["action_id"], user="U0STRANGER")
    await eventually(lambda: slack.ephemerals)
    await slack.click(offer, "confirm_offer")
    second = await said(slack, asked, "The teahouse?")
    assert [shown(one) for one in slack.thread(asked) if "Started" in shown(one)] == [
        "Started by slack:mika."
    ]
    assert [block["image_url"] for block in second["blocks"] if block["type"] == "image"] == [PICTURE]
    await slack.click(second, "confirm_offer")
    assert (await card(slack, case.id, 2))["thread_ts"] == asked["ts"]
    assert slack.rejected == []
