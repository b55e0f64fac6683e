"""Somebody else acts first. The page says who did what, changes nothing, and keeps what was typed.

Starting the services takes longer than a scene, so each test plays several.
"""

import pytest
from playwright.async_api import expect

from henshin_contracts import Answer, Deliberation, Parked
from henshin_contracts.identity import member_id
from henshin_contracts.requests import Resolve
from henshin_runtime.bus.requests import ask
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.telemetry.tracing import event_envelope
from tests.support.autonomy import allow
from tests.support.browser import new_page, open_case, says, sign_in, without_updates  # noqa: F401
from tests.support.campaigns import add_club, members, signal
from tests.support.console import Approver, sign_in_link
from tests.support.decisions import waiting
from tests.support.harness import mail
from tests.support.playbook_editor import EDITOR, console_saves
from tests.support.standins.smtp import DROP, SmtpServer

PHONE = {"locale": "ja-JP", "viewport": {"width": 360, "height": 740}}


@pytest.fixture
async def smtp(henshin):
    async with SmtpServer() as server:
        henshin.env["HENSHIN_SMTP_URL"] = server.url
        del henshin.env["HENSHIN_SENT_URL"]
        yield server


@pytest.fixture
async def aiko(henshin):
    """Posts a form of a case's page in her name."""
    henshin.edit_playbook(new=EDITOR)
    async with Approver(henshin) as approver:

        async def acts(case, form, **fields):
            if not approver.http.cookies:
                await approver.sign_in("aiko")
            assert (await approver.submit(await approver.case(case), form, **fields)).status == 200

        yield acts


async def test_the_second_to_judge_a_reply_reads_who_was_first(henshin, aiko, new_page, outbox):  # noqa: F811
    await henshin.start()
    late = await without_updates(await sign_in(await new_page(), henshin))
    live = await sign_in(await new_page(**PHONE), henshin)
    case = await henshin.waiting()

    async def edited_meanwhile(text):
        round = (await henshin.reaches(case.id, "awaiting_approval")).round
        await aiko(case.id, "/answer", text=text)
        await henshin.reaches(case.id, "awaiting_approval", round=round + 1)

    await open_case(late, henshin, case.id)
    await edited_meanwhile("We open at nine.")
    await late.locator("[value=approved]").click()
    await says(late, "Edited by Aiko. Its state is now: Awaiting approval.")
    await expect(late.locator(".proposed .text")).to_contain_text("We open at nine.")

    await late.locator("#write > summary").click()
    await late.locator("#editor textarea").fill("We open at ten.")
    await edited_meanwhile("We open at eight.")
    await late.get_by_role("button", name="Preview").click()
    await says(late, "Edited by Aiko.", "#editor-refusal")
    await expect(late.locator("#editor textarea")).to_have_value("We open at ten.")
    async with late.expect_navigation():
        await late.locator("#editor").get_by_role("button", name="Discard").click()

    await open_case(live, henshin, case.id)
    await live.locator("#recipient > summary").click()
    await live.locator("[name=recipient]").fill("kim@example.org")
    await edited_meanwhile("We open at seven.")
    await says(live, "編集（Aiko）", "#changed")
    await expect(live.locator("#recipient .primary")).to_be_disabled()
    async with live.expect_navigation():
        await live.locator("#changed a").click()
    await expect(live.locator("[name=recipient]")).to_be_visible()
    await expect(live.locator("[name=recipient]")).to_have_value("kim@example.org")

    await late.reload()
    await late.locator("#pick > summary").click()
    await late.locator("#pick [value=send_order_status]").check()
    await late.locator("#pick [name='send_order_status.order_id']").fill("A-1002")
    await late.locator("#deny > summary").click()
    await late.locator("#deny textarea").fill("Not our hours")
    await aiko(case.id, "/verdict", verdict="approved")
    await henshin.reaches(case.id, "sent")
    await late.get_by_role("button", name="Close and send nothing").click()
    await says(late, "Approved by Aiko. Its state is now: Sent.")
    await expect(late.locator(".left")).to_contain_text("Not our hours")
    await expect(late.locator("#typed")).to_contain_text("A-1002")
    await late.locator("#typed button").click()
    await late.reload()
    await expect(late.locator("#typed")).to_be_hidden()

    await aiko(case.id, "/follow-up")
    await late.get_by_role("button", name="Write a follow-up").click()
    await says(late, "already has a case that waits")
    assert (len(await henshin.cases()), len(outbox.messages())) == (2, 1)

    thanks = await henshin.waiting(mail("Thank you very much!", "Thanks", "e@example.org"))
    await late.goto(henshin.url("approval") + "/?tab=no_reply")
    await late.get_by_role("button", name="Close the selected").click()
    await says(late, "Nothing was selected", "#notices")
    await late.locator(".row input").check()
    await aiko(thanks.id, "/verdict", verdict="taken_over")
    await late.get_by_role("button", name="Close the selected").click()
    await says(late, "Left alone, because they had changed: 1.", "#notices")


async def test_the_second_to_renew_or_revise_a_reply_reads_who_was_first(henshin, aiko, new_page):  # noqa: F811
    await henshin.start("executor", "approval")
    late = await without_updates(await sign_in(await new_page(), henshin))
    case = (await waiting(henshin, "hours", deliberation=Deliberation(decider="a model"))).id
    await console_saves(henshin, {"template/send_opening_hours/en": "We never close.\n"})
    for service, _ in henshin.running:
        await service.playbooks.refresh()

    await open_case(late, henshin, case)
    await aiko(case, "/renew")
    await henshin.reaches(case, "awaiting_approval", round=2)
    await late.get_by_role("button", name="Use the new template").click()
    await says(late, "Edited by Aiko.")

    await late.locator("#revise > summary").click()
    await late.get_by_label("What should change?").fill("Shorter")
    await aiko(case, "/verdict", verdict="denied")
    await late.get_by_role("button", name="Ask for a new proposal").click()
    await says(late, "Denied by Aiko. Its state is now: Closed.")
    await expect(late.locator(".left")).to_contain_text("Shorter")


async def test_the_second_to_settle_a_delivery_reads_who_was_first(henshin, aiko, smtp, new_page):  # noqa: F811
    await henshin.start()
    late = await without_updates(await sign_in(await new_page(**PHONE), henshin))

    async def opened_as(state):
        case = await henshin.waiting()
        await henshin.give(case)
        await henshin.reaches(case.id, state)
        await open_case(late, henshin, case.id)
        return case.id

    smtp.script("accepted", DROP)
    await aiko(await opened_as("delivery_unknown"), "/resolve", resolution="was_sent")
    await late.locator("[value=send_again]").click()
    await says(late, "（Aiko）。 現在の状態は「送信済み」です。")

    smtp.script("rcpt", "550 5.7.1 Refused")
    await aiko(await opened_as("failed"), "/resolve", resolution="abandon")
    await late.locator("form[action$='/correct'] button").click()
    await says(late, "送信を断念（Aiko）")

    await StopSwitch(henshin.bus).set(paused=True, by="cli:ops")
    held = await opened_as("scheduled")
    await StopSwitch(henshin.bus).set(paused=False, by="cli:ops")
    await henshin.reaches(held, "sent")
    await late.locator("form[action$='/cancel'] button").click()
    await says(late, "現在の状態は「送信済み」です。")

    stuck = (await henshin.waiting()).id
    where = {"consumer": "executor-decided", "sequence": 2, "subject": "s"}
    await henshin.bus.journal.append(Parked(**event_envelope(stuck), **where, reason="The disk is full."))
    await open_case(late, henshin, stuck)
    await aiko(stuck, "/retry")
    await late.locator("[name=dismiss]").click()
    await says(late, "再試行（Aiko）")

    automatic = await henshin.submit(mail("I am away.", Auto_Submitted="auto-replied"))
    await open_case(late, henshin, automatic)
    await aiko(automatic, "/show")
    await late.locator("form[action$='/show'] button").click()
    await says(late, "キューに追加（Aiko）")
    assert (len(smtp.accepted), len(await henshin.cases())) == (2, 5)


async def test_this_was_wrong_counts_once_and_the_second_reason_stays_in_view(henshin, aiko, new_page):  # noqa: F811
    allow(henshin, "never")
    await henshin.start()
    late = await without_updates(await sign_in(await new_page(), henshin))
    live = await sign_in(await new_page(**PHONE), henshin)
    cases = [await henshin.submit(mail(sender=f"{name}@example.org")) for name in ("kim", "bo")]
    for case in cases:
        await henshin.reaches(case, "sent")

    await late.goto(henshin.url("approval") + "/?tab=policy")
    async with late.expect_navigation():
        await late.locator(".row", has_text="kim@").get_by_role("link").click()
    await late.get_by_text("This was wrong").click()
    await late.get_by_label("Reason").fill("Closed <b>that</b> day")
    await late.reload()
    await late.get_by_role("button", name="Mark as wrong").click()
    await expect(late.locator("#thread")).to_contain_text(
        "Demo marked the reply as wrong. Closed <b>that</b>"
    )
    await late.wait_for_load_state()
    await expect(late.get_by_text("This was wrong")).to_have_count(0)
    await expect(late.locator("#typed")).to_be_hidden()

    for page in (late, live):
        await open_case(page, henshin, cases[1])
        await page.locator("#thread .reply summary").click()
        await page.locator("#thread [name=note]").fill("My own reason")
    await aiko(cases[1], "/object", note="Her reason")
    await expect(live.locator("#thread")).to_contain_text("Her reason")
    await says(live, "My own reason", "#typed")
    await late.get_by_role("button", name="Mark as wrong").click()
    await says(late, "Marked as wrong by Aiko.")
    await says(late, "My own reason", "#typed")


async def test_a_campaigns_page_follows_its_members(henshin, aiko, smtp, new_page):  # noqa: F811
    add_club(henshin, members(3))
    await henshin.start()
    live = await sign_in(await new_page(), henshin)

    smtp.script("accepted", DROP, DROP, DROP)
    case = await henshin.reaches(await signal(henshin, "news"), "awaiting_approval")
    await open_case(live, henshin, case.id)
    await aiko(case.id, "/verdict", verdict="approved")
    await says(live, "Approved by Aiko.", "#changed")
    await henshin.reaches(case.id, "failed")
    await live.reload()
    await expect(live.locator("#standing")).to_contain_text("Delivery unknown")
    await expect(live.locator("#reply button")).to_have_count(0)

    first, second, last = (member_id(case.id, 1, address) for address in members(3))
    for member in (first, second):
        await aiko(member, "/resolve", resolution="was_sent")
    await says(live, "2 of 3 sent", "#progress")
    await expect(live.locator("#reply")).not_to_contain_text("0 of 3")
    await live.get_by_role("link", name="Resolve each unknown delivery").click()
    await expect(live.locator("#recipients a")).to_have_text([members(3)[2]])
    await live.goto(henshin.url("approval"))
    row = live.locator(".row", has_text="3 recipients")
    await expect(row).to_contain_text("2 of 3 sent · Delivery unknown 1")
    async with live.expect_navigation():
        await row.get_by_text("Partly sent").click()
    await ask(henshin.bus, Resolve(case=last, resolution="was_sent", user="test"))
    await expect(live.locator("#standing .badge")).to_have_text("Sent")
    await expect(live.locator("#progress")).to_contain_text("3 of 3 sent")

    smtp.script("rcpt", "550 5.7.1 Refused")
    case = await henshin.reaches(await signal(henshin, "news"), "awaiting_approval")
    await henshin.give(case)
    await henshin.reaches(case.id, "sent")
    await open_case(live, henshin, case.id)
    await says(live, "Partly sent", "#standing")
    await live.get_by_role("button", name="Send the failed ones again").click()
    await expect(live.locator("#progress")).to_contain_text("3 of 3 sent")
    assert len(smtp.accepted) == 6


async def test_the_second_to_change_the_playbook_undo_a_lesson_or_use_a_link_is_told(henshin, aiko, new_page):  # noqa: F811
    await henshin.start()
    late, part = await without_updates(await new_page()), "template/send_opening_hours/en"
    link = await sign_in_link(henshin)
    await late.goto(link)
    async with Approver(henshin) as first:
        await first.submit(await first.get(link), "/sign-in")
    await late.get_by_role("button").click()
    await says(late, "already used", "[role=alert]")
    await sign_in(late, henshin)

    await late.goto(henshin.url("approval") + "/playbook/edit?action=send_opening_hours")
    await late.get_by_label("Reply in English").fill("We never close.")
    await console_saves(henshin, {part: "We never open.\n"})
    await late.get_by_role("button", name="Save").click()
    await says(late, "Somebody else changed this meanwhile", ".playbook > [role=alert]")
    await expect(late.locator(".playbook-theirs")).to_contain_text("We never open.")
    await late.reload()
    await expect(late.get_by_label("Reply in English")).to_have_value("We never close.")

    await late.goto(henshin.url("approval") + "/playbook/history")
    async with late.expect_navigation():
        await late.locator(".playbook-list a").last.click()
    await console_saves(henshin, {part: "We open at times.\n"})
    await late.get_by_role("button", name="Return to this version").click()
    await says(late, "The playbook has changed meanwhile", ".playbook > [role=alert]")
    await expect(late.locator("#returning")).to_contain_text("We open at times.")

    case = await henshin.waiting()
    await henshin.give(case, "edited", answer=Answer(action="no_reply"))
    await henshin.give(await henshin.reaches(case.id, "awaiting_approval", round=2))
    await late.goto(henshin.url("approval") + "/corrections")
    async with Approver(henshin) as first:
        await first.sign_in("aiko")
        await first.submit(await first.get("/corrections"), "/corrections", case=case.id)
    await late.get_by_role("button", name="Undo").click()
    await says(late, "Undone.", ".notice.done")
    await expect(late.get_by_role("button", name="Undo")).to_have_count(0)


async def test_a_change_is_put_down_to_the_act_that_caused_it(henshin, aiko, new_page):  # noqa: F811
    henshin.edit_playbook(new='[mailboxes.billing]\naddress = "billing@example.com"')
    await henshin.start()
    late = await without_updates(await sign_in(await new_page(), henshin))
    live = await sign_in(await new_page(), henshin)
    first = await henshin.sent(mail(subject="Hours", Message_ID="<first@example.org>"))
    again = mail("Where is my order A-1002?", "Re: Hours", In_Reply_To="<first@example.org>")
    case = await henshin.waiting(again)

    # The first case's link leads on to the one that waits.
    await open_case(live, henshin, first.id)
    await open_case(late, henshin, case.id)
    await aiko(case.id, "/recipient", recipient="kim@example.org")
    await says(live, "Recipient changed by Aiko.", "#changed")
    await henshin.reaches(case.id, "escalated", round=2)
    await late.locator("[value=approved]").click()
    await says(late, "Recipient changed by Aiko.")

    await aiko(case.id, "/answer", text="We open at nine.")
    await henshin.reaches(case.id, "awaiting_approval", round=3)
    await late.reload()
    await aiko(case.id, "/move", mailbox="billing")
    await late.locator("[value=approved]").click()
    await says(late, "Moved to another mailbox by Aiko.")

    await henshin.reaches(case.id, "awaiting_approval", round=4)
    await open_case(live, henshin, case.id)
    await expect(live.locator("#last-act")).to_be_empty()
