from tests.support.harness import eventually, mail


async def test_a_mail_is_answered_in_its_thread_after_approval(henshin, inbox, outbox):
    henshin.env["HENSHIN_INBOX_URL"] = inbox.url
    await henshin.start()
    inbox.deliver(mail("Where is my order A-1002?", "My order", Message_ID="<m1@example.org>"))
    (case,) = await eventually(lambda: henshin.cases("awaiting_approval"))
    assert outbox.messages() == []

    approved = await henshin.cli("approve", case.id[:8], stdin="y\n")
    assert (approved.code, approved.err) == (0, "")
    assert "Cast iron teapot" in approved.out
    await henshin.reaches(case.id, "sent")

    (reply,) = outbox.messages()
    assert reply["To"] == "alex@example.org"
    assert reply["Subject"] == "Re: My order"
    assert reply["In-Reply-To"] == "<m1@example.org>"
    assert reply["X-Henshin-Trace-Id"] == case.trace_id
    assert reply["X-Henshin-Template"] == "send_order_status/v1.en"
    (trace,) = (await henshin.cli("trace", reply["Message-ID"], "--json")).rows
    names = [event["event"] for event in trace["events"]]
    assert names == ["received", "decided", "prepared", "reviewed", "claimed", "settled"]
    assert {event["traceparent"][3:35] for event in trace["events"]} == {case.trace_id}
    assert trace["message"]["source"] == "sent_mailbox"
