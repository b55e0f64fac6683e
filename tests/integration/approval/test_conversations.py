from datetime import timedelta

import pytest

from henshin_contracts import Received
from henshin_contracts.requests import AddNote, Assign, ShowConversation, Snooze
from henshin_runtime.bus.requests import ask, replies
from henshin_runtime.errors import Refused
from tests.support.harness import eventually, mail

FIRST = "<first@example.org>"


def first(text="What are your opening hours?", **headers):
    return mail(text, "Hours", Message_ID=FIRST, **headers)


def again(text="Any news?", **headers):
    return mail(text, "Re: Hours", In_Reply_To=FIRST, References=FIRST, **headers)


async def entries(henshin, case):
    return [entry async for entry in replies(henshin.bus, ShowConversation(case=case))]


async def test_owner_and_notes_stay_with_the_conversation_and_reach_no_customer(henshin, outbox):
    await henshin.start()
    one = await henshin.waiting(first())
    await ask(henshin.bus, Assign(case=one.id[:8], owner="Demo", user="ann"))
    noted = await ask(henshin.bus, AddNote(case=one.id, text="@demo, a regular: kim@demo.org", user="ann"))
    assert noted.mentions == ("demo",)
    with pytest.raises(Refused, match="The playbook has: demo"):
        await ask(henshin.bus, Assign(case=one.id, owner="nobody", user="ann"))
    with pytest.raises(Refused, match="in the future"):
        await ask(henshin.bus, Snooze(case=one.id, until="2001-01-01", user="ann"))
    snoozed = await ask(henshin.bus, Snooze(case=one.id, until="3h", user="ann"))
    assert abs(snoozed.until - snoozed.at - timedelta(hours=3)) < timedelta(minutes=1)

    two = await henshin.sent(again("And what are your opening hours on Saturday?"))
    assert (two.conversation, two.owner, two.mailbox) == (one.conversation, "demo", "main")
    ran = await henshin.cli("conversation", one.id, "--json")
    assert [(row["kind"], row["by"], row["case"]) for row in ran.rows] == [
        ("mail", "alex@example.org", one.id),
        ("assigned", "cli:ann", one.id),
        ("note", "cli:ann", one.id),
        ("snoozed", "cli:ann", one.id),
        ("mail", "alex@example.org", two.id),
        ("reply", "cli:test", two.id),
    ]
    assert "regular" not in outbox.messages()[0].as_string()
    assert "regular" not in str((await henshin.trace(two.id)).decision)


async def received(henshin, raw):
    return await henshin.bus.journal.read(Received, await henshin.submit(raw))


async def test_mail_without_threading_headers_joins_by_address_and_subject_while_recent(henshin):
    await henshin.start("ingest")
    one = await received(henshin, mail("In navy.", "Apron"))
    two = await received(henshin, mail("Make that green.", "AW: Re:  APRON"))
    assert (two.thread, two.supersedes) == (one.thread, one.case)
    for other in (
        mail("Hi", "Apron", "jo@example.org"),
        mail("Hi", "Teapot"),
        mail("Hi", ""),
        mail("Ho", ""),
    ):
        assert (await received(henshin, other)).supersedes is None
    henshin.clock.ahead = timedelta(days=8)
    assert (await received(henshin, mail("And another.", "Apron"))).thread != one.thread


async def test_a_superseded_subject_still_trips_its_rule_and_storage_stays_linear(henshin):
    await henshin.start()
    await henshin.submit(mail("See the subject.", "I want a refund", Message_ID=FIRST))
    sizes = []
    for number in range(12):
        case = await henshin.submit(again(f"What are your opening hours? {number:04} " + "Well. " * 100))
        sizes.append(len((await henshin.bus.journal.read(Received, case)).model_dump_json()))
    assert "refund" in (await henshin.reaches(case, "escalated")).reason
    assert max(sizes[2:]) < sizes[1] + 20


async def test_imported_mail_carries_the_date_of_its_arrival(henshin):
    await henshin.start("ingest", "approval")
    stamp = "from a by mx.example.com; Mon, 3 Mar 2025 10:00:00 +0900"
    await henshin.submit(mail(Received=stamp, Date="Sat, 1 Jan 2000 00:00:00 +0000"))
    await henshin.submit(mail(Date="Tue, 4 Mar 2025 10:00:00 +0000"))
    await henshin.submit(mail(Date="Fri, 1 Jan 2100 00:00:00 +0000"))
    *old, future = [case.received_at for case in await henshin.cases()]
    assert [at.isoformat() for at in old] == ["2025-03-03T01:00:00+00:00", "2025-03-04T10:00:00+00:00"]
    assert abs(future - henshin.clock.now()) < timedelta(minutes=5)


async def test_the_text_just_sent_is_not_proposed_again_but_a_new_question_is_answered(henshin):
    await henshin.start()
    await henshin.sent(first())
    repeat = await henshin.reaches(await henshin.submit(again("What are your opening hours?")), "escalated")
    assert "very text" in repeat.reason
    await henshin.give(repeat, "taken_over")
    await henshin.reaches(repeat.id, "closed")
    assert (await henshin.waiting(again("Where is my order A-1002?"))).action == "send_order_status"


async def test_only_an_authenticated_colleague_answers_by_cc(henshin):
    henshin.edit_playbook(
        "[mailbox]", '[mailbox]\nauthserv_id = "mx.example.com"\ncolleagues = ["example.com"]'
    )
    await henshin.start()
    case = await henshin.waiting(first())
    headers = {"To": "alex@example.org", "Cc": "support@example.com", "In_Reply_To": FIRST}
    lookalike = await received(henshin, mail("We never open.", "Re: Hours", "kim@example.com", **headers))
    assert "unverified_colleague" in lookalike.trigger.flags
    assert await henshin.bus.journal.withdrawal(case.id) is None

    headers["Authentication_Results"] = "mx.example.com; dmarc=pass header.from=example.com"
    answer = mail("We open at nine.\n\n> What are your hours?", "Re: Hours", "kim@example.com", **headers)
    assert {await henshin.submit(answer), await henshin.submit(answer)} == {case.id}
    assert "colleague answered" in (await henshin.reaches(case.id, "closed")).reason
    assert [(one.kind, one.by, one.text) for one in await entries(henshin, case.id)][1:] == [
        ("reply", "mail:kim@example.com", "We open at nine.")
    ]


RULES = """
[rules.vip]
reason = "A key account."
domains = ["bigcorp.example"]
then = "decide"
owner = "demo"
tags = ["VIP"]
priority = "urgent"

[rules.spam]
reason = "The filter marked it."
headers.X-Spam-Flag = "^yes"
then = "no_reply"

[rules.payments]
reason = "A notice from the payment provider."
senders = ["no-reply@pay.example"]
recipients = ["support@example.com"]
automatic = true
"""


async def test_rules_mark_a_vip_propose_no_reply_to_spam_and_show_automatic_mail(henshin, outbox):
    henshin.edit_playbook(new=RULES)
    await henshin.start()
    vip = await henshin.waiting(mail(sender="ceo@eu.bigcorp.example"))
    assert (vip.owner, vip.action) == ("demo", "send_opening_hours")
    marks = (await henshin.bus.journal.read(Received, vip.id)).rules
    assert (marks.tags, marks.priority) == (("vip",), "urgent")
    assert (await henshin.waiting(mail(sender="ceo@notbigcorp.example"))).owner == ""
    assert (await henshin.waiting(mail(X_Spam_Flag="YES"))).action == "no_reply"

    await henshin.reaches(await henshin.submit(mail(sender="no-reply@shop.example")), "ignored")
    notice = await henshin.reaches(await henshin.submit(mail(sender="no-reply@pay.example")), "escalated")
    assert "payment provider" in notice.reason
    await henshin.give(notice, "edited", answer={"text": "Thanks."})
    assert "never answered" in (await henshin.reaches(notice.id, "escalated", round=2)).reason
    assert outbox.messages() == []


async def test_a_lookup_without_a_key_that_finds_several_rows_asks_a_person(henshin):
    template = henshin.playbook / "templates/send_opening_hours/v1.en.j2"
    template.write_text("For {{ order.item }}: nine to six.\n")
    henshin.edit_playbook(
        "[actions.send_opening_hours]", '[actions.send_opening_hours]\nlookups.order.source = "orders"'
    )
    await henshin.start()
    assert "a person must choose" in (await henshin.reaches(await henshin.submit(), "escalated")).reason


async def test_an_unanswered_reply_comes_back_with_its_follow_up_and_new_mail_ends_that(henshin, outbox):
    (henshin.playbook / "templates/nudge").mkdir()
    for language in ("en", "ja"):
        (henshin.playbook / f"templates/nudge/v1.{language}.j2").write_text("Did that help?\n")
    henshin.edit_playbook(new='[actions.nudge]\ndescription = "Asks again."\nask = "never"')
    henshin.edit_playbook(
        "[actions.send_opening_hours]",
        '[actions.send_opening_hours]\nbring_back_days = 3\nfollow_up = "nudge"',
    )
    await henshin.start()
    silent, answering = (
        await henshin.sent(first()),
        await henshin.sent(mail(subject="Open?", sender="jo@example.org")),
    )

    async def waits(case):
        return any(entry.kind == "bring_back" for entry in await entries(henshin, case.id))

    await eventually(lambda: waits(silent))
    await eventually(lambda: waits(answering))
    thanks = await henshin.waiting(mail("Thank you!", "Re: Open?", "jo@example.org"))
    await henshin.give(thanks)
    await henshin.reaches(thanks.id, "closed")
    henshin.clock.ahead = timedelta(days=12)

    (follow_up,) = await eventually(lambda: henshin.cases("awaiting_approval"))
    assert (follow_up.conversation, follow_up.action) == (silent.conversation, "nudge")
    await henshin.submit(again("Solved, thank you!"))
    await henshin.reaches(follow_up.id, "closed")
    assert "reminder" not in [entry.kind for entry in await entries(henshin, answering.id)]
    assert len(outbox.messages()) == 2
