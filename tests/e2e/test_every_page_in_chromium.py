"""What must hold on each page of the console, in both languages and at both widths."""

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from henshin_contracts import Answer, Observed
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.telemetry.tracing import event_envelope
from tests.support.browser import INTERNAL, new_page, open_case, page, sign_in  # noqa: F401
from tests.support.campaigns import add_club, members, signal
from tests.support.harness import mail
from tests.support.playbook_editor import current_snapshot

PAGES = (
    "/ /?tab=all /?tab=policy /statistics /corrections /export /try /chat /playbook /playbook/history "
    "/playbook/suggestions /playbook/edit?action=send_opening_hours /playbook/history/{version} "
    "/cases/{waiting} /cases/{sent} /cases/{escalated} /cases/{campaign} "
    "/cases/{campaign}/recipients /no/such/page"
)
CUT_OFF = """() => [...document.querySelectorAll("nav a[aria-current]")].filter((one) => {
  const box = one.getBoundingClientRect();
  return box.width && (box.left < 0 || box.right > innerWidth);
}).map((one) => one.textContent)"""


async def addresses(henshin):
    add_club(henshin, members(2))
    await henshin.start()
    cases = {
        "sent": await henshin.sent(mail(sender="kim@example.org")),
        "waiting": await henshin.waiting(mail("Where is my order A-1002?")),
        "escalated": await henshin.reaches(await henshin.submit(mail("I want a refund.")), "escalated"),
        "campaign": await henshin.reaches(await signal(henshin, "news"), "awaiting_approval"),
    }
    await henshin.give(cases["waiting"], "edited", answer=Answer(text="It arrives today."))
    await henshin.reaches(cases["waiting"].id, "awaiting_approval", round=2)
    version = (await current_snapshot(henshin)).digest
    paths = PAGES.format(version=version, **{name: case.id for name, case in cases.items()})
    return [henshin.url("approval") + path for path in paths.split()]


@pytest.mark.parametrize(("locale", "width"), [("en-US", 1200), ("ja-JP", 360)])
async def test_each_page_fits_is_accessible_and_outlasts_reload_and_back(henshin, new_page, locale, width):  # noqa: F811
    urls = await addresses(henshin)
    shown = await sign_in(await new_page(locale=locale, viewport={"width": width, "height": 740}), henshin)
    faults = []
    for url in urls:
        await shown.goto(url)
        heading = await shown.locator("h1").inner_text()
        assert await shown.locator("html").get_attribute("lang") == locale[:2], url
        await shown.reload()
        await shown.goto(urls[0] + "?sort=oldest")
        await shown.go_back()
        await expect(shown.locator("h1")).to_have_text(heading)
        if await shown.locator("html").evaluate("html => html.scrollWidth") > width:
            faults.append((url, "too wide"))
        faults += [(url, f"cut off: {name}") for name in await shown.evaluate(CUT_OFF)]
        faults += [(url, found[0]) for found in INTERNAL.finditer(await shown.locator("body").inner_text())]
        for violation in (await Axe().run(shown)).response["violations"]:
            faults.append((url, violation["id"], violation["nodes"][0]["html"][:120]))
    assert faults == [], "\n".join(map(str, faults))


async def test_a_pause_shows_on_every_open_page_and_the_switch_stays_on_its_page(henshin, page):  # noqa: F811
    await henshin.start()
    await henshin.waiting()
    await sign_in(page, henshin)
    switch = StopSwitch(henshin.bus)
    for path in ("/statistics", "/try", "/chat", "/playbook", "/export"):
        await page.goto(henshin.url("approval") + path)
        await switch.set(paused=True, by="cli:ops")
        await expect(page.locator("#paused")).to_contain_text("Sending is paused")
        await page.get_by_role("button", name="Resume").first.click()
        await expect(page.get_by_role("button", name="Pause sending")).to_be_visible()
        assert (page.url, await switch.paused()) == (henshin.url("approval") + path, None)

    async with page.expect_download():
        await page.locator("main form button").first.click()
    await page.get_by_role("button", name="Pause sending").click(timeout=3000)
    await expect(page.locator("#paused")).to_contain_text("Sending is paused", timeout=5000)


async def test_a_tried_mail_is_decided_as_a_delivered_one_and_comes_into_view(henshin, new_page):  # noqa: F811
    await henshin.start()
    phone = await sign_in(await new_page(viewport={"width": 360, "height": 640}), henshin)
    await phone.goto(henshin.url("approval") + "/try")
    await phone.get_by_role("button", name="Decide").click()
    await expect(phone.get_by_role("alert").first).to_contain_text("Paste the text")

    quoting = "What are your opening hours?\n\nOn Monday, Shop wrote:\n> I want a refund, says my lawyer."
    for raw in (mail(quoting), mail("Where is my order A-1002?", sender="stranger@example.org")):
        await phone.get_by_label("Or a mail file").set_input_files(
            {"name": "mail.eml", "mimeType": "message/rfc822", "buffer": raw}
        )
        await phone.get_by_role("button", name="Decide").click()
        await expect(phone.locator("#trial")).to_be_focused()
        await expect(phone.locator("#trial h2").first).to_be_in_viewport()
        tried, before = await phone.locator("#trial").inner_text(), len(await henshin.cases())
        assert before == (b"A-1002" in raw)
        if before:
            assert (await henshin.reaches(await henshin.submit(raw), "escalated")).reason[:50] in tried
        else:
            case = await henshin.bus.journal.load((await henshin.waiting(raw)).id)
            assert case.open_round.outcome.own_text.splitlines()[2] in tried


async def test_an_open_proof_outlasts_an_update_and_a_phone_keeps_the_colour_key(henshin, new_page):  # noqa: F811
    await henshin.start()
    case = await henshin.sent()
    phone = await sign_in(await new_page(viewport={"width": 360, "height": 640}), henshin)
    await open_case(phone, henshin, case.id)
    await phone.get_by_text("Timeline and proofs").click()
    await phone.locator("#proof-decision > summary").click()
    before = await phone.locator("#proofs").inner_text()
    await henshin.bus.journal.append(Observed(**event_envelope(case.id), effect="complained"))
    await expect(phone.locator("#proofs")).not_to_have_text(before, use_inner_text=True)
    await expect(phone.locator("#proof-decision")).to_have_attribute("open", "")

    await phone.goto(henshin.url("approval") + "/statistics")
    await expect(phone.locator(".legend .key").first).to_be_visible()
