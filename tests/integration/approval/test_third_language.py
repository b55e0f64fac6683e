import httpx

from henshin_runtime.signing.links import UNSUBSCRIBE_PATH
from tests.support.console import Approver, Page
from tests.support.languages import with_french
from tests.support.standins.slack_fixture import card, slack_fixture  # noqa: F401
from tests.support.standins.slack_rules import shown

REASON = "Le courriel ressemble aux exemples de send_opening_hours."


async def test_a_po_file_alone_gives_slack_the_console_and_link_pages_a_language(henshin, slack, tmp_path):
    henshin.edit_playbook('name = "Mika"', 'name = "Mika"\nlanguage = "fr"')
    with with_french(tmp_path):
        await henshin.start()
        case = await henshin.waiting()
        posted = shown(await card(slack, case.id))
        assert "Approuver" in posted and REASON in posted

        async with Approver(henshin) as approver:
            assert "File" in (await approver.sign_in("mika")).text("title")
            assert REASON in (await approver.case(case.id)).text()

        async with httpx.AsyncClient(base_url=henshin.url("ingest"), trust_env=False) as http:
            french = Page(await http.get(f"{UNSUBSCRIBE_PATH}/x", headers={"Accept-Language": "fr-FR"}))
            english = Page(await http.get(f"{UNSUBSCRIBE_PATH}/x"))
        assert french.text("h1") == "Ce lien est incorrect"
        assert english.text("footer") == "Français · 日本語"
