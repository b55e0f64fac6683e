"""How the files beside this one were made: `pytest tests/format_1/record.py`.

Never run it again for format 1. For a later format, copy this folder and keep both.
"""

import json
import shutil
from pathlib import Path

import httpx

from henshin_cli.backup import back_up
from henshin_contracts import Answer
from henshin_contracts.requests import Erase, Resolve, Retry
from henshin_runtime.bus.requests import ask
from henshin_runtime.stores.send_controls import Suppressions
from tests.support.harness import ROOT, eventually, mail
from tests.support.standins.gemini import Gemini

HERE = Path(__file__).parent


async def test_record(henshin, inbox, outbox, tmp_path):
    secret = "a secret of more than 24 characters"
    async with Gemini() as gemini:
        henshin.env |= gemini.env | {"HENSHIN_INBOX_URL": inbox.url, "HENSHIN_WEBHOOK_SECRET": secret}
        await henshin.start()
        sent = await henshin.sent(mail("Where is my order A-1002?"))
        await Suppressions(henshin.bus).add("gone@example.org", "bounce", sent.id)
        inbox.deliver(mail("I am away.", Auto_Submitted="auto-replied"))
        await eventually(lambda: henshin.cases("ignored"))
        await henshin.reaches(await henshin.submit(mail("返金してください。", "返金")), "escalated")
        await henshin.give(await henshin.waiting(), "denied", note="Wrong shop.")

        edited = await henshin.waiting(mail(sender="misaki@example.jp"))
        await henshin.give(edited, "edited", answer=Answer(text="本日は休業です。"))
        await henshin.give(await henshin.reaches(edited.id, "awaiting_approval", round=2))
        await henshin.reaches(edited.id, "sent")

        withheld = await henshin.waiting(mail(sender="gone@example.org"))
        await henshin.give(withheld)
        await henshin.reaches(withheld.id, "failed")
        await ask(henshin.bus, Resolve(case=withheld.id, resolution="abandon", user="test"))

        first = await henshin.waiting(mail(Message_ID="<first@example.org>"))
        await henshin.give(await henshin.waiting(mail(References="<first@example.org>")), "taken_over")
        await henshin.reaches(first.id, "closed")

        await henshin.waiting(mail(sender="erased@example.org"))
        await ask(henshin.bus, Erase(address="erased@example.org"))
        await henshin.bus.client.request(f"{henshin.bus.prefix}.received.junk.0", b"{")
        await henshin.reaches("junk", "parked")
        await ask(henshin.bus, Retry(case="junk", user="test", dismiss=True))

        async with httpx.AsyncClient() as http:
            event = await http.post(
                f"{henshin.url('ingest')}/v1/events/payment_failed",
                json={"customer_id": "C-1001", "order_id": "A-1001"},
                headers={"Authorization": f"Bearer {secret}", "Idempotency-Key": "1"},
            )
        await henshin.give(await henshin.reaches(event.json()["case"], "awaiting_approval"))
        await henshin.reaches(event.json()["case"], "sent")
        cases = [case.model_dump(mode="json") for case in await henshin.cases()]

    await back_up(henshin.bus, HERE / "bus.jsonl.gz")
    (HERE / "cases.json").write_text(json.dumps(cases, indent=1, ensure_ascii=False) + "\n")
    for source, name in ((henshin.playbook, "playbook"), (tmp_path / "data/keys/trusted", "trusted")):
        shutil.rmtree(HERE / name, ignore_errors=True)
        shutil.copytree(source, HERE / name)
    shutil.copy(ROOT / "contracts/schemas/asyncapi.json", HERE)
    shutil.copy(ROOT / "contracts/schemas/playbook.json", HERE)
