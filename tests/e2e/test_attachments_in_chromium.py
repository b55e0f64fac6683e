"""Previews, unread causes, reactions, recalls and the recipient form, in a browser."""

import pytest
from playwright.async_api import expect

from tests.support import documents as make
from tests.support.browser import new_page, sign_in  # noqa: F401
from tests.support.harness import mail
from tests.support.mails import attachment, multipart, part

FORWARD = "Yours, I think.\n\n---------- Forwarded message ---------\nFrom: Alex Morgan\nDate: Monday\n"
FORWARD += "Subject: My order\n\nWhere is my order?\nalex@example.org"
WORDS = {
    "en": ("Not read: it has a password", "Set the recipient", "has recalled their mail", "reacted 👍"),
    "ja": ("パスワード付き", "宛先を設定", "取り消しを求めています", "👍 でリアクション"),
}


@pytest.mark.parametrize("language", WORDS)
async def test_a_person_previews_files_and_sets_the_recipient(henshin, new_page, language, tmp_path):  # noqa: F811
    locked, set_recipient, recalled, reacted = WORDS[language]
    await henshin.start()
    files = {
        "invoice.pdf": make.pdf("Invoice A-1002\n<script>alert(1)</script> celadon"),
        "lid.png": make.image(900, 500),
        "locked.pdf": make.pdf("x", password=True),
    }
    parts = (attachment(content, name) for name, content in files.items())
    case = await henshin.submit(
        multipart(part(FORWARD), *parts, From="ann@example.com", Subject="Fwd: order")
    )
    await henshin.reaches(case, "escalated")
    page = await sign_in(await new_page(locale=language, viewport={"width": 1280, "height": 1500}), henshin)

    await page.goto(f"{henshin.url('approval')}/?q=celadon")
    await page.locator(f"#rows a[href*='{case}']").first.click()
    await expect(page.locator(".files")).to_contain_text(locked)
    await page.locator(".files summary").click()
    await expect(page.locator(".pages pre")).to_contain_text("<script>alert(1)</script>")
    await expect(page.locator(".pages img")).to_have_js_property("naturalHeight", 1600)
    await expect(page.locator("img[alt='lid.png']")).to_have_js_property("naturalWidth", 900)
    await page.screenshot(path=tmp_path / "files.png", full_page=True)

    await page.locator("[name=recipient]").fill("alex@example.org")
    await page.get_by_role("button", name=set_recipient).last.click()
    await expect(page.locator(".proposed .headers")).to_contain_text("alex@example.org")
    await expect(page.locator(".proposed .text")).to_contain_text("A-1002")

    hours = await henshin.waiting(mail(subject="Hours", sender="bo@example.org"))
    await henshin.submit(mail("👍\n\nBo reacted via Gmail", "Re: Hours", "bo@example.org"))
    await henshin.submit(
        mail('Bo would like to recall the message, "Hours".', "Recall: Hours", "bo@example.org")
    )
    await page.goto(f"{henshin.url('approval')}/cases/{hours.id}")
    await expect(page.locator("#alerts")).to_contain_text(recalled)
    await expect(page.locator("#thread")).to_contain_text(reacted)
    await page.locator("#write > summary").click()
    await expect(page.locator("[name=quote][value=yes]")).to_be_checked()
    assert "bo@example.org" not in await page.locator("#editor textarea").input_value()
    await page.screenshot(path=tmp_path / "recall.png", full_page=True)
