from playwright.async_api import expect

from tests.support.browser import new_page, page, sign_in  # noqa: F401
from tests.support.harness import mail


async def test_a_template_is_previewed_kept_over_a_reload_tried_saved_and_rolled_back(henshin, page):  # noqa: F811
    await henshin.start()
    await henshin.sent()
    await sign_in(page, henshin)
    await page.get_by_role("link", name="Playbook").click()
    await page.get_by_role("link", name="send_opening_hours").click()
    english = page.get_by_label("Reply in English")
    await english.fill("We never close. {{ mailbox.nmae }}")
    await expect(page.locator("#result [role=alert]")).to_contain_text("nmae")
    await english.fill("We never close. <b>{{ mailbox.name }}</b>")
    await page.reload()
    await expect(page.locator("#result")).to_contain_text("We never close. <b>Aozora Goods</b>")
    await page.get_by_role("button", name="Try on recent mail").click()
    await expect(page.locator("#tried")).to_contain_text("1 a new wording")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_text("Not adopted yet")).to_be_visible()

    for service, _ in henshin.running:
        await service.playbooks.refresh()
    case = await henshin.waiting(mail(sender="kim@example.org"))
    assert (await henshin.bus.journal.load(case.id)).command.text.startswith("We never close.")

    await page.get_by_role("link", name="History").click()
    await page.locator(".playbook-list a").last.click()
    await page.get_by_role("button", name="Return to this version").click()
    await expect(page.locator("main")).to_contain_text("Restored in the console")
    await page.goto(f"{henshin.url('approval')}/playbook/edit?action=send_opening_hours")
    await expect(english).not_to_contain_text("never close")
    await expect(page.locator("#restored")).to_be_hidden()
