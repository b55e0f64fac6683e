"""Every release must open what format 1 stored, and keep its schemas compatible."""

import copy
import json
import re
import shutil
from pathlib import Path

import pytest

from henshin_cli.restore import restore
from henshin_contracts import Prepared, Received, Resolved, Reviewed, decode, outcome_digest
from henshin_runtime.bus.connection import Bus
from henshin_runtime.settings import Settings
from henshin_runtime.signing.verdicts import Verifier
from henshin_runtime.stores.send_controls import StopSwitch, Suppressions
from tests.support.conversations import conversation_actions
from tests.support.harness import ROOT

HERE = Path(__file__).parent
PROSE = {"title", "description"}
LOWER, UPPER = {"minimum", "exclusiveMinimum", "minLength", "minItems"}, {"maximum", "maxLength", "maxItems"}


async def test_the_recorded_bus_and_playbook_open_whole(henshin, outbox, tmp_path):
    shutil.rmtree(henshin.playbook)
    shutil.copytree(HERE / "playbook", henshin.playbook)
    shutil.copytree(HERE / "trusted", tmp_path / "data/keys/trusted")
    henshin.bus = bus = Bus(Settings.read(henshin.env), "test")
    await bus.connect()
    await restore(bus, HERE / "bus.jsonl.gz", 1)
    await StopSwitch(bus).set(paused=False, by="test")
    await henshin.setup()
    recorded = (await bus.journal.stream.api("STREAM.INFO"))["state"]["last_seq"]
    await henshin.start()

    cases = json.loads((HERE / "cases.json").read_text())
    now = [case.model_dump(mode="json") for case in await henshin.cases()]
    assert [{field: case[field] for field in cases[0]} for case in now if case["id"] != "junk"] == [
        case for case in cases if case["id"] != "junk"
    ]
    async with conversation_actions(henshin) as (_, view):
        threads = {case["id"]: view.case(case["id"]).latest(Received) for case in now}
    assert all(
        case["conversation"] == one.thread for case in now if (one := threads[case["id"]]) and one.thread
    )
    assert len({case["conversation"] for case in now if threads[case["id"]]}) < sum(
        map(bool, threads.values())
    )
    assert "Cast iron teapot" in (await henshin.trace(cases[0]["id"])).command["text"]
    assert (await henshin.trace(cases[0]["id"])).message.source == "own_copy"
    assert await Suppressions(bus).cause("gone@example.org", promotional=False) == "bounce"

    verifier, checked = Verifier(tmp_path / "data"), 0
    async for stored in bus.journal.stream.walk(">"):
        if ".received.junk." not in stored.subject:
            event = decode(stored.subject, stored.data)
            if isinstance(event, Prepared):
                assert event.digest == outcome_digest(event.case, event.round, event.outcome)
            checked += isinstance(event, Reviewed | Resolved) and verifier.trusts(event)
    assert checked == 9

    fresh = await henshin.sent()
    assert len(outbox.messages()) == 1
    written = {
        one.subject.split(".")[2] async for one in bus.journal.stream.walk(">") if one.sequence > recorded
    }
    # The unreadable message has a new sequence after a restore, so it is parked anew.
    assert written - {"junk"} == {fresh.id}


def breaks(old, new, where=""):
    """Each way in which `new` rejects, or reads differently, something that `old` allowed."""
    if isinstance(old, dict) and isinstance(new, dict):
        is_schema = not where.endswith(("/properties", "/schemas", "/$defs", "/channels", "/operations"))
        # A list of values may give way to a pattern that takes them all.
        replaced = is_schema and "enum" in old and "enum" not in new and "pattern" in new
        if replaced and all(re.search(new["pattern"], value) for value in old["enum"]):
            new = {key: value for key, value in new.items() if key != "pattern"} | {"enum": old["enum"]}
        # A section's default gains the default of each key that the section gains.
        is_schema = is_schema and not where.endswith("/default")
        for key in old.keys() | (new.keys() if is_schema else set()):
            path, before, after = f"{where}/{key}", old.get(key), new.get(key)
            if is_schema and key in PROSE:
                continue
            if key == "required" and is_schema:
                yield from [path] if set(before or ()) != set(after or ()) else []
            elif key in ("enum", "anyOf", "oneOf") and is_schema:
                kept = all(any(not list(breaks(one, other)) for other in after or ()) for one in before or ())
                yield from [] if kept and before else [path]
            elif key in LOWER | UPPER and is_schema:
                looser = after is None or (
                    before is not None and (after <= before if key in LOWER else after >= before)
                )
                yield from [] if looser else [path]
            elif key == "mapping":
                yield from [] if before.items() <= after.items() else [path]
            else:
                yield from breaks(before, after, path)
    elif old != new:
        yield where


@pytest.mark.parametrize("name", ["asyncapi.json", "playbook.json"])
def test_todays_schemas_accept_all_that_format_1_did(name):
    old, new = (json.loads((folder / name).read_text()) for folder in (HERE, ROOT / "contracts/schemas"))
    assert list(breaks(old, new)) == []


@pytest.mark.parametrize(
    ("change", "compatible"),
    [
        (lambda event: event["properties"].update(extra={"type": "string", "default": ""}), True),
        (lambda event: event["properties"]["verdict"]["enum"].append("new"), True),
        (lambda event: event["properties"].pop("note"), False),
        (lambda event: event["required"].append("note"), False),
        (lambda event: event["properties"]["verdict"]["enum"].pop(), False),
        (lambda event: event["properties"]["round"].update(type="string"), False),
        (lambda event: event["properties"]["note"].update(maxLength=10), False),
        # Signatures leave out defaults, so a changed one would void stored verdicts.
        (lambda event: event["properties"]["by_hand"].update(default=True), False),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(change, compatible):
    old = json.loads((HERE / "asyncapi.json").read_text())
    new = copy.deepcopy(old)
    change(new["components"]["schemas"]["Reviewed"])
    assert (list(breaks(old, new)) == []) == compatible
