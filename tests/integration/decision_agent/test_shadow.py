import shutil

from henshin_contracts import Answer
from tests.support.harness import mail
from tests.support.standins.gemini import Gemini, decide


async def test_a_new_playbook_is_compared_with_the_past_and_with_people(henshin, outbox, tmp_path):
    await henshin.start()
    kept, lost = await henshin.sent(), await henshin.sent(mail("Where is my order A-1002?"))
    wrong = await henshin.waiting(mail(subject="Hours again"))
    await henshin.give(wrong, "edited", answer=Answer(text="Closed today."))
    await henshin.reaches(wrong.id, "awaiting_approval", round=2)
    tried = shutil.copytree(henshin.playbook, tmp_path / "tried")
    with (tried / "playbook.toml").open("a") as file:
        file.write('\n[rules.orders]\nreason = "Orders go to a person."\nwords = ["order"]\n')
    before = (await henshin.bus.journal.stream.api("STREAM.INFO"))["state"]["last_seq"]

    ran = await henshin.cli("replay", "--decide", "--playbook", tried, "--since", "1h")
    assert "1 of 3 decisions would change" in ran.out, ran.err
    assert "old 67%, new 33%" in ran.out
    assert lost.id[:10] in ran.out
    assert kept.id[:10] not in ran.out
    assert (await henshin.bus.journal.stream.api("STREAM.INFO"))["state"]["last_seq"] == before
    assert len(outbox.messages()) == 2


async def test_a_model_decides_again_on_the_data_as_it_was(henshin):
    async with Gemini() as gemini:
        henshin.env |= gemini.env
        await henshin.start()
        case = await henshin.waiting(mail("Where is my order A-1002?"))
        orders = henshin.playbook / "data/orders.csv"
        orders.write_text(orders.read_text().replace("Cast iron teapot", "Renamed since"))
        seen = []
        gemini.script(lambda request: seen.append(request.text) or decide("send_opening_hours"))

        (row,) = (await henshin.cli("replay", "--decide", "--json")).rows
        assert (row["case"], row["changed"], row["new"]["action"]) == (case.id, True, "send_opening_hours")
        assert "Cast iron teapot" in seen[0]
        assert "Renamed since" not in seen[0]


async def test_a_model_gets_data_for_the_local_deciders_cases_and_its_failures_count_apart(henshin):
    await henshin.start()
    case = await henshin.waiting(mail("Where is my order A-1002?"))
    proposed = (await henshin.bus.journal.load(case.id)).command.text
    await henshin.give(case, "edited", answer=Answer(text=f"Sorry for the wait!\n{proposed}"))
    async with Gemini() as gemini:
        henshin.env |= gemini.env
        (row,) = (await henshin.cli("replay", "--decide", "--json")).rows
        assert (row["people"], row["unrecorded"], row["failure"]) == ("send_order_status", True, None)
        assert "Cast iron teapot" in gemini.requests[0].text

        henshin.env["GEMINI_API_KEY"] = "wrong"
        ran = await henshin.cli("replay", "--decide")
    assert (ran.code, "0 of 0 decisions" in ran.out, "refused the key" in ran.err) == (1, True, True)
