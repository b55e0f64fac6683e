import asyncio
import json

import httpx
import pytest
from playwright.async_api import async_playwright, expect

from henshin_cli.local import servers
from henshin_contracts.subjects import SERVICES
from henshin_runtime.app.http import serving
from tests.e2e.proofs import proofs_on_failure
from tests.support.harness import ROOT, eventually, installed, mail
from tests.support.standins.shop import Shop

SECRET = "a secret that only this test uses"
SUBJECT = "ご注文 A-1001 のお支払いが完了していません"
OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
OFFLINE += ["--disable-background-networking", "--disable-component-update"]


@pytest.fixture
async def page():
    chromium = installed("chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        context = await browser.new_context(locale="ja-JP")
        context.set_default_timeout(60_000)
        yield await context.new_page()
        await browser.close()


@pytest.fixture
def jaeger(henshin, tmp_path):
    query, zipkin = servers.free_port(), servers.free_port()
    server = servers.jaeger(tmp_path, query, zipkin)
    henshin.env["OTEL_EXPORTER_ZIPKIN_ENDPOINT"] = f"http://127.0.0.1:{zipkin}/api/v2/spans"
    with httpx.Client(base_url=f"http://127.0.0.1:{query}/api", timeout=30, trust_env=False) as client:

        def restart():
            server.stop()
            server.start()
            server.wait_for(query, zipkin)

        client.restart = restart
        yield client
    server.stop()


@pytest.fixture
async def shop(henshin):
    henshin.env["HENSHIN_WEBHOOK_SECRET"] = SECRET
    shop, port = Shop(henshin.url("ingest"), SECRET), servers.free_port()
    henshin.edit_playbook("https://shop.example.com/pay", f"http://127.0.0.1:{port}/pay")
    async with serving(shop.app, "127.0.0.1", port):
        yield shop


async def follow(page, path):
    """Clicks a link in the mail that Mailpit shows, and returns the tab that opens."""
    async with page.context.expect_page() as opened:
        await page.frame_locator("#preview-html").locator(f'a[href*="{path}"]').click()
    return await opened.value


async def test_a_failed_payment_is_mailed_paid_and_unsubscribed_in_one_trace(henshin, shop, jaeger, page):
    # So that one mail has both the button and the way out.
    henshin.edit_playbook("[actions.send_retry_notice]", "[actions.send_retry_notice]\npromotional = true")
    await henshin.start()
    outbox = henshin.outbox
    async with proofs_on_failure(henshin, ROOT / ".henshin/proofs/failed_payment"):
        case = await henshin.reaches(await shop.decline("C-1001", "A-1001"), "awaiting_approval")
        assert outbox.messages() == []
        await henshin.give(case)
        await henshin.reaches(case.id, "sent")

        await page.goto(f"http://127.0.0.1:{outbox.http_port}")
        await page.get_by_text(SUBJECT).first.click()
        checkout = await follow(page, "/l/")
        await checkout.get_by_role("button", name="Pay").click()
        await expect(checkout.get_by_role("heading")).to_have_text("Thank you", timeout=60_000)
        assert shop.paid == ["A-1001"]

        leaving = await follow(page, "/u/")
        await leaving.get_by_role("button", name="配信を停止する").click()
        await expect(leaving.get_by_role("heading")).to_have_text("配信を停止しました", timeout=60_000)

        (message,) = outbox.messages()
        assert (message["Subject"], message["To"]) == (SUBJECT, "hanako@example.jp")
        assert str(message["List-Unsubscribe"]).strip() == f"<{leaving.url}>"
        assert message["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
        trace_id = message["X-Henshin-Trace-Id"]
        (trace,) = (await henshin.cli("trace", trace_id, "--json")).rows
        assert (trace["case"], trace["missing"]) == (case.id, {})
        assert {event["traceparent"][3:35] for event in trace["events"]} == {trace_id}
        assert trace["decision"]["choice"]["arguments"] == {"order_id": "A-1001"}
        assert trace["command"]["subject"] == SUBJECT
        assert trace["message"]["source"] == "sent_mailbox"
        assert sorted(one["effect"] for one in trace["effects"]) == ["clicked", "confirmed", "unsubscribed"]

        def jaeger_has_it_all():
            (found,) = jaeger.get(f"/traces/{trace_id}").json()["data"] or [{"spans": [], "processes": {}}]
            names = {span["operationName"] for span in found["spans"]}
            names |= {process["serviceName"] for process in found["processes"].values()}
            effects = {"observe clicked", "observe confirmed", "observe unsubscribed"}
            return names >= {"receive signal", *effects, *SERVICES}

        await eventually(jaeger_has_it_all)
        await asyncio.to_thread(jaeger.restart)
        await eventually(jaeger_has_it_all)

        row = {"customer_id": "C-1001", "order_id": "A-1001", "status": "delivered"}
        review = await shop.tell("/v1/events/order_delivered", {"record": row})
        assert "unsubscribe" in (await henshin.reaches(review, "escalated")).reason
        await henshin.sent(mail(sender="hanako@example.jp"))
        assert [one["Subject"] for one in outbox.messages()] == [SUBJECT, "Re: Question"]


async def test_a_failing_run_leaves_each_proof_or_why_it_is_missing(henshin, tmp_path):
    await henshin.start()
    with pytest.raises(AssertionError, match="The proofs are in"):
        async with proofs_on_failure(henshin, tmp_path / "proofs"):
            case = await henshin.sent()
            raise AssertionError("wrong subject")
    folder = tmp_path / "proofs" / case.id
    assert json.loads((folder / "decision.json").read_text())["choice"]["action"] == "send_opening_hours"
    assert json.loads((folder / "command.json").read_text())["to"] == "alex@example.org"
    assert case.trace_id in (folder / "message.sent_mailbox.eml").read_text()
    assert "No click" in (folder / "effects.missing.txt").read_text()
