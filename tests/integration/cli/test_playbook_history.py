import shutil

import pytest
from pydantic import BaseModel

from henshin_cli.playbook.folder import read_playbook
from henshin_cli.playbook.pull import pull
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.parts import parts_of
from henshin_runtime.playbook.store import Playbooks
from tests.support.playbook_editor import console_saves, current_snapshot

HOURS = "template/send_opening_hours/en"


async def pulled(henshin):
    return (await pull(Playbooks(henshin.bus), henshin.playbook))[1]


def append(file, text):
    file.write_text(file.read_text() + text)


async def test_neither_side_overwrites_the_other_and_a_pull_joins_them(henshin):
    await henshin.setup()
    changes = {HOURS: "Always open.", "knowledge/gifts.md": "We wrap.", "cases/escalate": "abc"}
    edited = await console_saves(henshin, changes | {"examples/no_reply": "Cheers"})
    setup = await henshin.cli("setup")
    assert (setup.code, "publishes nothing" in setup.out) == (0, True)
    assert await current_snapshot(henshin) == edited

    henshin.edit_playbook(
        "[actions.send_opening_hours]", '# Ask Ken.\n[actions.send_opening_hours]\nask = "never"'
    )
    append(henshin.playbook / "examples.csv", "My parcel is wet,escalate\n")
    for command in ("check", "publish"):
        ran = await henshin.cli("playbook", command)
        assert (ran.code, "both in this folder and in the console" in ran.err) == (1, True)

    assert (await henshin.cli("playbook", "pull")).code == 0
    await henshin.setup()
    adopted = await current_snapshot(henshin)
    parts = parts_of(adopted)
    assert (adopted.unadopted, adopted.playbook.actions["send_opening_hours"].ask) == ((), "never")
    assert changes.items() <= parts.items()
    assert (parts["examples/no_reply"], "My parcel is wet" in parts["examples/escalate"]) == ("Cheers", True)
    assert "# Ask Ken.\n[actions.send_opening_hours]" in adopted.files["playbook.toml"]


async def test_a_pulled_folder_is_unchanged_when_the_console_goes_on_or_back(henshin, tmp_path):
    await henshin.setup()
    first = await current_snapshot(henshin)
    await console_saves(henshin, {HOURS: "Always open."})
    await pulled(henshin)
    for text in ("Never open.", parts_of(first)[HOURS]):
        later = await console_saves(henshin, {HOURS: text})
        await henshin.setup()
        assert await current_snapshot(henshin) == later
    append(henshin.playbook / "knowledge/shop.md", "More.\n")
    with pytest.raises(Refused, match="both"):
        await henshin.setup()


async def test_a_pull_in_one_copy_does_not_let_another_overwrite_the_console(henshin, tmp_path):
    await henshin.setup()
    edited = await console_saves(henshin, {HOURS: "Always open."})
    await pull(Playbooks(henshin.bus), tmp_path / "laptop")
    shutil.copytree(henshin.playbook / "data", tmp_path / "laptop/data")
    assert read_playbook(tmp_path / "laptop").files == edited.files
    await henshin.setup()
    assert await current_snapshot(henshin) == edited


async def test_a_pull_keeps_a_draft_of_the_same_version_and_both_wordings_of_a_page(henshin):
    await henshin.setup()
    await console_saves(henshin, {HOURS: "Always open.", "knowledge/shop.md": "Theirs"})
    templates, page = (
        henshin.playbook / "templates/send_opening_hours",
        henshin.playbook / "knowledge/shop.md",
    )
    (templates / "v2.en.j2").write_text("My draft.\n")
    page.write_bytes("Mine\r\n".encode("utf-8-sig"))
    changes = await pulled(henshin)
    assert [(templates / f"v{n}.en.j2").read_text() for n in (2, 3)] == ["Always open.\n", "My draft.\n"]
    assert ("now version 3" in changes.notes[0], changes.conflicts) == (True, ["knowledge/shop.md"])
    both = "<<<<<<< folder\r\nMine\r\n=======\r\nTheirs\r\n>>>>>>> console\r\n"
    assert page.read_bytes() == both.encode("utf-8-sig")
    with pytest.raises(Refused, match="two wordings"):
        await henshin.setup()
    page.write_text("Agreed\n")
    assert (await pulled(henshin)).files == {}
    await henshin.setup()
    assert (await current_snapshot(henshin)).files["knowledge/shop.md"] == "Agreed\n"


async def test_examples_stay_in_the_folders_encoding(henshin):
    file = henshin.playbook / "examples.csv"
    file.write_bytes("text,action\r\n返品,escalate\r\n".encode("cp932"))
    henshin.edit_playbook(new='[examples]\nencoding = "cp932"')
    await henshin.setup()
    with pytest.raises(Refused, match="cannot hold"):
        await console_saves(henshin, {"examples/no_reply": "🙂"})
    await console_saves(henshin, {"examples/no_reply": "どうも"})
    await pulled(henshin)
    assert file.read_bytes() == "text,action\r\n返品,escalate\r\nどうも,no_reply\r\n".encode("cp932")


async def test_a_rollback_lasts_until_the_folder_changes_or_insists(henshin):
    await henshin.setup()
    first, playbooks = await current_snapshot(henshin), Playbooks(henshin.bus)
    for fix in ("Wrong.\n", "Right.\n"):
        append(henshin.playbook / "knowledge/shop.md", fix)
        await henshin.setup()
        assert await current_snapshot(henshin) == read_playbook(henshin.playbook)
        await playbooks.roll_back()
        await henshin.setup()
        assert await current_snapshot(henshin) == first
    assert (await henshin.cli("playbook", "publish", "--force")).code == 0
    assert await current_snapshot(henshin) == read_playbook(henshin.playbook)


async def test_check_refuses_a_published_template_that_was_changed(henshin):
    await henshin.setup()
    append(henshin.playbook / "templates/send_opening_hours/v1.en.j2", "PS\n")
    ran = await henshin.cli("playbook", "check")
    assert (ran.code, "a published version never changes" in ran.err) == (1, True)


async def test_a_history_that_the_first_release_wrote_takes_both_sides_changes(henshin):
    class Released(BaseModel):
        history: list[str]
        files: dict[str, str]
        templates: dict[str, str]

    await henshin.setup()
    pointer = henshin.bus.bucket("playbook", Released)
    await pointer.swap("current", *await pointer.entry("current"))
    edited = await console_saves(henshin, {HOURS: "Always open."})
    await henshin.setup()
    assert await current_snapshot(henshin) == edited
    assert [entry.how for entry in (await Playbooks(henshin.bus).published()).entries] == [
        "published",
        "edited",
    ]
