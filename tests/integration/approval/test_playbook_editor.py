import asyncio

import pytest

from henshin_cli.playbook.pull import pull
from henshin_contracts import Answer, Prepared
from henshin_contracts.requests import Erase, TryMail
from henshin_runtime.bus.requests import ask
from henshin_runtime.playbook.parts import parts_of
from henshin_runtime.playbook.store import Playbooks
from tests.support.console import Approver
from tests.support.harness import eventually, mail
from tests.support.playbook_editor import EDITOR, answered_by_hand, current_snapshot, fields_of, press

HOURS = "/playbook/edit?action=send_opening_hours"
WRAPPING = ("Can you gift wrap it?", "Do you offer gift wrapping?", "Is gift wrapping possible?")
WE_WRAP = "We wrap any item for free. Tick the gift box at checkout, and add a card if you like."


@pytest.fixture
async def aiko(henshin):
    henshin.edit_playbook(new=f"{EDITOR}\n[approvers.ken]")
    # As when deployed apart.
    henshin.own_env["approval"] = {"HENSHIN_PLAYBOOK": str(henshin.playbook / "absent")}
    async with Approver(henshin) as approver:
        yield approver


async def start(aiko, *services):
    await aiko.henshin.start(*services)
    await aiko.sign_in("aiko")


async def everywhere(henshin):
    for service, _ in henshin.running:
        await service.playbooks.refresh()


async def test_a_version_made_in_the_console_asks_a_person_until_the_folder_adopts_it(henshin, aiko, outbox):
    henshin.edit_playbook("[actions.send_opening_hours]", '[actions.send_opening_hours]\nask = "never"')
    await start(aiko)
    typed = "We are always open.\n{{ mailbox.name }}"
    preview = await press(aiko, await aiko.get(HOURS), "preview", template_en=typed)
    assert "We are always open. Aozora Goods" in preview.text("#result")
    assert "Saved" in (await press(aiko, preview, "save")).text()
    await everywhere(henshin)

    case = await henshin.waiting()
    assert (await henshin.bus.journal.read(Prepared, case.id, 1)).flags == ("unadopted",)
    await pull(Playbooks(henshin.bus), henshin.playbook)
    await henshin.setup()
    await henshin.reaches(await henshin.submit(mail(sender="sam@example.org")), "sent")
    assert [one["X-Henshin-Template"] for one in outbox.messages()] == ["send_opening_hours/v2.en"]


async def test_a_refused_save_gives_the_text_back(henshin, aiko):
    await start(aiko, "approval", "executor")
    before, page = await current_snapshot(henshin), await aiko.get("/playbook/edit?action=send_order_status")
    for typed, cause in (
        ("\n</textarea><b>{{ order.colour }}", "line 1: order has no colour"),
        ("Hello\n{{ 9 ** 9 ** 9 }}", "line 2: Here a reply can have"),
        ("{% if %}", "cannot be read as a template"),
    ):
        refused = await press(aiko, page, "save", template_en=typed)
        assert (refused.status, fields_of(refused)["template.en"]) == (422, typed)
        assert cause in refused.text("[role=alert]")
    assert await current_snapshot(henshin) == before


async def test_only_those_whom_the_playbook_allows_can_edit(henshin, aiko):
    await start(aiko, "approval")
    page = await aiko.get("/playbook/edit?page=shop")
    async with Approver(henshin) as ken:
        assert "/playbook" not in (await ken.sign_in("ken")).values("nav a", "href")
        for path in ("", "/edit?page=shop", "/history", "/suggestions"):
            assert (await ken.get(f"/playbook{path}")).status == 403
    henshin.edit_playbook(EDITOR, "[approvers.aiko]")
    await henshin.setup()
    refused = await press(aiko, page, "save", text="Mine")
    assert (refused.status, fields_of(refused)["text"]) == (403, "Mine")
    assert not (await current_snapshot(henshin)).based_on


async def test_two_editors_keep_each_others_changes_and_see_a_conflict(henshin, aiko):
    await start(aiko, "approval", "executor")
    page = await aiko.get(HOURS)
    examples = fields_of(page)["examples"]
    await asyncio.gather(
        press(aiko, page, "save", template_en="First.", examples=f"{examples}\nOne?"),
        press(aiko, page, "save", template_ja="二番目。", examples=f"{examples}\nTwo?"),
    )
    conflict = await press(aiko, page, "save", template_en="Third.")
    assert (conflict.status, conflict.text("ins")) == (409, "First.")
    assert parts_of(await current_snapshot(henshin))["template/send_opening_hours/en"] == "First."
    await press(aiko, conflict, "save")
    saved = fields_of(await aiko.get(HOURS))
    assert (saved["template.en"], saved["template.ja"]) == ("Third.", "二番目。")
    assert {"One?", "Two?"} < set(saved["examples"].splitlines())


async def test_the_history_shows_a_removal_and_brings_the_page_back(henshin, aiko):
    await start(aiko, "approval")
    first = await current_snapshot(henshin)
    await press(aiko, await aiko.get("/playbook/edit?page=shop"), "remove")
    history = await aiko.get("/playbook/history")
    assert "Changed in the console In use Aiko" in history.text()
    removal, original = [await aiko.get(link) for link in history.values(".playbook-list a", "href")]
    assert removal.text("#step del") == original.text("#returning ins") != ""
    await press(aiko, await aiko.get("/playbook/edit?new=page"), "save", name="返品", text="30 日以内")
    stale = await aiko.submit(original, first.digest)
    assert (stale.status, stale.text("#returning del")) == (409, "30 日以内")
    await aiko.submit(stale, first.digest)
    assert await current_snapshot(henshin) == first


async def test_a_recurring_reply_becomes_an_action_whose_examples_erasure_reaches(henshin, aiko):
    await start(aiko)
    for number, (name, question) in enumerate(zip(("Ann", "Bob", "Cleo"), WRAPPING, strict=True)):
        private = "Say hello to your dog Rex." * (number == 2)
        await answered_by_hand(henshin, name, question, f"Hi {name},\n\n{WE_WRAP} {private}\n\nBest,\nAiko")
    (link,) = (await aiko.get("/playbook/suggestions")).values("a.primary", "href")
    page = await aiko.get(link)
    template = fields_of(page)["template.en"]
    assert (WE_WRAP in template, "Rex" in template, "Cleo" in template) == (True, False, False)
    trial = await press(aiko, page, "trial", name="Gift wrap")
    assert "Of the last 3 mails, 3 would get another action" in trial.text("#tried")
    await press(aiko, trial, "save")
    assert "Nothing to suggest" in (await aiko.get("/playbook/suggestions")).text()
    assert "gift wrapping possible" not in (await current_snapshot(henshin)).model_dump_json()

    async def decides(action):
        return (await ask(henshin.bus, TryMail(text=WRAPPING[0]))).choice.action == action

    await eventually(lambda: decides("gift_wrap"))
    for name in ("ann", "bob", "cleo"):
        await ask(henshin.bus, Erase(address=f"{name}@{name}.example"))
    await eventually(lambda: decides("escalate"))
    assert "An erased case" in (await aiko.get("/playbook/edit?action=gift_wrap")).text()


async def test_a_recurring_edit_is_offered_as_a_new_wording(henshin, aiko):
    await start(aiko)
    for name in ("ann", "bob", "cleo"):
        case = await henshin.waiting(mail(sender=f"{name}@{name}.example"))
        proposed = (await henshin.bus.journal.load(case.id)).command.text
        await henshin.give(case, "edited", answer=Answer(text=proposed.replace("18:00", "19:00")))
        await henshin.give(await henshin.reaches(case.id, "awaiting_approval", round=2))
        await henshin.reaches(case.id, "sent")
    (link,) = (await aiko.get("/playbook/suggestions")).values("a.primary", "href")
    page, old = await aiko.get(link), fields_of(await aiko.get(HOURS))
    assert fields_of(page) == old | {"template.en": old["template.en"].replace("18:00", "19:00")}
    assert "and 3 a new wording" in (await press(aiko, page, "trial")).text("#tried")
    await press(aiko, page, "save")
    assert "Nothing to suggest" in (await aiko.get("/playbook/suggestions")).text()
