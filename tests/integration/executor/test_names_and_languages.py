from henshin_contracts import Prepared
from tests.support.mails import raw

ENGLISH, JAPANESE = "What are your opening hours?", "営業時間を教えてください。"


async def test_a_reply_greets_its_recipient_and_a_language_that_the_action_lacks_goes_to_a_person(henshin):
    henshin.edit_playbook("[mailbox]", "[mailbox]\ngreeting.en = \"Hi {{ sender.first_name or 'there' }},\"")
    henshin.edit_playbook("[actions.send_opening_hours]", '[actions.send_opening_hours]\nlanguages = ["en"]')
    templates = henshin.playbook / "templates/send_opening_hours"
    (templates / "v1.en.j2").write_text("{{ greeting }}\n\nWe open at ten.")
    (templates / "v1.ja.j2").unlink()
    await henshin.start("ingest", "decision-agent", "executor", "approval")

    async def outcome(state, text, **headers):
        case = await henshin.submit(raw(text, From="Kim Lee <kim@example.org>", **headers))
        await henshin.reaches(case, state)
        return (await henshin.bus.journal.load(case)).latest(Prepared).outcome

    assert (await outcome("awaiting_approval", ENGLISH)).text.startswith("Hi Kim,")
    other = await outcome(
        "awaiting_approval", ENGLISH, Reply_To="jo@example.org", Message_ID="<2@example.org>"
    )
    assert other.text.startswith("Hi there,")
    lacking = await outcome("escalated", JAPANESE, Subject="質問", Message_ID="<3@example.org>")
    assert "no template in the language ja" in lacking.reason
