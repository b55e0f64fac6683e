import pytest
from playwright.async_api import async_playwright, expect

from tests.support.console import sign_in_link
from tests.support.harness import installed, mail

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture
async def page():
    expect.set_options(timeout=45_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=installed("chromium"), args=FLAGS.split())
        page = await browser.new_page(locale="en-US")
        page.set_default_timeout(45_000)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
        await browser.close()
    assert faults == []


async def press(page, *keys):
    await page.wait_for_load_state()
    for key in keys:
        await page.keyboard.press(key)


async def test_an_approver_works_the_live_queue_by_keyboard(henshin, page, outbox):
    await henshin.start()
    await page.goto(await sign_in_link(henshin))
    await page.get_by_role("button", name="Continue as Demo").click()
    await expect(page.locator("#rows")).to_contain_text("Nothing is waiting")

    case = await henshin.waiting(mail("Where is my order A-1002?", "<i>Teapot</i> " + "x" * 120))
    await expect(page.locator(".row")).to_contain_text("<i>Teapot</i>")
    await press(page, "j", "Enter")
    await expect(page.locator("#reply")).to_contain_text("Cast iron teapot")

    approve = page.get_by_role("button", name="Approve and send")
    await press(page, "e")
    await expect(page.locator("[name=text]")).to_be_focused()
    await expect(approve).to_be_disabled()
    await page.keyboard.press("ControlOrMeta+a")
    await page.keyboard.type("It arrives today.")
    file = {"name": "label.txt", "mimeType": "text/plain", "buffer": b"parcel 7"}
    await page.locator("[type=file]:visible").set_input_files(file)
    await page.locator("button:visible", has_text="Preview").click()
    await expect(page.locator("#reply .text")).to_have_text("It arrives today.")
    async with page.expect_download() as download:
        await page.get_by_role("link", name="label.txt").click()
    assert (await (await download.value).path()).read_bytes() == b"parcel 7"

    await press(page, "a")
    await expect(approve).to_be_focused()
    assert outbox.messages() == []
    await press(page, "Enter")
    await expect(page.locator("#notices .badge")).to_have_text("Sent")
    assert len(outbox.messages()) == 1

    await henshin.waiting(mail("Thank you very much!", "Thanks", "a@example.org"))
    await page.get_by_role("link", name="No reply").click()
    await page.wait_for_url("**/?tab=no_reply")
    await press(page, "j", "x")
    await henshin.waiting(mail("Thank you very much!", "Thanks", "b@example.org"))
    await expect(page.locator(".row")).to_have_count(2)
    await expect(page.locator(".row :checked")).to_have_count(1)
    await page.get_by_role("button", name="Close the selected").click()
    await expect(page.locator(".row")).to_have_count(1)
    await expect(page.locator(".row")).to_contain_text("b@example.org")

    await page.set_viewport_size({"width": 360, "height": 740})
    for path in ("/?tab=all", f"/cases/{case.id}", "/statistics", "/try"):
        await page.goto(henshin.url("approval") + path)
        assert (await page.locator("html").evaluate("html => html.scrollWidth")) == 360, path


async def test_an_open_page_keeps_what_it_showed_and_closes_when_its_approver_is_removed(henshin, page):
    await henshin.start()
    case = await henshin.waiting()
    await page.goto(await sign_in_link(henshin))
    await page.get_by_role("button").click()
    await page.locator(".row a").click()
    shown = await page.locator("#reply .text").inner_text()

    await henshin.give(case, "edited", answer={"text": "A colleague's words."})
    await expect(page.locator("#changed")).to_be_visible()
    await expect(page.get_by_role("button", name="Approve and send")).to_be_disabled()
    assert await page.locator("#reply .text").inner_text() == shown

    await henshin.stop("approval")
    await expect(page.locator("#offline")).to_be_visible()
    await henshin.start("approval")
    await expect(page.locator("#offline")).to_be_hidden()

    henshin.edit_playbook("[approvers.demo]", "[approvers.other]")
    await henshin.setup()
    await expect(page.locator("h1")).to_have_text("Sign in to Henshin")
