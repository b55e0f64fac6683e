"""A refused form says why in plain words, and keeps what was typed.

Starting the services takes longer than a scene, so each test plays several.
"""

from playwright.async_api import expect

from tests.support.browser import new_page, open_case, page, press, says, sign_in, without_updates  # noqa: F401
from tests.support.console import sign_in_link
from tests.support.harness import mail

BILLING = '[mailboxes.billing]\naddress = "billing@example.com"\n[approvers.ken]\nname = "Ken"'


async def test_the_forms_of_a_conversation(henshin, page, new_page):  # noqa: F811
    henshin.edit_playbook(new=BILLING)
    await henshin.start()
    other, case = await henshin.waiting(), await henshin.waiting()
    await open_case(await without_updates(await sign_in(page, henshin)), henshin, case.id)

    recipient = page.get_by_label("Who should get the reply?")
    await page.locator("#recipient > summary").click()
    await recipient.fill("kim at example.org")
    await press(page, "Enter")
    await says(page, "Give one address")
    await page.reload()
    await expect(page.locator("#refusal")).to_be_hidden()
    await expect(recipient).to_have_value("kim at example.org")
    await recipient.fill("")

    order = page.locator("#pick [name='send_order_status.order_id']")
    await page.locator("#pick > summary").click()
    await page.locator("#pick [value=send_order_status]").check()
    await order.fill("1002")
    await press(page, "Enter")
    await says(page, "not valid. The order number, such as A-1002.")
    await expect(order).to_have_value("1002")
    await expect(page.locator("#pick [value=send_order_status]")).to_be_checked()

    await page.locator("#write > summary").click()
    await page.locator("#editor textarea").fill("One moment.")
    await page.get_by_text("Insert an action's text").click()
    await page.locator(".insert [name='send_order_status.order_id']").fill("A-9999")
    await page.locator(".insert [value=send_order_status]").click()
    await says(page, "A-9999", "#editor-refusal")
    await expect(page.locator("#editor textarea")).to_have_value("One moment.")

    until = page.locator("#snooze [type=datetime-local]")
    await page.locator("#snooze summary").click()
    await until.fill("2020-01-15T14:00")
    await page.locator("#snooze .custom button").click()
    await says(page, "A snooze ends in the future")
    await expect(until).to_be_visible()
    await expect(until).to_have_value("2020-01-15T14:00")

    await page.locator("#note summary").click()
    await page.locator("#note textarea").fill("  ")
    await page.get_by_role("button", name="Add the note").click()
    await says(page, "A note has 1 to 10,000 characters.")

    await page.get_by_label("Tags", exact=True).fill("x" * 41)
    await press(page, "Enter")
    await says(page, "A tag has 1 to 40 characters")
    await expect(page.get_by_label("Tags", exact=True)).to_have_value("x" * 41)

    henshin.edit_playbook("[approvers.ken]", "[approvers.kenji]")
    henshin.edit_playbook("[mailboxes.billing]", "[mailboxes.invoices]")
    await henshin.setup()
    await page.get_by_label("Owner", exact=True).select_option("ken")
    await says(page, "Only an approver can own a case.")
    await expect(page.get_by_label("Owner", exact=True)).to_have_value("")
    await page.get_by_label("Mailbox", exact=True).select_option("billing")
    await says(page, "The playbook has no mailbox billing.")

    elsewhere = await new_page()
    await open_case(await sign_in(elsewhere, henshin, "kenji"), henshin, other.id)
    async with elsewhere.expect_navigation():
        await elsewhere.locator("#mailbox").select_option("invoices")
    await page.locator(".merge summary").click()
    await page.get_by_role("button", name="Merge into this one").click()
    await says(page, "in one mailbox, can be merged")
    await expect(page.locator("#editor textarea")).to_have_value("One moment.")
    assert (await henshin.reaches(case.id, "awaiting_approval")).round == 1


async def test_the_forms_of_the_other_pages_on_a_japanese_phone(henshin, new_page):  # noqa: F811
    await henshin.start()
    phone = await sign_in(await new_page(locale="ja-JP", viewport={"width": 360, "height": 740}), henshin)
    console = henshin.url("approval")

    await phone.goto(f"{console}/export")
    await phone.locator("[name=state]").select_option("denied")
    await phone.locator("[name=from_month]").fill("2026-11")
    await phone.locator("[name=to_month]").fill("2026-10")
    await phone.locator("[value=csv]").click()
    await says(phone, "開始月が終了月より後")
    await expect(phone.locator("[name=state]")).to_have_value("denied")
    await expect(phone.locator("[name=from_month]")).to_have_value("2026-11")
    await phone.locator("[name=to_month]").fill("2026-12")
    async with phone.expect_download():
        await phone.locator("[value=csv]").click()
    await expect(phone.locator("#refusal")).to_be_hidden()

    await phone.goto(f"{console}/try")
    await phone.locator("[name=subject]").fill("営業時間")
    await press(phone, "Enter")
    await says(phone, ".eml")
    await phone.goto(console)
    await phone.go_back()
    await expect(phone.locator("[name=subject]")).to_have_value("営業時間")

    await phone.goto(f"{console}/chat")
    await phone.locator(".ask textarea").fill("今週の却下は？")
    await press(phone, "Enter")
    await says(phone, "HENSHIN_MODEL を設定", "#talk [role=alert]")
    await expect(phone.locator(".ask textarea")).to_have_value("今週の却下は？")

    await phone.goto(f"{console}/playbook/edit?new=action")
    await phone.locator("[name=name]").fill("send_opening_hours")
    await phone.locator("[name=description]").fill("ラッピングの質問")
    await phone.locator("[value=save]").click()
    await says(phone, "send_opening_hours", ".playbook > [role=alert]")
    await expect(phone.locator("[name=description]")).to_have_value("ラッピングの質問")

    # An error page holds no form, so Back must find the text again.
    case = await henshin.waiting(mail())
    await open_case(await without_updates(phone), henshin, case.id)
    await phone.locator("#recipient > summary").click()
    await phone.locator("[name=recipient]").fill("kim@example.org")
    await sign_in_again(phone, henshin)
    await phone.locator("#recipient .primary").click()
    await says(phone, "再読み込み", "[role=alert]")
    await phone.go_back()
    await phone.reload()
    await phone.locator("#recipient .primary").click()
    await expect(phone.locator(".proposed .headers")).to_contain_text("kim@example.org")
    await expect(phone.locator("[name=recipient]")).to_have_value("")


async def test_typed_text_outlasts_a_lost_connection_and_is_not_shown_to_the_next_approver(henshin, page):  # noqa: F811
    henshin.edit_playbook(new=BILLING)
    await henshin.start()
    case = await henshin.waiting()
    await open_case(await sign_in(page, henshin), henshin, case.id)
    await page.locator("#recipient > summary").click()
    await page.locator("[name=recipient]").fill("kim@example.org")
    await page.route("**/recipient", lambda route: route.abort())
    async with page.expect_event("framenavigated"):
        await page.locator("#recipient .primary").click()
    await page.wait_for_load_state()
    await open_case(page, henshin, case.id)
    await expect(page.locator("[name=recipient]")).to_have_value("kim@example.org", timeout=5000)

    await page.goto(henshin.url("approval") + "/try")
    await page.locator("[name=subject]").fill("My diagnosis")
    await sign_in(page, henshin, "ken")
    await page.goto(henshin.url("approval") + "/try")
    assert await page.locator("[name=subject]").input_value() == ""


async def sign_in_again(page, henshin):  # noqa: F811
    """As in another tab, which leaves this one's forms with the token of the old session."""
    link = await sign_in_link(henshin)
    await page.request.post(link.partition("?")[0], form={"link": link.partition("link=")[2]})
