"""Every release must open what format 2 added: conversations, mailboxes and objections."""

import json
import shutil
from pathlib import Path

import pytest

from henshin_cli.restore import restore
from henshin_contracts import decode
from tests.format_1.test_format_1 import breaks
from tests.support.harness import ROOT

HERE = Path(__file__).parent


async def test_the_recorded_bus_and_playbook_open_whole(henshin, tmp_path):
    shutil.rmtree(henshin.playbook)
    shutil.copytree(HERE / "playbook", henshin.playbook)
    shutil.copytree(HERE / "trusted", tmp_path / "data/keys/trusted")
    await henshin.connect()
    await restore(henshin.bus, HERE / "bus.jsonl.gz", 1)
    await henshin.setup()
    # Before any service starts, since an old recording's proposals then expire.
    cases = json.loads((HERE / "cases.json").read_text())
    names = {decode(one.subject, one.data).name async for one in henshin.bus.journal.stream.walk(">")}
    assert names >= {"noted", "tagged", "snoozed", "merged", "moved", "objected"}
    for recorded in cases:
        summary = (await henshin.bus.journal.load(recorded["id"])).summary().model_dump(mode="json")
        fields = ("state", "action", "address", "subject", "mailbox", "digest", "approved_by")
        assert [summary[name] for name in fields] == [recorded[name] for name in fields]

    await henshin.start("approval")
    fields = ("id", "conversation", "owner")
    now = [case.model_dump(mode="json") for case in await henshin.cases()]
    assert [[case[name] for name in fields] for case in now[: len(cases)]] == [
        [case[name] for name in fields] for case in cases
    ]


@pytest.mark.parametrize("name", ["asyncapi.json", "playbook.json"])
def test_todays_schemas_accept_all_that_format_2_did(name):
    old, new = (json.loads((folder / name).read_text()) for folder in (HERE, ROOT / "contracts/schemas"))
    assert list(breaks(old, new)) == []
