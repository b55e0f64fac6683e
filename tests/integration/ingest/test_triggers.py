import asyncio
import base64
import hmac
import json
import re
import signal
import time
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from henshin_cli.local import servers
from henshin_cli.playbook.folder import read_playbook
from henshin_contracts import Erased, Playbook, Received, decode
from henshin_ingest.effects.recorder import CLICKS_KEPT
from henshin_ingest.triggers.schedules import Schedules
from henshin_runtime.settings import Settings
from henshin_runtime.signing.links import Links
from henshin_runtime.stores.send_controls import Suppressions
from henshin_runtime.telemetry.tracing import event_envelope
from tests.support.campaigns import add_club, members
from tests.support.harness import ROOT, eventually
from tests.support.standins.smtp import SmtpServer

KEY = b"thirty-two bytes of key material"
SECRET = "whsec_" + base64.b64encode(KEY).decode()
FAILED = {"customer_id": "C-1001", "order_id": "A-1001"}
SHOP = "https://shop.example.com/pay"


@pytest.fixture
async def http(henshin):
    henshin.env["HENSHIN_WEBHOOK_SECRET"] = SECRET
    async with httpx.AsyncClient(base_url=henshin.url("ingest"), timeout=30, trust_env=False) as client:
        yield client


def post(http, body=FAILED, key="e1", trigger="payment_failed", **headers):
    headers = {"Authorization": f"Bearer {SECRET}", **({"Idempotency-Key": key} if key else {}), **headers}
    content = json.dumps(body) if isinstance(body, dict | list) else body
    return http.post(f"/v1/events/{trigger}", content=content, headers=headers)


def documented(name):
    """The TOML example in the manual that declares this trigger."""
    blocks = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/triggers.md").read_text(), re.DOTALL)
    return next(block for block in blocks if f"[triggers.{name}]" in block)


async def journal(henshin, event):
    stored = henshin.bus.journal.stream.walk(f"{henshin.bus.prefix}.{event}.*.*")
    return [decode(one.subject, one.data) async for one in stored]


async def erase(henshin, case):
    stream, prefix = henshin.bus.journal.stream, henshin.bus.prefix
    events = [one async for one in stream.walk(f"{prefix}.*.{case}.*")]
    await henshin.bus.journal.append(Erased(**event_envelope(case)))
    for one in events:
        await stream.delete(one.sequence)


def links_of(henshin):
    return Links(Settings.read(henshin.env))


def from_now(**length):
    return datetime.now(UTC) + timedelta(**length)


async def test_an_event_is_stored_once_with_only_its_declared_fields(henshin, http):
    await henshin.start("ingest", "ingest")
    replica = f"http://127.0.0.1:{henshin.running[1][0].settings.http_port}"
    foreign = f"00-{'ab' * 16}-{'cd' * 8}-01"
    async with httpx.AsyncClient(base_url=replica, timeout=30, trust_env=False) as other:
        calls = (
            post(to, FAILED | {"card": n}, traceparent=foreign) for n, to in enumerate([http, other] * 4)
        )
        answers = await asyncio.gather(*calls)
    assert {answer.status_code for answer in answers} == {202}
    assert sum(answer.json()["new"] for answer in answers) == 1
    (received,) = await journal(henshin, "received")
    assert {answer.json()["case"] for answer in answers} == {received.case}
    assert received.trigger.fields == FAILED
    assert received.trace_id not in foreign
    assert (await post(http, FAILED | {"order_id": "A-1002"})).status_code == 409

    await erase(henshin, received.case)
    assert (await post(http)).json() == {"case": received.case, "new": False}
    assert await journal(henshin, "received") == []


async def test_a_bad_request_is_refused_by_name_and_leaves_its_id_free(henshin, http):
    await henshin.start("ingest")

    async def without_a_length():
        for _ in range(11):
            yield b" " * 100_000

    for call, status, field in [
        (http.post("/v1/events/nothing", json=FAILED), 401, None),
        (post(http, Authorization=f"Bearer {SECRET}x"), 401, None),
        (post(http, trigger="nothing"), 404, None),
        (post(http, FAILED | {"more": "x" * 1_000_000}), 413, None),
        (post(http, without_a_length()), 413, None),
        (post(http, {"customer_id": "C-1001"}), 422, "order_id"),
        (post(http, FAILED | {"customer_id": ["C-1001"]}), 422, "customer_id"),
        (post(http, key=""), 422, "Idempotency-Key"),
        (post(http, [FAILED]), 422, "body"),
        (post(http, "[" * 100_000), 422, "body"),
    ]:
        answer = await call
        assert (answer.status_code, answer.json().get("field")) == (status, field), answer.text
    assert await journal(henshin, "received") == []
    assert (await post(http)).json()["new"]


async def test_the_routes_are_off_without_a_secret(henshin, http):
    del henshin.env["HENSHIN_WEBHOOK_SECRET"]
    await henshin.start("ingest")
    assert (await post(http, Authorization="Bearer")).status_code == 404
    assert (await http.get("/docs")).status_code == 404


async def test_a_supabase_row_asks_for_one_review_per_order(henshin, http):
    henshin.edit_playbook(new=documented("supabase_delivered"))
    await henshin.start("ingest")

    def change(kind, old, new, order="A-1004", key=""):
        old, new = (s and {"order_id": order, "customer_id": "C-1004", "status": s} for s in (old, new))
        body = {"type": kind, "table": "orders", "schema": "public", "record": new, "old_record": old}
        return post(http, body, key, "supabase_delivered")

    for other in [
        ("INSERT", None, "new"),
        ("UPDATE", "delivered", "delivered"),
        ("DELETE", "delivered", None),
    ]:
        answer = await change(*other)
        assert (answer.status_code, answer.json()["case"]) == (200, None)
    case = (await change("UPDATE", "shipped", "delivered")).json()["case"]
    assert (await change("UPDATE", "returned", "delivered", key="e2")).json() == {"case": case, "new": False}
    assert (await change("UPDATE", "shipped", "delivered", "A-1005", key="e2")).status_code == 409
    assert [received.case for received in await journal(henshin, "received")] == [case]
    assert (await change("UPDATE", "shipped", "delivered", "A-1005")).json()["new"]


async def test_a_debezium_change_sent_again_under_a_new_header_is_one_event(henshin, http):
    henshin.edit_playbook(new=documented("debezium_delivered").replace('once_per = ["order_id"]', ""))
    await henshin.start("ingest")
    row = {"order_id": "A-1004", "customer_id": 1004, "status": "delivered"}

    def change(op, before, after, name):
        source = {"connector": "postgresql", "table": "orders", "lsn": 24023128}
        payload = {"before": before, "after": after, "source": source, "op": op, "ts_ms": time.time_ns()}
        body, now = json.dumps({"schema": {"type": "struct"}, "payload": payload}), str(int(time.time()))
        signature = base64.b64encode(hmac.digest(KEY, f"{name}.{now}.{body}".encode(), "sha256")).decode()
        headers = {"webhook-id": name, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        return http.post("/v1/events/debezium_delivered", content=body, headers=headers)

    for other in [("r", None, row), ("u", row, row), ("d", row, None), ("t", None, None)]:
        assert (await change(*other, "m0")).status_code == 200
    answers = [await change("u", {"order_id": "A-1004"}, row, name) for name in ("m1", "m2")]
    assert [(answer.status_code, answer.json()["new"]) for answer in answers] == [(202, True), (202, False)]
    (received,) = await journal(henshin, "received")
    assert received.trigger.fields == {"order_id": "A-1004", "customer_id": "1004"}


async def test_the_api_page_follows_the_playbook_and_its_examples_are_accepted(henshin, http):
    await henshin.start("ingest")
    henshin.edit_playbook(new=documented("debezium_delivered") + 'description = "<script>rows"')
    await henshin.setup()
    page = (await http.get("/docs")).text
    assert "/v1/events/debezium_delivered" in page
    assert "&lt;script&gt;rows" in page
    assert not re.search(r"<script|<link|src=", page)
    paths = (await http.get("/openapi.json")).json()["paths"]
    for name in ("payment_failed", "order_delivered", "debezium_delivered"):
        example = paths[f"/v1/events/{name}"]["post"]["requestBody"]["content"]["application/json"]["example"]
        assert (await post(http, example, trigger=name)).status_code == 202


async def test_a_schedule_ticks_once_across_replicas_and_skips_stale_ticks(henshin):
    await henshin.setup()
    playbook = Playbook.model_validate(
        {
            "mailbox": {"address": "a@example.com", "timezone": "Asia/Tokyo"},
            "sources": {"people": {"csv": "people.csv", "key": "id"}},
            "segments": {"all": {"source": "people"}},
            "actions": {"news": {"description": "News", "scopes": ["segment"]}},
            "triggers": {"daily": {"actions": ["news"], "segment": "all", "cron": "0 9 * * *"}},
        }
    )
    replicas = [Schedules(henshin.bus) for _ in range(3)]
    for moment in ("01 09:10", "02 09:00", "02 09:01", "06 09:30", "08 15:00"):
        now = datetime.fromisoformat(f"2027-01-{moment}+09:00")
        await asyncio.gather(*(one.fire_due(playbook, now) for one in [*replicas, Schedules(henshin.bus)]))
    ticks = [received.trigger.event_id for received in await journal(henshin, "received")]
    assert ticks == ["2027-01-02T00:00:00+00:00", "2027-01-06T00:00:00+00:00"]


async def test_clicks_and_confirmations_are_bounded_and_join_the_cases_trace(henshin, http):
    await henshin.start("ingest")
    case = (await post(http)).json()["case"]
    links = links_of(henshin)
    expired = await http.get(
        links.action(case, SHOP, from_now(days=-1)), headers={"Accept-Language": "ja,en"}
    )
    assert expired.status_code == 410
    assert "有効期限" in expired.text
    link = links.action(case, SHOP, from_now(days=1))
    assert (await http.get(link[:-1])).status_code == 404
    for answer in await asyncio.gather(*(http.get(link, params={"url": "/other"}) for _ in range(12))):
        assert (answer.status_code, answer.headers["location"]) == (302, f"{SHOP}?henshin_case={case}")

    def report(name, to=case, secret=SECRET):
        headers = {"Authorization": f"Bearer {secret}"}
        return http.post(f"/v1/cases/{to}/effects", json={"name": name}, headers=headers)

    assert [(await report("paid")).json()["new"] for _ in range(2)] == [True, False]
    refused = [report("paid", secret="x"), report("paid", "*"), report("paid", "0" * 20), report("a.b")]
    assert [(await call).status_code for call in refused] == [401, 404, 404, 422]

    async def all_kept():
        return len(await journal(henshin, "observed")) > CLICKS_KEPT

    await eventually(all_kept)
    await henshin.stop()
    observed = await journal(henshin, "observed")
    assert sorted(one.effect for one in observed) == ["clicked"] * CLICKS_KEPT + ["confirmed"]
    assert all(one.detail["scanner"] for one in observed if one.effect == "clicked")
    assert {one.trace_id for one in observed} == {(await henshin.bus.journal.read(Received, case)).trace_id}


async def test_only_a_post_unsubscribes_and_it_works_after_erasure(henshin, http):
    await henshin.start("ingest")
    case = (await post(http)).json()["case"]
    await erase(henshin, case)
    link, suppressions = links_of(henshin).unsubscribe(case, "hanako@example.jp"), Suppressions(henshin.bus)
    assert "Unsubscribe" in (asks := (await http.get(link)).text) and "<form" in asks
    assert "配信を停止する" in (await http.get(link, params={"lang": "ja"})).text
    assert (await http.head(link)).status_code == 200
    assert (await http.post(link[:-1])).status_code == 404
    assert await suppressions.cause("hanako@example.jp", promotional=True) is None

    one_click = {"List-Unsubscribe": "One-Click"}
    assert (await http.post(link, files={"List-Unsubscribe": (None, "One-Click")})).status_code == 200
    assert (await http.post(link, data=one_click)).status_code == 200
    assert "<form" not in (await http.get(link)).text
    assert await suppressions.cause("hanako@example.jp", promotional=True) == "unsubscribe"
    assert await suppressions.cause("hanako@example.jp", promotional=False) is None
    assert await journal(henshin, "observed") == []


async def test_without_the_bus_an_event_gets_503_and_a_link_still_redirects(henshin, http, tmp_path):
    port = servers.free_port()
    server = servers.nats(tmp_path, port)
    try:
        henshin.env["HENSHIN_NATS_URL"] = f"nats://127.0.0.1:{port}"
        await henshin.start("ingest")
        server.child.send_signal(signal.SIGSTOP)
        assert (await post(http)).status_code == 503
        server.child.kill()
        await eventually(lambda: not henshin.running[0][0].bus.client.is_connected)
        down = await post(http)
        assert (down.status_code, down.headers["retry-after"]) == (503, "5")
        links = links_of(henshin)
        assert (await http.get(links.action("c1", SHOP, from_now(days=1)))).status_code == 302
        assert (await http.post(links.unsubscribe("c1", "alex@example.org"))).status_code == 503
    finally:
        server.child.kill()
        server.child.wait()


async def test_tracing_an_address_says_why_it_got_two_mails(henshin, http, outbox):
    await henshin.start()
    cases = []
    for key in ("charge-1", "charge-2"):
        cases.append((await post(http, key=key)).json()["case"])
        await henshin.give(await henshin.reaches(cases[-1], "awaiting_approval"))
        await henshin.reaches(cases[-1], "sent")
    assert len(outbox.messages()) == 2
    assert (await henshin.trace(cases[0])).decision["deliberation"]["decider"] == "rule"
    told = (await henshin.cli("trace", "Hanako@example.jp")).out
    assert "2 cases match. Mail went out in 2." in told
    assert "payment_failed, event charge-2 (customer_id C-1001, order_id A-1001)" in told
    assert told.count("Approved by cli:test") == told.count("Sent to hanako@example.jp") == 2
    assert f"The same action and arguments as case {cases[0]}" in told


async def test_a_tick_mails_a_segment_and_each_recipient_has_the_decision_as_proof(henshin, outbox):
    action = '[actions.send_news]\ndescription = "News"\nscopes = ["segment"]\n'
    henshin.edit_playbook(new=action + documented("monday_news").replace("0 9 * * mon", "* * * * *"))
    (henshin.playbook / "templates/send_news").mkdir()
    for language in ("en", "ja"):
        (henshin.playbook / f"templates/send_news/v1.{language}.j2").write_text("Subject: News\nHello")
    await henshin.setup()
    # As if ingest had last run ten minutes ago.
    await Schedules(henshin.bus).fire_due(read_playbook(henshin.playbook).playbook, from_now(minutes=-10))
    await henshin.start()
    parent, *_ = await eventually(lambda: henshin.cases("awaiting_approval"))
    ticked = (await henshin.bus.journal.read(Received, parent.id)).trigger.event_id
    assert parent.received_at - datetime.fromisoformat(ticked) < timedelta(minutes=2)
    await henshin.give(parent)
    await henshin.reaches(parent.id, "sent")
    assert sorted(one["To"] for one in outbox.messages()) == ["alex@example.org", "priya@example.net"]
    member = await henshin.trace("priya@example.net")
    assert (member.decision["case"], list(member.missing)) == (parent.id, ["effects"])
    assert "own case" in (await henshin.trace(parent.id)).missing["message"]


async def test_an_event_that_lists_customers_is_one_approval_and_one_mail_each(henshin, http):
    add_club(henshin, members(3))
    henshin.edit_playbook(new=documented("back_in_stock"))

    def listing(*ids):
        return post(http, {"waiting": {"ids": ids}}, trigger="back_in_stock")

    async with SmtpServer() as smtp:
        henshin.env["HENSHIN_SMTP_URL"] = smtp.url
        await henshin.start()
        case = (await listing("M-2", "M-0")).json()["case"]
        assert (await listing("M-0", "M-2", "M-0")).json() == {"case": case, "new": False}
        assert (await listing("M-0", "M-1")).status_code == 409
        waiting = await henshin.reaches(case, "awaiting_approval")
        assert waiting.recipients == 2
        await henshin.give(waiting)
        await henshin.reaches(case, "sent")
    assert sorted(to for mail in smtp.accepted for to in mail.recipients) == members(3)[::2]
    described = (await http.get("/openapi.json")).json()["paths"]["/v1/events/back_in_stock"]["post"]
    body = described["requestBody"]["content"]["application/json"]
    assert body["schema"]["properties"]["waiting"]["properties"]["ids"] == {"type": "array"}
    assert (await http.get("/docs")).status_code == 200
