"""Several mailboxes: whose a mail is, who sees it, and moving it."""

import pytest

from henshin_contracts import Answer
from tests.support.assistant import gemini_fixture  # noqa: F401
from tests.support.console import Approver
from tests.support.harness import eventually, mail
from tests.support.standins.gemini import call
from tests.support.standins.slack import CHANNEL
from tests.support.standins.slack_fixture import card, slack_fixture  # noqa: F401

BILLING = "billing@example.com"
SECTIONS = f"""
[mailboxes.billing]
address = "{BILLING}"
name = "Aozora Billing"
aliases = ["invoices@example.com"]
slack_channel = "C0BILLING"

[mailboxes.info]
address = "info@example.com"
actions = ["send_order_status"]

[approvers.ken]
slack = "U0KEN"
mailboxes = ["billing"]
"""


@pytest.fixture(autouse=True)
def _mailboxes(henshin):
    henshin.edit_playbook(new=SECTIONS)


async def test_a_mail_belongs_to_the_first_mailbox_that_it_names_and_is_answered_from_there(henshin, outbox):
    await henshin.start()
    for headers, mailbox in (
        ({"To": "Invoices+May@example.com", "Cc": "support@example.com"}, "billing"),
        ({"To": f"kim@example.org, support@example.com, {BILLING}"}, "main"),
        ({"To": "kim@example.org", "Cc": BILLING, "Delivered_To": "support@example.com"}, "billing"),
        ({"To": "kim@example.org", "Delivered_To": BILLING}, "billing"),
        ({"To": "kim@example.org"}, "main"),
    ):
        case = await henshin.sent(mail(**headers))
        reply = outbox.messages()[-1]
        expected = (
            f"Aozora Billing <{BILLING}>" if mailbox == "billing" else "Aozora Goods <support@example.com>"
        )
        assert (case.mailbox, reply["From"]) == (mailbox, expected)
        assert expected.partition(" <")[0] in reply.get_body("plain").get_content()
        assert not any("example.com" in one for one in (await henshin.bus.journal.load(case.id)).mail.others)
    off_its_menu = await henshin.reaches(await henshin.submit(mail(To="info@example.com")), "escalated")
    assert "which this mailbox does not send" in off_its_menu.reason
    await henshin.reaches(await henshin.submit(mail(sender=BILLING)), "ignored")


async def test_one_subject_to_two_mailboxes_is_two_conversations_until_a_reply_names_both(henshin):
    await henshin.start()
    first = await henshin.waiting(mail(subject="Hours", Message_ID="<1@example.org>"))
    second = await henshin.waiting(mail(subject="Hours", To=BILLING))
    assert first.conversation != second.conversation
    both = mail(subject="Re: Hours", To=BILLING, Cc="support@example.com", References="<1@example.org>")
    joined = await henshin.waiting(both)
    assert (joined.conversation, joined.mailbox) == (first.conversation, "main")


async def test_a_limited_approver_sees_and_decides_only_their_mailboxes(henshin):
    await henshin.start()
    hidden = await henshin.waiting(mail(subject="Secret"))
    await henshin.give(await henshin.waiting(mail(subject="Secret too")), "denied")
    own = await henshin.waiting(mail(subject="Invoice", To=BILLING))
    original = (await henshin.bus.journal.load(hidden.id)).mail.original
    async with Approver(henshin) as ken:
        queue = await ken.sign_in("ken")
        assert queue.values(".row a", "id") == [f"case-{own.id}"]
        for path in ("/?q=Secret", "/?tab=all", "/?mailbox=main", "/corrections", "/export?format=csv"):
            assert "Secret<" not in (text := (await ken.get(path)).response.text.replace('"Secret"', ""))
            assert hidden.id not in text and "Secret too" not in text
        assert own.id in (await ken.get("/export?format=csv")).response.text
        page = await ken.get(f"/cases/{own.id}", done="approved", case=hidden.id)
        assert ("Secret" in page.text(), BILLING in page.text("#standing")) == (False, True)
        assert (await ken.get("/statistics", mailbox="main")).text("#totals strong").startswith("1 ")
        for rest in ("", f"/files/{original}", "/quoted", "/customer", "/recipients"):
            assert (await ken.get(f"/cases/{hidden.id}{rest}")).status == 403
        form = {"token": queue.values("[name=token]")[0], "verdict": "approved", "digest": hidden.digest}
        assert (await ken.http.post(f"/cases/{hidden.id}/verdict", data=form)).status_code == 403
    assert "does not see this mailbox" in (await henshin.cli("assign", hidden.id, "ken")).err
    await henshin.reaches(hidden.id, "awaiting_approval")


async def test_a_moved_conversation_is_prepared_anew_and_later_mail_follows_it(henshin, outbox):
    await henshin.start()
    first = await henshin.sent(mail("Where is my order A-1002?", "Teapot", Message_ID="<1@example.org>"))
    case = await henshin.waiting(mail(subject="Re: Teapot", References="<1@example.org>"))
    await henshin.give(case, "edited", answer=Answer(text="My own words."))
    await henshin.reaches(case.id, "awaiting_approval", round=2)
    async with Approver(henshin) as demo:
        await demo.sign_in()
        page = await demo.submit(await demo.case(case.id), "/move", mailbox="billing")
        assert page.text().count(f"moved it to {BILLING}") == 1
        await henshin.give(await henshin.reaches(case.id, "awaiting_approval", round=3))
        await henshin.reaches(case.id, "sent")
        assert (BILLING in outbox.messages()[-1]["From"], "My own words." in page.text("#reply")) == (
            True,
            True,
        )

        assert (await henshin.bus.journal.load(first.id)).mailbox == "billing"
        for to in ("support@example.com", BILLING):
            later = await henshin.waiting(mail(subject="Re: Teapot", References="<1@example.org>", To=to))
            assert (later.conversation, later.mailbox) == (first.conversation, "billing")
        assert {one.mailbox for one in await henshin.cases()} == {"billing"}
        await demo.submit(await demo.case(later.id), "/move", mailbox="main")
        await henshin.reaches(later.id, "awaiting_approval", round=2)
    assert (await henshin.bus.journal.load(later.id)).command.sender == "support@example.com"


async def test_slack_and_the_assistant_keep_to_a_mailboxs_channel_and_people(henshin, slack, gemini):
    slack.channels.add("C0BILLING")
    await henshin.start()
    main, own = await henshin.waiting(mail(subject="Secret")), await henshin.waiting(mail(To=BILLING))
    cards = [await card(slack, case.id) for case in (main, own)]
    assert [one["channel"] for one in cards] == [CHANNEL, "C0BILLING"]
    for action in ("approve", "edit"):
        await slack.click(cards[0], action, user="U0KEN")
    await eventually(lambda: ["not one of yours" in one["text"] for one in slack.ephemerals] == [True, True])

    # Mika sees everything, but the main channel's members do not.
    gemini.script(call("list_cases"), call("read_case", case=own.id))
    asked = await slack.mention("What is waiting?")
    await eventually(lambda: slack.thread(asked))
    told = str(gemini.requests[-1].body)
    assert ("'total': 1" in told, "not the id of one case" in told) == (True, True)

    await slack.click(cards[1], "approve", user="U0KEN")
    (result,) = await eventually(lambda: slack.thread(cards[1]))
    assert (result["channel"], result["text"]) == ("C0BILLING", "Sent.")


async def test_a_denial_outlasts_a_move(henshin):
    await henshin.start()
    case = await henshin.waiting()
    await henshin.give(case, "denied", by_hand=True)
    await henshin.reaches(case.id, "escalated", round=2)
    async with Approver(henshin) as demo:
        await demo.sign_in()
        await demo.submit(await demo.case(case.id), "/move", mailbox="billing")
    assert (await henshin.reaches(case.id, "escalated", round=3)).mailbox == "billing"


async def test_a_model_remembers_only_what_was_written_to_this_mailbox(henshin, gemini):
    await henshin.start()
    await henshin.sent(mail("When are you open? About invoice Q77.", To=BILLING))
    for to, remembered in (("support@example.com", False), (BILLING, True)):
        await henshin.waiting(mail(To=to))
        assert ("Q77" in gemini.requests[-1].prompt) == remembered
