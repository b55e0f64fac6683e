"""How the files beside this one were made: `pytest tests/format_2/record.py`.

It holds what format 1 lacks. Never run it again once it is released.
"""

import json
import shutil
from pathlib import Path

from henshin_cli.backup import back_up
from henshin_contracts import Answer
from henshin_contracts.requests import AddNote, Assign, Snooze
from henshin_runtime.bus.requests import ask
from tests.support.autonomy import allow, arrives
from tests.support.console import Approver
from tests.support.conversations import conversation_actions
from tests.support.harness import ROOT, mail

HERE = Path(__file__).parent


async def test_record(henshin, tmp_path):
    allow(henshin, "never")
    henshin.edit_playbook(new='[mailboxes.billing]\naddress = "billing@example.com"\nname = "Billing"')
    await henshin.start()
    order = "Where is my order A-1002?"
    first = await henshin.sent(mail(order, "Teapot", Message_ID="<first@example.org>"))
    await ask(henshin.bus, Assign(case=first.id, owner="demo", user="test"))
    await ask(henshin.bus, AddNote(case=first.id, text="@demo 確認済みです。", user="test"))
    refund = await henshin.submit(mail("I want a refund.", "Re: Teapot", In_Reply_To="<first@example.org>"))
    await henshin.give(
        await henshin.reaches(refund, "escalated"), "edited", answer=Answer(text="It is paid.")
    )
    await henshin.give(await henshin.reaches(refund, "awaiting_approval", round=2))
    await henshin.reaches(refund, "sent")

    other = await henshin.submit(
        mail("I want a refund.", "Cups", "kim@example.org", To="billing@example.com")
    )
    again = await henshin.submit(mail("I want a refund.", "Plates", "kim@example.org"))
    for case in (other, again):
        await henshin.reaches(case, "escalated")
    async with conversation_actions(henshin) as (actions, _):
        await actions.tag(other, "cli:test", add=["vip"])
        await actions.set_priority(other, "high", "cli:test")
        await actions.move(again, "billing", "cli:test")
        await actions.merge(other, again, "cli:test")
    await ask(henshin.bus, Snooze(case=again, until="3d", user="test"))

    automatic = await henshin.reaches((await arrives(henshin)).id, "sent")
    async with Approver(henshin) as approver:
        await approver.sign_in()
        await approver.submit(await approver.case(automatic.id), "/object", note="Closed that day")
    cases = [case.model_dump(mode="json") for case in await henshin.cases()]
    await henshin.stop()

    (HERE / "bus.jsonl.gz").unlink(missing_ok=True)
    await back_up(henshin.bus, HERE / "bus.jsonl.gz")
    (HERE / "cases.json").write_text(json.dumps(cases, indent=1, ensure_ascii=False) + "\n")
    for source, name in ((henshin.playbook, "playbook"), (tmp_path / "data/keys/trusted", "trusted")):
        shutil.rmtree(HERE / name, ignore_errors=True)
        shutil.copytree(source, HERE / name)
    for schema in ("asyncapi.json", "playbook.json"):
        shutil.copy(ROOT / "contracts/schemas" / schema, HERE)
