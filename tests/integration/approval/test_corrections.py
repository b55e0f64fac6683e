from datetime import timedelta

from henshin_contracts import Answer
from henshin_contracts.lessons import ShowDecider
from henshin_runtime.bus.requests import ask
from tests.support.console import Approver
from tests.support.harness import eventually, mail

STRANGE = "Zorblax quintessence?"


async def test_a_correction_is_listed_counted_learnt_and_undone(henshin):
    await henshin.start()
    await henshin.sent()
    case = await henshin.reaches(await henshin.submit(mail(STRANGE, sender="kim@example.org")), "escalated")
    await henshin.give(case, "edited", answer=Answer(action="send_opening_hours"))
    wrong = await henshin.waiting(mail("When are you open?", sender="lee@example.org"))
    await henshin.give(wrong, "denied")
    mine = await henshin.waiting(mail("What time do you open?", sender="sam@example.org"))
    await henshin.give(mine, "denied", by_hand=True)

    async def learns(count):
        henshin.clock.ahead += timedelta(minutes=6)
        return (await ask(henshin.bus, ShowDecider())).lessons == count

    await eventually(lambda: learns(3))
    listed = (await henshin.cli("corrections", "--json")).rows
    assert [(one["case"], one["action"]) for one in listed] == [
        (wrong.id, "escalate"),
        (case.id, "send_opening_hours"),
    ]
    async with Approver(henshin) as approver:
        await approver.sign_in()
        assert "local 50% (1 / 2) 1" in (await approver.get("/statistics")).text("#precision")
        page = await approver.submit(await approver.get("/corrections"), "/corrections", case=wrong.id)
        assert page.values("#corrections [name=case]") == [case.id]
    assert (await henshin.cli("corrections", "undo", case.id[:8])).code == 0
    await eventually(lambda: learns(1))
    refused = await henshin.cli("corrections", "undo", mine.id)
    assert (refused.code, "learnt nothing" in refused.err) == (1, True)


async def test_a_decider_that_answers_nothing_says_so(henshin):
    (henshin.playbook / "examples.csv").write_text("text,action\nOpen?,send_opening_hours\n")
    await henshin.start("decision-agent", "approval")
    async with Approver(henshin) as approver:
        await approver.sign_in()

        async def warned():
            return "answers next to nothing" in (await approver.get("/statistics")).text()

        await eventually(warned)
