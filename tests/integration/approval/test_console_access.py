import asyncio
import re

import httpx
import pytest

from henshin_approval.console.sessions import Session
from henshin_runtime.errors import Refused
from tests.support.console import Approver, Page, sign_in_link
from tests.support.harness import eventually


@pytest.fixture
async def approver(henshin):
    async with Approver(henshin) as person:
        yield person


def routes(henshin):
    service = next(service for service, _ in henshin.running if service.name == "approval")
    open_to_all = ("/healthz", "/readyz", "/metrics", "/static", "/sign-in")
    return [
        ("POST" if "POST" in route.methods else "GET", re.sub(r"\{.*?\}", "1", route.path))
        for route in service.http.routes
        if not route.path.startswith(open_to_all)
    ]


async def test_a_link_survives_being_looked_at_and_signs_in_once_for_every_replica(henshin, approver):
    await henshin.start("approval", "approval")
    printed = await henshin.cli("sign-in", "Demo")
    link = printed.out.strip()
    assert (await approver.http.head(link)).status_code == 200
    offer = await approver.get(link)
    assert "Continue as Demo" in offer.text()
    assert (await approver.get("/")).status == 401

    queue = await approver.submit(offer, "/sign-in")
    assert (queue.status, queue.path) == (200, "/")
    assert "HttpOnly" in queue.response.history[0].headers["set-cookie"]
    assert "default-src 'none'" in queue.response.headers["content-security-policy"]
    replica = f"http://127.0.0.1:{henshin.running[1][0].settings.http_port}/"
    assert (await approver.get(replica)).status == 200
    async with Approver(henshin) as second:
        assert "already used" in (await second.submit(offer, "/sign-in")).text()

    cookies = dict(approver.http.cookies)
    await approver.submit(queue, "/sign-out")
    async with httpx.AsyncClient(cookies=cookies) as copy:
        assert (await copy.get(replica)).status_code == 401
    with pytest.raises(Refused, match=r"no approver aiko \(it has: demo\)"):
        await sign_in_link(henshin, "aiko")


async def test_every_route_needs_a_session_and_every_form_its_token(henshin, approver):
    await henshin.start("approval")
    assert len(routes(henshin)) > 10
    for method, path in routes(henshin):
        assert (await approver.http.request(method, path)).status_code == 401, path

    queue = await approver.sign_in()
    token = queue.values("[name=token]")[0]
    for path in (path for method, path in routes(henshin) if method == "POST"):
        assert (await approver.http.post(path, data={"token": "古い"})).status_code == 403, path
    elsewhere = {"Sec-Fetch-Site": "same-site"}
    assert (await approver.http.post("/pause", data={"token": token}, headers=elsewhere)).status_code == 403
    too_large = await approver.http.post("/pause", data={"token": token, "more": "x" * 1_000_000})
    assert too_large.status_code == 413
    assert "is paused" not in (await approver.get("/")).text()
    assert (await approver.case("0000")).status == 404


async def test_removing_an_approver_ends_their_live_connection_and_their_session_for_good(henshin, approver):
    entry = '[approvers.aiko]\nname = "愛子"\nlanguage = "ja"'
    henshin.edit_playbook(new=entry)
    await henshin.start("approval")
    assert "ケース一覧" in (await approver.sign_in("aiko")).text("title")
    unused = await sign_in_link(henshin, "aiko")

    async with approver.http.stream("GET", "/live") as stream, asyncio.timeout(45):
        lines = stream.aiter_lines()
        assert (await anext(lines)).startswith("retry")
        henshin.edit_playbook(entry, "# gone")
        await henshin.setup()
        assert "event: signed-out" in [line async for line in lines]
    assert (await approver.get("/")).status == (await approver.get(unused)).status == 401

    async def all_closed():
        return not [one async for _, one in henshin.bus.bucket("sessions", Session).items() if one.open]

    await eventually(all_closed)
    henshin.edit_playbook("# gone", entry)
    await henshin.setup()
    signed_out = Page(await approver.http.get("/", headers={"Accept-Language": "ja-JP,en;q=0.5"}))
    assert (signed_out.status, signed_out.text("h1")) == (401, "Henshin にサインイン")
