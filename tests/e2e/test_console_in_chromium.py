from playwright.async_api import expect

from tests.support.browser import new_page, page, press, sign_in  # noqa: F401
from tests.support.harness import eventually, mail
from tests.support.replies import own_text

LABEL = {"name": "label.txt", "mimeType": "text/plain", "buffer": b"parcel 7"}


async def test_an_approver_works_the_live_queue_by_keyboard(henshin, page, outbox):  # noqa: F811
    await henshin.start()
    await sign_in(page, henshin)
    await expect(page.locator("#rows")).to_contain_text("Nothing is waiting")

    await henshin.waiting(mail(subject="First", sender="a@example.org"))
    case = await henshin.waiting(mail("Where is my order A-1002?", "<i>Teapot</i> " + "x" * 120))
    await henshin.waiting(mail(subject="Third", sender="c@example.org"))
    await henshin.waiting(mail(subject="Fourth", sender="d@example.org"))
    await expect(page.locator(".row")).to_have_count(4)
    await page.get_by_label("Order").select_option(label="Oldest first")
    await page.wait_for_url("**sort=oldest")
    await press(page, "j", "j", "Enter")
    await expect(page.locator("h1")).to_contain_text("<i>Teapot</i>")
    await expect(page.locator("#customer")).to_contain_text("Cast iron teapot")

    await press(page, "e")
    await page.keyboard.press("ControlOrMeta+a")
    await page.keyboard.type("It arrives today.")
    await page.locator("#editor [type=file]").set_input_files(LABEL)
    await page.get_by_text("Insert an action's text").click()
    await page.locator(".insert [value=send_opening_hours]").click()
    await expect(page.locator(".insert")).not_to_have_attribute("open", "")
    await press(page, "Control+Enter")
    await expect(page.get_by_role("button", name="Send", exact=True)).to_be_focused()
    shown = await page.locator("#preview .text").inner_text()
    assert shown.startswith("It arrives today.\n\n")
    assert "open" in shown
    async with page.expect_download() as download:
        await page.get_by_role("link", name="label.txt").click()
    assert (await (await download.value).path()).read_bytes() == b"parcel 7"
    assert outbox.messages() == []
    await page.get_by_role("button", name="Send", exact=True).press("Enter")
    await expect(page.locator("h1")).to_have_text("Third")
    await expect(page.locator("#notices .badge")).to_have_text("Sent")
    (sent,) = outbox.messages()
    assert sent.get_body("plain").get_content().splitlines() == shown.splitlines()
    assert [file.get_filename() for file in sent.iter_attachments()] == ["label.txt"]

    await press(page, "a", "Enter")
    await expect(page.locator("h1")).to_have_text("Fourth")
    await eventually(lambda: len(outbox.messages()) == 2)
    await press(page, "u")
    await page.wait_for_url("**/?sort=oldest")
    await expect(page.locator(".row a:focus")).to_contain_text("Fourth")
    await press(page, "k", "Enter")
    await expect(page.locator("h1")).to_have_text("First")
    await page.go_back()
    await expect(page.locator(".row a:focus")).to_contain_text("First")

    await henshin.waiting(mail("Thank you very much!", "Thanks", "e@example.org"))
    await page.locator("#tab-no_reply").click()
    await page.wait_for_url("**tab=no_reply*")
    await press(page, "j", "x")
    await henshin.waiting(mail("Thank you very much!", "Thanks", "b@example.org"))
    await expect(page.locator(".row")).to_have_count(2)
    await expect(page.locator(".row :checked")).to_have_count(1)
    await expect(page.locator(".row a:focus")).to_contain_text("e@example.org")
    await page.get_by_role("button", name="Close the selected").click()
    await expect(page.locator(".row")).to_have_count(1)
    await expect(page.locator(".row")).to_contain_text("b@example.org")

    refund = await henshin.reaches(await henshin.submit(mail("I want a refund.", "Refund")), "escalated")
    await page.goto(f"{henshin.url('approval')}/cases/{refund.id}")
    await press(page, "0", "Enter")
    await expect(page.locator("#notices")).to_contain_text("Closed: Refund")

    await page.set_viewport_size({"width": 360, "height": 740})
    for path in ("/?tab=all", f"/cases/{case.id}", "/statistics", "/try"):
        await page.goto(henshin.url("approval") + path)
        assert (await page.locator("html").evaluate("html => html.scrollWidth")) == 360, path


async def test_typed_text_fires_no_shortcut_and_outlasts_whatever_happens(henshin, page, outbox):  # noqa: F811
    await henshin.start()
    case = await henshin.waiting(mail(Message_ID="<first@example.org>"))
    await sign_in(page, henshin)
    await page.locator(".row a").click()
    box, approve = page.locator("#editor textarea"), page.locator("[value=approved]")
    proposed = await box.input_value()

    for words in ("thanks a lot", "a teapot", "unfortunately", "Dear Alex"):
        await page.wait_for_load_state()
        await page.keyboard.type(f"{words}\n")
        await expect(box).to_have_value(f"{proposed}\n\n{words}\n")
        await press(page, "Escape", "a")
        await expect(page.locator("#unsent")).to_be_visible()
        await expect(approve).to_be_disabled()
        async with page.expect_navigation():
            await page.locator("#unsent").get_by_role("button", name="Discard").click()
        await expect(approve).to_be_enabled()
    assert (await henshin.reaches(case.id, "awaiting_approval")).round == 1

    await press(page, "e")
    await page.locator("#editor [type=file]").set_input_files(LABEL)
    await expect(page.locator("#attached")).to_contain_text("label.txt")
    await box.fill("We open at ten.")
    await page.reload()
    await page.get_by_label("Owner", exact=True).select_option("demo")
    await expect(page.locator("#thread")).to_contain_text("Demo became the owner")
    await page.get_by_role("button", name="Pause sending").click()
    await expect(page.locator("#paused")).to_contain_text("Sending is paused")
    await expect(box).to_have_value("We open at ten.")

    await henshin.submit(mail("Any news?", "Re: Question", In_Reply_To="<first@example.org>"))
    await expect(page.locator("#thread")).to_contain_text("Any news?")
    await expect(page.get_by_role("button", name="Preview")).to_be_disabled()
    await eventually(lambda: henshin.cases("closed"))
    await expect(page.locator("#standing .badge")).not_to_have_text("In progress")
    await page.get_by_role("link", name="Show the latest").click()
    await expect(page.locator("#changed")).to_be_hidden()
    await expect(box).to_have_value("We open at ten.")
    await page.get_by_role("button", name="Resume sending").click()
    await page.get_by_role("button", name="Preview").click()
    await page.get_by_role("button", name="Send", exact=True).click()
    (sent,) = await eventually(outbox.messages)
    assert own_text(sent) == "We open at ten."
    assert [file.get_content() for file in sent.iter_attachments()] == ["parcel 7"]


async def test_two_approvers_share_a_conversation(henshin, new_page, outbox):  # noqa: F811
    henshin.edit_playbook(new='[approvers.aiko]\nname = "佐藤 愛子"\nlanguage = "ja"')
    await henshin.start()
    case = await henshin.waiting()
    demo = await sign_in(await new_page(), henshin)
    aiko = await sign_in(await new_page(viewport={"width": 360, "height": 740}), henshin, "aiko")

    await demo.locator(".row a").click()
    await press(demo, "n")
    await expect(demo.locator("#note textarea")).to_be_focused()
    await demo.get_by_role("button", name="@aiko").click()
    await demo.keyboard.type("<b>please</b> check")
    await press(demo, "Control+Enter")
    await expect(demo.locator("#thread .note")).to_contain_text("@aiko <b>please</b> check")
    await expect(demo.locator("#note textarea")).to_have_value("")
    await demo.get_by_label("Tags", exact=True).fill("VIP")
    await press(demo, "Enter")
    await expect(demo.get_by_role("button", name="Remove the tag vip")).to_be_visible()
    await demo.get_by_label("Priority", exact=True).select_option("urgent")

    await expect(aiko.locator(".row")).to_contain_text("緊急")
    await aiko.locator(".mention").click()
    await aiko.wait_for_url("**tab=mentions")
    await aiko.locator(".row a").click()
    await expect(aiko.locator("#thread .note")).to_contain_text("社内メモ")
    await expect(aiko.locator(".mention")).to_have_count(0)
    assert (await aiko.locator("html").evaluate("html => html.scrollWidth")) == 360
    await aiko.locator("#snooze summary").click()
    await aiko.locator("#snooze .plain").first.click()
    await expect(aiko.locator("#notices")).to_contain_text("スヌーズ")
    await demo.get_by_role("button", name="End the snooze").click()

    shown = await demo.locator("#reply .text").inner_text()
    await aiko.locator("#notices a").click()
    await aiko.locator("#write > summary").click()
    await aiko.locator("#editor textarea").fill("10時に開店します。")
    await aiko.locator("#editor .primary").click()
    await aiko.locator("#preview [name=back_days]").select_option("3")
    await aiko.locator("[name=shown]").click()
    await expect(demo.locator("#changed")).to_be_visible()
    await expect(demo.locator("[value=approved]")).to_be_disabled()
    assert await demo.locator("#reply .text").inner_text() == shown
    await expect(demo.locator("#thread .reply")).to_contain_text("佐藤 愛子")
    await expect(demo.locator("#alerts")).to_contain_text("unless the customer writes")
    await henshin.reaches(case.id, "sent")
    assert len(outbox.messages()) == 1


async def test_an_open_page_says_when_it_is_cut_off_and_closes_when_its_approver_is_removed(henshin, page):  # noqa: F811
    await henshin.start("approval")
    await sign_in(page, henshin)
    await page.goto(henshin.url("approval") + "/export")
    async with page.expect_download():
        await page.get_by_role("button", name="Download as CSV").click()
    await page.get_by_role("button", name="Pause sending").click()
    await expect(page.locator("#paused")).to_contain_text("Sending is paused", timeout=10_000)
    assert page.url.endswith("/export")

    await henshin.stop("approval")
    await expect(page.locator("#offline")).to_be_visible()
    await henshin.start("approval")
    await expect(page.locator("#offline")).to_be_hidden()

    henshin.edit_playbook("[approvers.demo]", "[approvers.other]")
    await henshin.setup()
    await expect(page.locator("h1")).to_have_text("Sign in to Henshin")
