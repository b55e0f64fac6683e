from henshin_contracts import Received
from henshin_runtime.stores.send_controls import Suppressions
from tests.support.harness import mail
from tests.support.mails import bounce, complaint, raw

ALEX = "alex@example.org"


async def effects(henshin, case):
    return [event["effect"] for event in (await henshin.trace(case)).events if event["event"] == "observed"]


async def test_only_a_dead_address_or_a_complaint_about_our_own_mail_suppresses(henshin, outbox):
    await henshin.start()
    case = await henshin.sent()
    ours = outbox.messages()[0]["Message-ID"]
    suppressions = Suppressions(henshin.bus)

    for harmless in (
        bounce("<never-sent@example.com>"),
        bounce(f"<henshin.{case.id}.{'0' * 16}@example.com>"),
        bounce(ours, to="someone-else@example.org"),
        bounce(ours, status="4.4.1", said="Timed out", action="delayed"),
        bounce(ours, status="5.2.2", said="552 Mailbox full"),
    ):
        await henshin.reaches(await henshin.submit(harmless), "ignored")
    assert [one async for one in suppressions.bucket.items()] == []
    assert await effects(henshin, case.id) == ["delayed", "bounced"]

    await henshin.submit(bounce(ours))
    (row,) = (await henshin.cli("suppressions", "list", "--json")).rows
    assert (row["address"], row["causes"]) == (ALEX, {"bounce": case.id})
    held = await henshin.waiting()
    await henshin.give(held)
    assert "suppressed" in (await henshin.reaches(held.id, "failed")).reason

    lifted = await henshin.cli("suppressions", "lift", "nobody@example.org", ALEX.upper())
    assert (lifted.code, "nobody@example.org is not suppressed" in lifted.err) == (1, True)
    await henshin.submit(bounce(ours))
    await henshin.submit(bounce(ours, Message_ID="<again@example.org>"))
    assert await suppressions.cause(ALEX, promotional=False) is None

    await henshin.reaches(await henshin.submit(complaint(ours)), "ignored")
    assert await suppressions.cause(ALEX, promotional=False) == "complaint"
    assert await effects(henshin, case.id) == ["delayed", "bounced", "bounced", "complained"]
    assert {event["traceparent"][3:35] for event in (await henshin.trace(case.id)).events} == {case.trace_id}
    assert len(outbox.messages()) == 1


async def test_a_robot_without_telltale_headers_gets_three_replies_at_most(henshin, outbox):
    henshin.edit_playbook("[actions.send_opening_hours]", '[actions.send_opening_hours]\nask = "never"')
    await henshin.start()
    flagged = await henshin.waiting(mail(sender="form@example.net", Reply_To="kim@example.org"))

    for _ in range(3):
        await henshin.reaches(await henshin.submit(mail(sender="bot@example.net")), "sent")
    fourth = await henshin.waiting(mail(sender="bot@example.net"))
    # In a thread, the same answer is not even proposed a second time.
    in_thread = mail(sender="bot@example.net", In_Reply_To=outbox.messages()[-1]["Message-ID"])
    await henshin.reaches(await henshin.submit(in_thread), "escalated")

    # Policy has had its turn at the waiting cases once it has approved a later one.
    await henshin.reaches(await henshin.submit(), "sent")
    assert {case.id for case in await henshin.cases("awaiting_approval")} == {flagged.id, fourth.id}
    assert [reply["To"] for reply in outbox.messages()] == ["bot@example.net"] * 3 + [ALEX]


async def test_writing_again_closes_the_waiting_reply_and_hands_on_its_text(henshin, outbox):
    await henshin.start()
    await henshin.sent(mail("Where is my order A-1002?", Message_ID="<m1@example.org>"))
    ours = outbox.messages()[0]["Message-ID"]

    texts, earlier = [], None
    for number, threading in enumerate(
        [
            {"In_Reply_To": ours, "References": f"<m1@example.org> {ours}"},
            {"In_Reply_To": ours},
            {"In_Reply_To": "<m3@example.org>"},
            {"In_Reply_To": "<m4@example.org>"},
        ],
        start=2,
    ):
        text = f"What are your opening hours on day {number}?"
        data = raw(text, From=ALEX, Message_ID=f"<m{number}@example.org>", **threading)
        case = await henshin.waiting(data)
        received = await henshin.bus.journal.read(Received, case.id)
        assert (received.supersedes, received.unanswered) == (earlier, tuple(texts))
        if earlier:
            assert "wrote again" in (await henshin.reaches(earlier, "closed")).reason
        texts, earlier = [*texts, text], case.id
    assert len(outbox.messages()) == 1


async def test_strangers_shared_ids_and_unread_mail_supersede_nothing(henshin):
    await henshin.start("ingest")
    reply = {"In_Reply_To": "<m1@example.org>", "Message_ID": "<m2@example.org>"}
    for data in (raw("One"), raw("Two"), raw(From="jo@example.org", **reply)):
        assert (await henshin.bus.journal.read(Received, await henshin.submit(data))).supersedes is None
    await henshin.submit(raw(b"\xff", **reply))
    assert (await henshin.bus.journal.read(Received, await henshin.submit(raw(**reply)))).supersedes is None
