import shutil

import pytest

from henshin_runtime.stores.send_controls import Suppressions
from tests.support.console import Approver
from tests.support.harness import eventually, mail
from tests.support.mails import bounce
from tests.support.standins.smtp import DROP, SmtpServer

FIRST = "<first@example.org>"


@pytest.fixture
async def approver(henshin):
    async with Approver(henshin) as person:
        yield person


async def shows(approver, case, selector):
    """The case's page, once it has such an element."""

    async def found():
        page = await approver.case(case)
        return page.html.css_first(selector) and page

    return await eventually(found)


async def test_an_old_link_shows_the_whole_conversation_with_the_customer_beside_it(henshin, approver):
    henshin.own_env["approval"]["HENSHIN_PLAYBOOK"] = "/nowhere"
    await henshin.start()
    first = await henshin.sent(mail(Message_ID=FIRST))
    quoting = "Where is my order A-1002?\n\nOn Monday, Aozora wrote:\n> We open at ten."
    second = await henshin.waiting(mail(quoting, "Re: Question", In_Reply_To=FIRST))
    apart = await henshin.sent(mail(subject="Another matter"))
    assert (await approver.sign_in()).values(".row a", "id") == [f"case-{second.id}"]

    page = await approver.case(first.id)
    assert page.values("#thread .entry", "class") == [
        f"card entry {kind}" for kind in ("mail", "reply", "mail")
    ]
    assert "Cast iron teapot" in page.text("#reply .text")
    assert first.id in page.text("#timeline")
    assert "We open at ten." not in page.text("#mail")
    quoted, records = [
        await approver.get(page.values(f"{part} [data-part]", "href")[0]) for part in ("#mail", "#customer")
    ]
    assert "> We open at ten." in quoted.text("#part")
    assert "A-1002" in records.text("#part")
    assert "A-1001" not in records.text("#part")

    assert page.values("#others [name=other]") == [apart.id]
    merged = await approver.submit(page, "/merge", other=apart.id)
    assert (len(merged.html.css("#thread .entry")), merged.text("#others")) == (5, "")
    boss = await henshin.waiting(mail(sender="boss@example.org", In_Reply_To=FIRST))
    assert (await approver.case(first.id)).text("#linked a") == "boss@example.org"
    assert (await approver.case(boss.id)).text("#linked a") == "alex@example.org"
    await henshin.stop("executor")
    assert "cannot be read just now" in (await approver.get(records.path)).text("#part")


async def test_an_escalation_offers_guesses_and_closes_at_one_click(henshin, approver, outbox):
    await henshin.start()
    case = await henshin.waiting(mail("Where is my order A-1002?"))
    await henshin.give(case, "denied", by_hand=True)
    await henshin.reaches(case.id, "escalated")
    await approver.sign_in()
    page = await approver.case(case.id)
    guesses = page.values("#guesses [name=action]")
    assert (guesses[0], guesses[-1]) == ("send_order_status", "no_reply")
    await approver.submit(page, "/answer", action=guesses[0])
    assert "Cast iron teapot" in (await shows(approver, case.id, "[value=approved]")).text("#reply .text")

    second = await approver.submit(page, "/answer", text="Mine")
    assert "Edited by Demo. Its state is now: Awaiting approval." in second.text("#refusal")
    assert "Replaced by the answer of Demo" in second.text("#proofs")

    other = await henshin.reaches(await henshin.submit(mail("I want a refund.", "Refund")), "escalated")
    following = await approver.submit(
        await approver.case(other.id), "/answer", action="no_reply", shown="no_reply"
    )
    assert following.path == f"/cases/{case.id}"
    await henshin.reaches(other.id, "closed")
    assert outbox.messages() == []


@pytest.mark.parametrize("fault", ["refused", "suppressed"])
async def test_a_cc_that_blocks_a_reply_is_named_and_taken_off(henshin, approver, fault):
    async with SmtpServer() as smtp:
        henshin.env |= {"HENSHIN_SMTP_URL": smtp.url, "HENSHIN_SENT_URL": ""}
        await henshin.start()
        cc = ["gone@example.org", "boss@example.org"]
        case = await henshin.waiting(mail(Cc=", ".join(cc)))
        if fault == "refused":
            smtp.script("rcpt", None, "550 5.1.1 No such user")
        else:
            await Suppressions(henshin.bus).add(cc[0], "bounce", "other")
        await approver.sign_in()
        files = [("files", ("map.txt", b"north"))]
        await approver.submit(await approver.case(case.id), "/answer", files, text="At ten.", cc=cc)
        await henshin.give(await henshin.reaches(case.id, "awaiting_approval", round=2))
        assert f"{cc[0]} on Cc" in (await henshin.reaches(case.id, "failed")).reason

        page = await approver.case(case.id)
        assert page.values("[name=resolution]") == ["send_again", "abandon"]
        assert "did not go out" in (await approver.submit(page, "/resolve", resolution="was_sent")).text(
            "#refusal"
        )
        assert page.values("[name=without]") == [cc[0]]
        await approver.submit(page, "/correct", without=cc[0])
        page = await shows(approver, case.id, "#editor")
        kept = {name: page.values(f"#editor [name={name}][checked]") for name in ("cc", "keep")}
        assert (page.text("#editor textarea"), kept["cc"]) == ("At ten.", [cc[1]])
        await approver.submit(page, "/answer", text="At ten sharp.", **kept)
        await approver.submit(
            await shows(approver, case.id, "[value=approved]"), "/verdict", verdict="approved"
        )
        (sent,) = await eventually(lambda: henshin.cases("sent"))
        assert len(smtp.accepted) == 1

        command = (await henshin.trace(sent.id)).command
        assert (command["cc"], command["attachments"][0]["name"]) == ([cc[1]], "map.txt")
        await henshin.submit(bounce(command["message_id"], to=cc[1]))
        page = await approver.case(sent.id)
        assert page.text("#thread .notice") == f"The copy to {cc[1]} on Cc bounced."
        assert (await henshin.reaches(sent.id, "sent")).reason == "Sent, but a copy on Cc bounced."


async def test_a_failed_reply_goes_out_after_newer_mail_only_with_that_mail_in_view(henshin, approver):
    async with SmtpServer() as smtp:
        henshin.env |= {"HENSHIN_SMTP_URL": smtp.url, "HENSHIN_SENT_URL": ""}
        await henshin.start()
        case = await henshin.waiting(mail(Message_ID=FIRST))
        smtp.script("rcpt", "550 5.1.1 No such user")
        await henshin.give(case)
        await henshin.reaches(case.id, "failed")
        await approver.sign_in()
        before = await approver.case(case.id)
        await henshin.submit(mail("Never mind, solved.", "Re: Question", In_Reply_To=FIRST))

        page = await approver.submit(before, "/resolve", resolution="send_again")
        assert (page.status, smtp.accepted) == (409, [])
        assert "Never mind, solved." in page.text("#reply .newer")
        await approver.submit(page, "/resolve", resolution="send_again", seen=page.values("[name=seen]"))
        await henshin.reaches(case.id, "sent")


async def test_a_replaced_template_is_offered_and_ignored_mail_can_be_brought_in(henshin, approver):
    await henshin.start()
    case = await henshin.waiting()
    folder = henshin.playbook / "templates/send_opening_hours"
    shutil.copy(folder / "v1.ja.j2", folder / "v2.ja.j2")
    (folder / "v2.en.j2").write_text("We now open at nine.")
    henshin.edit_playbook("[actions.send_opening_hours]", "[actions.send_opening_hours]\nversion = 2")
    await henshin.setup()
    await approver.sign_in()
    await approver.submit(await approver.case(case.id), "/renew")
    await henshin.reaches(case.id, "awaiting_approval", round=2)
    page = await approver.case(case.id)
    assert page.text("#reply .text").startswith("We now open at nine. On ")
    assert "replaced" not in page.text("#reply")

    notice = await henshin.submit(mail("Act by Friday.", "Dispute", Auto_Submitted="auto-generated"))
    await henshin.reaches(notice, "ignored")
    assert (await approver.get("/", tab="ignored")).values(".row a", "id") == [f"case-{notice}"]
    await approver.submit(await approver.case(notice), "/show")
    await henshin.reaches(notice, "escalated")
    assert "Dispute" in (await approver.get("/")).text("#rows")
    assert (await approver.case(notice)).html.css("#editor, #pick") == []


async def test_an_smtp_outage_is_on_every_page_and_can_be_tried_at_once(henshin, approver):
    async with SmtpServer() as smtp:
        henshin.env |= {"HENSHIN_SMTP_URL": smtp.url, "HENSHIN_SENT_URL": ""}
        henshin.use_timings(send_backoff=(3600,))
        await henshin.start()
        smtp.script("connect", DROP)
        case = await henshin.waiting()
        await henshin.give(case)
        await henshin.reaches(case.id, "scheduled")
        await approver.sign_in()
        page = await approver.get("/statistics")
        assert "Mail cannot be sent since" in page.text("#paused")
        assert (await approver.submit(page, "/try-now")).path == "/statistics"
        await henshin.reaches(case.id, "sent")
        assert (await approver.get("/")).text("#paused") == ""
