from datetime import timedelta

import pytest

from henshin_cli.backup import back_up
from henshin_cli.restore import restore
from henshin_contracts.requests import Erase
from henshin_runtime.bus.requests import ask
from tests.support.console import Approver
from tests.support.harness import Henshin

QUOTE = [("files", ("quote.pdf", b"%PDF a quote for Alex"))]


@pytest.fixture
async def approver(henshin):
    async with Approver(henshin) as person:
        yield person


async def post(approver, page, ending, files=None, **fields):
    """Posts the editor's form to another address, as the page's script does."""
    hidden = {
        one.attributes["name"]: one.attributes["value"] for one in page.html.css("#editor [type=hidden]")
    }
    address = page.values("#editor", "action")[0].replace("/answer", ending)
    return await approver.http.post(address, data=hidden | fields, files=files)


async def test_a_draft_is_one_person_s_blocks_their_approval_and_outlasts_expiry(henshin, approver, outbox):
    henshin.edit_playbook(new="[approvers.aiko]")
    await henshin.start()
    case = await henshin.waiting()
    await approver.sign_in()
    page = await approver.case(case.id)
    unchanged = await post(
        approver, page, "/draft", form="reply", text=page.html.css_first("textarea").text()
    )
    assert unchanged.json()["edited"] is False
    await post(approver, page, "/draft", QUOTE, form="reply", text="We open at ten.")
    assert "Your draft" in (await approver.get("/")).text(".row")
    async with Approver(henshin) as aiko:
        await aiko.sign_in("aiko")
        assert "We open at ten." not in (await aiko.case(case.id)).text()

    refused = await approver.submit(page, "/verdict", verdict="approved")
    assert (refused.status, refused.text("#editor textarea")) == (409, "We open at ten.")
    assert "You have an edit that is not sent" in refused.text("#refusal")

    # A mail that is not the one previewed is prepared, but waits.
    keep = refused.values("#editor [name=keep]")
    waiting = await approver.submit(refused, "/answer", text="We open at 10.", keep=keep, shown="another")
    assert "Nothing was sent yet" in waiting.text("#reply")
    henshin.clock.ahead += timedelta(days=12)
    await henshin.reaches(case.id, "escalated")
    expired = await approver.case(case.id)
    assert expired.text("#editor textarea") == "We open at 10."
    assert "quote.pdf" in expired.text("#attached")
    assert outbox.messages() == []


async def test_drafts_are_backed_up_and_erased(
    henshin, approver, tmp_path, tmp_path_factory, nats_url, outbox
):
    await henshin.start()
    case = await henshin.waiting()
    await approver.sign_in()
    page = await approver.case(case.id)
    secret = f"Words for {henshin.env['HENSHIN_PREFIX']}"
    for version in ("first", "second"):
        await post(approver, page, "/draft", QUOTE, form="reply", text=f"{secret}, {version}")
    await post(approver, page, "/draft", form="note", text=f"{secret}, noted")

    def on_disk():
        stored = (
            one for folder in tmp_path_factory.getbasetemp().glob("nats*") for one in folder.rglob("*.blk")
        )
        return any(secret.encode() in one.read_bytes() for one in stored)

    assert on_disk()
    await back_up(henshin.bus, tmp_path / "backup.gz")
    await ask(henshin.bus, Erase(address="alex@example.org"))
    await post(approver, page, "/draft", form="note", text=f"{secret}, too late")
    assert not on_disk()

    other = Henshin(tmp_path / "restored", nats_url, outbox, prefix=f"{henshin.env['HENSHIN_PREFIX']}r")
    try:
        await other.connect()
        await restore(other.bus, tmp_path / "backup.gz", None)
        await other.setup()
        await other.start("approval")
        async with Approver(other) as again:
            await again.sign_in()
            page = await again.case(case.id)
            assert page.text("#editor textarea") == f"{secret}, second"
            assert page.text("#note textarea") == f"{secret}, noted"
            (file,) = page.values("#editor [name=keep]")
            assert (await again.http.get(f"/cases/{case.id}/files/{file}")).content == QUOTE[0][1][1]
    finally:
        await other.close()
