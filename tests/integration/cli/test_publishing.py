from henshin_cli.playbook.folder import read_playbook
from tests.support.harness import eventually


async def test_a_publish_and_a_rollback_take_effect_without_a_restart(henshin, outbox):
    await henshin.start()
    first = read_playbook(henshin.playbook).digest

    async def running_on(digest):
        await eventually(lambda: {one.playbooks.snapshot.digest for one, _ in henshin.running} == {digest})

    templates = henshin.playbook / "templates/send_opening_hours"
    original = (templates / "v1.en.j2").read_text()
    (templates / "v1.en.j2").write_text("Always open.")
    refused = await henshin.cli("playbook", "publish")
    assert (refused.code, "a published version never changes" in refused.err) == (1, True)

    (templates / "v1.en.j2").write_text(original)
    for language in ("en", "ja"):
        (templates / f"v2.{language}.j2").write_text("Always open.")
    henshin.edit_playbook("[actions.send_opening_hours]", "[actions.send_opening_hours]\nversion = 2")
    assert (await henshin.cli("playbook", "publish")).code == 0
    await running_on(read_playbook(henshin.playbook).digest)
    await henshin.sent()

    assert first[:12] in (await henshin.cli("playbook", "rollback")).out
    await running_on(first)
    await henshin.sent()
    versions = [message["X-Henshin-Template"] for message in outbox.messages()]
    assert versions == ["send_opening_hours/v2.en", "send_opening_hours/v1.en"]
    assert "No earlier playbook" in (await henshin.cli("playbook", "rollback")).err
