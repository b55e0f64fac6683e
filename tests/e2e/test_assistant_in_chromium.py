from playwright.async_api import expect

from tests.support.assistant import (
    PICTURE,
    gemini_fixture,  # noqa: F401
    offering_fixture,  # noqa: F401
)
from tests.support.browser import new_page, page, sign_in  # noqa: F401
from tests.support.console import Approver, sign_in_link
from tests.support.harness import eventually, mail
from tests.support.standins.gemini import call, error, text


async def test_the_page_shows_calls_as_they_happen_and_follows_a_reply_to_its_end(
    henshin,
    gemini,
    offering,
    page,  # noqa: F811
):
    await henshin.start()
    case = await henshin.waiting()
    await page.route(PICTURE, lambda route: route.fulfill(status=204))
    await page.goto(await sign_in_link(henshin))
    await page.get_by_role("button", name="Continue as Demo").click()
    await page.get_by_role("link", name="Assistant").click()
    await page.wait_for_load_state()

    gemini.script(call("read_case", case=case.id))
    gemini.otherwise = error(503)
    await page.get_by_label("Your request").fill("Read <i>it</i>")
    await page.keyboard.press("Enter")
    await expect(page.locator("details.tool")).to_contain_text("opening hours")
    await expect(page.locator("#working")).to_be_visible()
    gemini.script(call("suggest", case=case.id), text("<img src=x> Asked."))
    await expect(page.locator(".said")).to_have_text("<img src=x> Asked.")
    await expect(page.locator("#working")).to_be_hidden()

    await page.reload()
    await expect(page.locator(".asked")).to_have_text("Read <i>it</i>")
    await page.get_by_role("button", name="Start").click()
    await expect(page.locator(".offer img")).to_have_attribute("src", PICTURE)
    await expect(page.locator("#working")).to_be_hidden()
    await page.get_by_role("button", name="Prepare").click()
    await expect(page.locator(".drafted")).to_contain_text("alex@example.org")
    await henshin.give(await henshin.reaches(case.id, "awaiting_approval", round=2))
    await expect(page.locator("#chat-cases .badge")).to_have_text("Sent")


async def test_the_page_works_without_its_script_and_only_when_signed_in(henshin, gemini):
    await henshin.start("decision-agent", "approval")
    approver = Approver(henshin)
    async with approver.http:
        assert (await approver.http.post("/chat", data={"text": "Hello"})).status_code == 401
        await approver.sign_in()
        assert (await approver.http.post("/chat", data={"text": "Hello"})).status_code == 403
        assert gemini.requests == []
        answered = await approver.submit(await approver.get("/chat"), "/chat", text="Hello")
        assert answered.text("#talk") == (await approver.get("/chat")).text("#talk") == "Hello Done."
        assert (await approver.get("/chat", thread="new")).text("#talk") == ""


async def test_chats_are_listed_and_keep_requests_refusals_and_used_buttons(henshin, gemini, offering, page):  # noqa: F811
    await henshin.start()
    case = await henshin.waiting(mail("Where is my order A-1002?"))
    await page.route(PICTURE, lambda route: route.fulfill(status=204))
    await sign_in(page, henshin)
    await page.goto(henshin.url("approval") + "/chat")
    async with page.expect_navigation():
        await page.get_by_role("link", name="New chat").click()
    gemini.script(call("suggest", case=case.id)._replace(delay=2), text("Asked."))
    await page.get_by_label("Your request").fill("Plan a dinner")
    await page.keyboard.press("Enter")
    await eventually(lambda: gemini.requests)
    await page.reload()
    await expect(page.locator(".asked")).to_have_text("Plan a dinner")
    await page.get_by_role("button", name="Start").click()
    await expect(page.locator(".offer img")).to_be_attached()
    await expect(page.locator("#working")).to_be_hidden()
    await page.get_by_role("button", name="Prepare").click()
    await expect(page.locator("#talk")).to_contain_text("Another reply waits")
    assert (await henshin.reaches(case.id, "awaiting_approval")).round == 1

    await page.goto(henshin.url("approval") + "/chat")
    await page.get_by_text("Your chats").click()
    await page.get_by_role("link", name="Plan a dinner").click()
    await expect(page.get_by_role("button", name="Start")).to_be_disabled()

    await page.route("**/chat*", lambda route: route.abort())
    await page.get_by_label("Your request").fill("Still here")
    await page.keyboard.press("Enter")
    await expect(page.locator("#chat")).to_contain_text("broke off")
    await expect(page.get_by_label("Your request")).to_have_value("Still here")
