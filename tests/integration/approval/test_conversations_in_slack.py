from datetime import timedelta

from henshin_contracts import Reviewed
from henshin_contracts.requests import AddNote, Snooze
from henshin_runtime.bus.requests import ask
from tests.support.conversations import conversation_actions
from tests.support.harness import eventually, mail
from tests.support.standins.slack import APPROVER, buttons
from tests.support.standins.slack_fixture import card, slack_fixture  # noqa: F401
from tests.support.standins.slack_rules import live, shown


async def test_a_conversation_keeps_one_thread_with_its_owner_notes_and_reminders(henshin, slack):
    await henshin.start()
    one = await henshin.waiting(mail(subject="Hours"))
    first = await card(slack, one.id)
    await slack.click(first, "assign")
    await eventually(lambda: "Owner: Mika" in shown(first))
    two = await henshin.submit(mail("Any news?", "Re: Hours"))
    second = await card(slack, two)
    assert (second["thread_ts"], second["reply_broadcast"]) == (first["ts"], True)
    assert "Owner: Mika" in shown(second)
    assert "opening hours?" in shown(second)

    await ask(henshin.bus, AddNote(case=one.id, text="@mika yours? <!channel>", user="ann"))
    (note,) = await eventually(lambda: slack.thread(first)[1:])
    assert note["text"].startswith(f"<@{APPROVER}> ann (command line) left a note")
    assert "!channel" in shown(note)
    assert "!channel" not in live(note)

    await ask(henshin.bus, Snooze(case=two, until="1h", user="ann"))
    henshin.clock.ahead = timedelta(minutes=61)
    (woken,) = await eventually(lambda: slack.thread(first)[2:])
    assert woken["text"] == f"<@{APPROVER}> The snooze has ended."
    assert not slack.rejected


async def test_a_stale_card_shows_the_newer_mail_before_a_click_counts(henshin, slack, outbox):
    await henshin.start()
    one = await henshin.waiting(mail(subject="Hours"))
    first = await card(slack, one.id)
    # A mail that has no proposal yet supersedes nothing when it is merged in.
    await henshin.stop("decision-agent")
    other = await henshin.submit(mail("Solved, never mind.", "Another matter"))
    async with conversation_actions(henshin) as (actions, _):
        await actions.merge(other, one.id, "cli:ann")

    await slack.click(first, "approve")
    (told,) = await eventually(lambda: slack.ephemerals)
    assert "written again" in told["text"]
    assert "Solved, never mind." in shown(first)
    assert await henshin.bus.journal.read(Reviewed, one.id, 1) is None
    await slack.click(first, "approve")
    await henshin.reaches(one.id, "sent")
    assert len(outbox.messages()) == 1


async def test_a_card_whose_template_was_replaced_warns_and_offers_the_new_one(henshin, slack, outbox):
    await henshin.start()
    case = await henshin.waiting()
    first = await card(slack, case.id)
    for language in ("en", "ja"):
        (henshin.playbook / f"templates/send_opening_hours/v2.{language}.j2").write_text("We open at noon.\n")
    henshin.edit_playbook("[actions.send_opening_hours]", "[actions.send_opening_hours]\nversion = 2")
    await henshin.setup()
    assert "replaced by send_opening_hours/v2.en" in (await henshin.cli("approve", case.id, stdin="n\n")).out

    await slack.click(first, "approve")
    await eventually(lambda: "new_template" in [one["action_id"] for one in buttons(first)])
    await slack.click(first, "new_template")
    assert "We open at noon." in shown(await card(slack, case.id, 2))
    assert outbox.messages() == []
