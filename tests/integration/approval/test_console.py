import email
import email.policy
from datetime import UTC, datetime

import pytest

from henshin_contracts import Choice, Deliberation, Draft, Observed, Parked, Received, Signal, ToolCall
from henshin_contracts.requests import Erase
from henshin_runtime.bus.requests import ask
from henshin_runtime.stores.inbox_health import note_inbox
from henshin_runtime.telemetry.tracing import event_envelope
from tests.support.console import Approver, past_case
from tests.support.harness import eventually, mail
from tests.support.replies import own_text
from tests.support.standins.smtp import DROP, SmtpServer


@pytest.fixture
async def approver(henshin):
    async with Approver(henshin) as person:
        yield person


def with_file(raw, name, content):
    message = email.message_from_bytes(raw, policy=email.policy.SMTP)
    message.add_attachment(content, maintype="text", subtype="html", filename=name)
    return message.as_bytes()


async def signal(henshin, name, **fields):
    event = Received(
        **event_envelope(f"case{name.replace('_', '')}"),
        trigger=Signal(name=name, event_id="1", fields=fields),
    )
    return (await henshin.bus.journal.append(event)).case


async def test_an_approved_reply_shows_its_proofs_and_takes_a_follow_up(henshin, approver, outbox):
    henshin.env["HENSHIN_JAEGER_URL"] = "http://127.0.0.1:16686/"
    await henshin.start()
    subject = "<b>Order</b> & more"
    raw = with_file(mail("Where is my order A-1002?", subject), "写真.html", b"<p>photo</p>")
    case = await henshin.waiting(raw)
    assert subject in (await approver.sign_in()).text(".row")

    page = await approver.case(case.id)
    assert page.text("h1") == subject
    assert "Where is my order A-1002?" in page.text("#mail")
    assert "Cast iron teapot" in page.text("#reply .text")
    assert "Message Missing: Nothing was sent." in page.text("#proofs")
    assert page.values("#timeline a", "href") == [f"http://127.0.0.1:16686/trace/{case.trace_id}"]
    attachment, original = [await approver.http.get(href) for href in page.values("#mail [download]", "href")]
    assert (original.content, attachment.content) == (raw, b"<p>photo</p>")
    assert attachment.headers["content-type"] == "application/octet-stream"
    assert attachment.headers["content-disposition"] == "attachment; filename*=UTF-8''%E5%86%99%E7%9C%9F.html"
    assert (await approver.get(f"/cases/{case.id}/files/{'0' * 64}")).status == 404

    page = await approver.submit(page, "/owner", owner="demo")
    assert subject in (await approver.get("/", tab="mine")).text(".row")
    assert "Approved:" in (await approver.submit(page, "/verdict", verdict="approved")).text("#notices")
    again = await approver.submit(page, "/answer", text="Too late")
    assert (again.status, again.text(".notice .text")) == (409, "Too late")
    assert "Approved by Demo. Its state is now: Sent." in again.text("#refusal")
    await approver.submit(again, "/discard")
    await henshin.reaches(case.id, "sent")
    page = await approver.case(case.id)
    assert "Read back from the sent mailbox" in page.text("#proofs")
    assert "Approved by Demo" in page.text("#timeline")
    events = (await henshin.trace(case.id)).events
    assert [event["by"] for event in events if event["event"] == "reviewed"] == ["console:demo"]

    follow_up = await approver.submit(page, "/follow-up")
    assert (await approver.submit(page, "/follow-up")).path == follow_up.path != page.path
    new = await henshin.reaches(follow_up.path.rpartition("/")[2], "escalated")
    await approver.submit(await approver.case(new.id), "/answer", text="It left today.")
    await henshin.reaches(new.id, "awaiting_approval")
    await approver.submit(await approver.case(new.id), "/verdict", verdict="approved")
    await henshin.reaches(new.id, "sent")
    first, second = outbox.messages()
    assert second["In-Reply-To"] == first["In-Reply-To"]

    statistics = await approver.get("/statistics")
    assert "send_order_status 1 0 0 0" in statistics.text("#actions")
    assert "Median of 1;" in statistics.text("#totals")
    assert "send_opening_hours/v1.en — 0 / 0 73 more in a row" in statistics.text("#autonomy")


async def test_an_edit_with_cc_and_files_is_sent_only_as_previewed(henshin, approver, outbox):
    await henshin.start()
    case = await henshin.waiting(mail(Cc="boss@example.org"))
    await approver.sign_in()
    first = await approver.case(case.id)

    heavy = await approver.submit(first, "/answer", [("files", ("a.bin", bytes(10_000_001)))], text="Keep me")
    assert (heavy.status, heavy.text("textarea[name=text]")) == (413, "Keep me")
    stranger = await approver.submit(first, "/answer", text="Hello", cc="other@example.org")
    assert "Only people whom the mail itself named" in stranger.text(".notice")

    files = [("files", ("見積書.pdf", b"%PDF quote"))]
    await approver.submit(first, "/answer", files, text="Line one\r\nLine two", cc="boss@example.org")
    await henshin.reaches(case.id, "awaiting_approval", round=2)
    second = await approver.case(case.id)
    assert "boss@example.org" in second.text("#reply .headers")
    stale = await approver.submit(first, "/verdict", verdict="approved")
    assert stale.status == 409

    kept = {name: second.values(f"[name={name}][checked]")[0] for name in ("keep", "cc")}
    await approver.submit(second, "/answer", text="Line one\r\nLine 2", **kept)
    await henshin.reaches(case.id, "awaiting_approval", round=3)
    assert outbox.messages() == []
    await approver.submit(await approver.case(case.id), "/verdict", verdict="approved")
    await henshin.reaches(case.id, "sent")
    (sent,) = outbox.messages()
    assert sent["Cc"] == "boss@example.org"
    assert own_text(sent).splitlines() == ["Line one", "Line 2"]
    (file,) = sent.iter_attachments()
    assert (file.get_filename(), file.get_content_type()) == ("見積書.pdf", "application/pdf")
    assert file.get_content() == b"%PDF quote"
    assert "send_opening_hours 0 1 0 0" in (await approver.get("/statistics")).text("#actions")


async def test_a_denied_reply_can_be_answered_with_an_action_revised_or_taken_over(henshin, approver):
    await henshin.start()
    case = await henshin.waiting()
    await approver.sign_in()
    await approver.submit(await approver.case(case.id), "/verdict", verdict="by_hand", note="Wrong topic")
    await henshin.reaches(case.id, "escalated")
    page = await approver.case(case.id)
    assert "Wrong topic" in page.text("#reply")
    assert page.values("#pick [name=action]") == ["send_opening_hours", "send_order_status"]

    def pick(order):
        return approver.submit(
            page, "/answer", action="send_order_status", **{"send_order_status.order_id": order}
        )

    assert "order_id is missing or not valid" in (await pick("1002")).text(".notice")
    await pick(" Ａ-１００２")
    await henshin.reaches(case.id, "awaiting_approval", round=3)
    page = await approver.case(case.id)
    assert "Cast iron teapot" in page.text("#reply .text")

    assert "Say what should change" in (await approver.submit(page, "/verdict", verdict="revise")).text()
    await approver.submit(page, "/verdict", verdict="revise", note="Shorter")
    await henshin.reaches(case.id, "escalated", round=4)
    await approver.submit(await approver.case(case.id), "/verdict", verdict="taken_over")
    assert (await henshin.reaches(case.id, "closed")).reason == "Taken over by console:demo."


async def test_bulk_closing_covers_only_proposals_of_no_reply_and_search_forgets_the_erased(
    henshin, approver, outbox
):
    await henshin.start()
    thanks = [await henshin.waiting(mail("Thank you very much!", "Thanks", f"{n}@example.org")) for n in "ab"]
    question = await henshin.waiting(mail("営業時間を教えてください。", "ｵｰﾌﾟﾝ", "hanako@example.jp"))
    await approver.sign_in()
    page = await approver.get("/", tab="no_reply")
    assert page.values("[name=case]") == [f"{case.id}@{case.digest}" for case in thanks]

    picked = [*page.values("[name=case]"), f"{question.id}@{question.digest}"]
    done = await approver.submit(page, "/no-reply", case=picked)
    assert done.text("#notices") == "Closed without a reply: 2. Left alone, because they had changed: 1."
    assert [case.state for case in await henshin.cases()] == ["closed", "closed", "awaiting_approval"]

    async def found(words):
        return (await approver.get("/", q=words)).values(".row a", "id")

    for words in ("営業", "オープン", "HANAKO　時間", question.trace_id):
        assert await found(words) == [f"case-{question.id}"]
    assert await found("%") == await found("営業 thanks") == []
    await ask(henshin.bus, Erase(address="hanako@example.jp"))
    assert "erased" in (await approver.case(question.id)).text("#timeline")
    assert await found("営業") == []
    assert (await approver.get("/", tab="all")).status == 200
    assert outbox.messages() == []


async def test_the_stop_switch_holds_mail_and_a_doubtful_delivery_is_resolved(henshin, approver):
    async with SmtpServer() as smtp:
        henshin.env |= {"HENSHIN_SMTP_URL": smtp.url, "HENSHIN_SENT_URL": ""}
        await henshin.start()
        case = await henshin.waiting()
        paused = await approver.submit(await approver.sign_in(), "/pause")
        assert "Demo paused it" in paused.text("#paused")
        await approver.submit(await approver.case(case.id), "/verdict", verdict="approved")
        await henshin.reaches(case.id, "scheduled")
        assert smtp.accepted == []

        smtp.script("end", DROP)
        await approver.submit(await approver.case(case.id), "/resume")
        await henshin.reaches(case.id, "delivery_unknown")
        smtp.script("rcpt", "550 5.1.1 No such user")
        doubt = await approver.case(case.id)
        await approver.submit(doubt, "/resolve", resolution="send_again")
        await henshin.reaches(case.id, "failed")
        assert (await approver.submit(doubt, "/resolve", resolution="send_again")).status == 409
        page = await approver.case(case.id)
        assert "No such user" in page.text("#reply")
        await approver.submit(page, "/resolve", resolution="send_again")
        await henshin.reaches(case.id, "sent")
        assert len(smtp.accepted) == 1
        assert "Our own copy" in (await approver.case(case.id)).text("#proofs")


async def test_a_doubtful_delivery_can_be_confirmed_or_abandoned_without_another_attempt(henshin, approver):
    async with SmtpServer() as smtp:
        henshin.env |= {"HENSHIN_SMTP_URL": smtp.url, "HENSHIN_SENT_URL": ""}
        await henshin.start()
        await approver.sign_in()
        for label, state, told in (
            ("It was sent", "sent", "Confirmed as sent"),
            ("Abandon", "closed", "Abandoned"),
        ):
            smtp.script("end", DROP)
            case = await henshin.waiting()
            await henshin.give(case)
            await henshin.reaches(case.id, "delivery_unknown")
            page = await approver.case(case.id)
            (button,) = [one for one in page.html.css("[name=resolution]") if one.text() == label]
            page = await approver.submit(page, "/resolve", resolution=button.attributes["value"])
            assert f"{told} by Demo" in page.text("#timeline")
            await henshin.reaches(case.id, state)
        assert smtp.seen["data"] == 2


async def test_a_manifest_shows_count_samples_and_progress_and_can_be_cancelled(henshin, approver, outbox):
    henshin.edit_playbook("sends_per_hour = 5000", "sends_per_hour = 5000\nbulk_sends_per_hour = 1")
    henshin.edit_playbook(
        "[actions.send_opening_hours]", '[actions.send_opening_hours]\nscopes = ["sender", "segment"]'
    )
    henshin.edit_playbook(
        new='[segments.everyone]\nsource = "customers"\n'
        '[triggers.news]\nactions = ["send_opening_hours"]\nsegment = "everyone"'
    )
    await henshin.start()
    case = await henshin.reaches(await signal(henshin, "news"), "awaiting_approval")
    assert "4 recipients" in (await approver.sign_in()).text(".row")
    page = await approver.case(case.id)
    assert "Sample 1:" in page.text("#reply")
    assert page.text("[value=approved]") == "Approve and send to 4"
    await approver.submit(page, "/verdict", verdict="approved")

    async def one_is_sent():
        page = await approver.case(case.id)
        return "1 of 4 sent" in page.text("#progress") and page

    await approver.submit(await eventually(one_is_sent), "/cancel")
    await henshin.reaches(case.id, "closed")
    assert len(outbox.messages()) == 1
    members = (await approver.get("/", parent=case.id)).values(".row a", "href")
    assert "Decision send_opening_hours" in (await approver.get(members[-1])).text("#proofs")
    assert len((await approver.get("/", tab="all")).values(".row a", "href")) == 1


async def test_an_escalated_event_can_be_answered_and_a_parked_case_says_why(henshin, approver):
    await henshin.start()
    await approver.sign_in()
    case = await signal(henshin, "payment_failed", customer_id="C-1001", order_id="A-9999")
    await henshin.reaches(case, "escalated")
    page = await approver.case(case)
    assert page.values('#pick [name="send_retry_notice.order_id"]') == ["A-9999"]
    await approver.submit(
        page, "/answer", action="send_retry_notice", **{"send_retry_notice.order_id": "A-1001"}
    )
    await henshin.reaches(case, "awaiting_approval")
    assert "hanako@example.jp" in (await approver.case(case)).text("#reply .headers")

    where = {"consumer": "executor-decided", "sequence": 2, "subject": "s"}
    for stuck in (case, "unreadable"):
        await henshin.bus.journal.append(Parked(**event_envelope(stuck), **where, reason="The disk is full."))
        await henshin.reaches(stuck, "parked")
        assert "The disk is full." in (await approver.case(stuck)).text("#alerts")
    assert (await approver.get("/")).text("#rows").count("The disk is full.") == 2
    await approver.submit(await approver.case(case), "/retry")
    await henshin.reaches(case, "awaiting_approval")
    await approver.submit(await approver.case("unreadable"), "/retry", dismiss="yes")
    await henshin.reaches("unreadable", "closed")


async def test_trying_a_mail_shows_the_decision_and_opens_no_case(henshin, approver):
    await henshin.start()
    await approver.sign_in()
    page = await approver.get("/try")
    tried = await approver.submit(page, "/try", sender="alex@example.org", text="Where is my order A-1002?")
    assert "send_order_status order_id = A-1002" in tried.text("#trial")
    assert (await approver.submit(page, "/try", text=" ")).status == 422
    assert "Cast iron teapot" in tried.text("#trial")
    assert await henshin.cases() == []


async def test_a_draft_s_sources_tool_calls_and_effects_are_shown_and_so_is_an_inbox_outage(
    henshin, approver
):
    await henshin.start("approval")
    received, decided, prepared = past_case("draft", datetime.now(UTC)).events
    draft = Draft(body="Soon.", citations=("knowledge/shop.md",), ungrounded=("30 days",))
    call = ToolCall(tool="search_knowledge", arguments={"query": "返品", "limit": 3}, result=["<b>14日</b>"])
    drafted = {
        "choice": Choice(action="write_reply", reason="Returns", draft=draft),
        "deliberation": Deliberation(decider="google:any", tool_calls=(call,)),
    }
    for event in (
        received,
        decided.model_copy(update=drafted),
        prepared.model_copy(update={"flags": ("ungrounded", "from_the_future")}),
        Observed(**event_envelope("draft"), effect="clicked", detail={"scanner": True}),
    ):
        await henshin.bus.journal.append(event)
    await note_inbox(henshin.bus, "The password was refused.")

    assert "The password was refused." in (await approver.sign_in()).text("#notices")
    page = await approver.case("draft")
    assert page.text(".flag") == "Holds details found in no source from the future"
    assert page.text("#reply h2") == "Reply drafted by the model"
    assert "Found in no source: 30 days" in page.text("#reply")
    assert "Sources knowledge/shop.md" in page.text("#reply")
    assert "search_knowledge(返品, 3)" in page.text("#proofs")
    assert "<b>14日</b>" in page.text("#proofs")
    assert "Effects The link was opened, perhaps by a link scanner" in page.text("#proofs")
