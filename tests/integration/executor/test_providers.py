"""Providers as they behave: limits of an account, and Message-IDs that they replace."""

import re
from datetime import timedelta

import pytest

from henshin_executor.send.providers import account_fault
from henshin_runtime.stores.smtp_health import SmtpHealth
from tests.support import campaigns
from tests.support.console import Approver
from tests.support.harness import eventually, mail
from tests.support.standins.slack_fixture import slack_fixture  # noqa: F401
from tests.support.standins.smtp import DROP, HANG

DAILY_LIMIT = "550 5.4.5 Daily user sending limit exceeded."
BILLING = '[mailboxes.billing]\naddress = "billing@example.com"'


async def approved(henshin, count, **headers):
    cases = [await henshin.waiting(mail(**headers)) for _ in range(count)]
    for case in cases:
        await henshin.give(case)
    return cases


async def all_reach(henshin, cases, state):
    return [await henshin.reaches(case.id, state) for case in cases]


@pytest.mark.parametrize(
    ("said", "code"),
    [
        (DAILY_LIMIT, "smtp_quota"),
        ("554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException", "smtp_quota"),
        ("550 Domain example.com has exceeded the max emails per hour (200) allowed", "smtp_quota"),
        ("554 5.2.252 SendAsDenied; kim@example.com not allowed to send as info@example.com", "smtp_account"),
        ("550 5.1.8 Access denied, bad outbound sender", "smtp_account"),
        ("554 5.2.0 STOREDRV.Submission.Exception:InvalidRecipientsException", None),
        ("552 5.2.2 Mailbox quota exceeded", None),
        ("550 5.2.121 Recipient's per hour message receive limit from specific sender exceeded", None),
        ("552 5.3.4 Message size limit exceeded", None),
        ("550 5.1.1 No such user", None),
    ],
)
def test_a_refusal_of_the_account_is_told_from_one_of_the_mail(said, code):
    assert account_fault(said, to_sender=False) == code


async def test_a_daily_limit_holds_that_mailbox_alone_alerts_once_and_ends_at_a_resume(
    henshin, smtp, slack, outbox
):
    henshin.edit_playbook(new=BILLING)
    henshin.env["HENSHIN_BILLING_SMTP_URL"] = outbox.smtp_url
    await henshin.start()
    smtp.fault = lambda step: DAILY_LIMIT if step == "end" else None
    cases = await all_reach(henshin, await approved(henshin, 1), "scheduled")
    cases += await all_reach(henshin, await approved(henshin, 3), "scheduled")
    assert (smtp.seen["end"], all("sending limit" in case.reason for case in cases)) == (1, True)
    await henshin.sent(mail(To="billing@example.com"))

    def alerts():
        return [
            one["text"] for one in slack.messages if re.search("cannot be sent|no longer held", one["text"])
        ]

    # An outage that ends between two of the notifier's looks is never announced.
    await eventually(alerts)
    henshin.clock.ahead = timedelta(minutes=6)

    async def refused_again():
        return (await SmtpHealth(henshin.bus).outage()).tries == 2

    # A try that is still under way would meet a server that refuses and accepts at once.
    await eventually(refused_again)
    await all_reach(henshin, cases, "scheduled")
    assert smtp.seen["end"] > 1
    smtp.fault = lambda step: None
    assert (await henshin.cli("resume")).code == 0
    await all_reach(henshin, cases, "sent")
    await eventually(lambda: len(alerts()) == 2)
    assert (len(smtp.accepted), "cannot be sent" in alerts()[0]) == (4, True)


async def test_a_server_that_hangs_holds_up_no_other_mailbox(henshin, smtp, outbox):
    henshin.use_timings(smtp_stale=0.5)
    henshin.edit_playbook(new=BILLING)
    henshin.env["HENSHIN_BILLING_SMTP_URL"] = outbox.smtp_url
    await henshin.start()
    smtp.fault = lambda step: HANG
    await approved(henshin, 24)
    (other,) = await approved(henshin, 1, To="billing@example.com")
    await henshin.reaches(other.id, "sent", timeout=15)
    assert await SmtpHealth(henshin.bus, "billing").outage() is None
    smtp.disconnect()


async def test_replies_keep_to_the_providers_pace(henshin, smtp):
    henshin.env["HENSHIN_SMTP_URL"] += "?per_minute=14"
    await henshin.start()
    await henshin.cli("pause")
    cases = await approved(henshin, 7)
    await henshin.cli("resume")

    async def paced():
        return any("limit a minute" in case.reason for case in await henshin.cases("scheduled"))

    await eventually(paced)
    assert len(smtp.accepted) <= 4

    def later():
        henshin.clock.ahead += timedelta(seconds=1)
        return len(smtp.accepted) == 7

    await eventually(later)
    await all_reach(henshin, cases, "sent")


async def test_a_campaign_says_how_long_it_takes_and_leaves_room_for_replies(henshin, smtp):
    henshin.env["HENSHIN_SMTP_URL"] += "?provider=gmail&per_day=10"
    campaigns.add_club(henshin, campaigns.members(12))
    await henshin.start()
    parent = await henshin.reaches(await campaigns.signal(henshin, "news"), "awaiting_approval")
    assert "Sending takes about 24 hours." in parent.reason
    await henshin.give(parent)
    assert "kept for replies" in (await henshin.reaches(parent.id, "scheduled")).reason
    await eventually(lambda: len(smtp.accepted) >= 8)
    await henshin.sent()
    assert len(smtp.accepted) == 9
    henshin.clock.ahead = timedelta(hours=26)
    await henshin.reaches(parent.id, "sent")
    assert len(smtp.accepted) == 13


async def test_a_failed_campaign_is_sent_again_as_one_and_an_unsubscriber_is_left_out(henshin, smtp):
    campaigns.add_club(henshin, [*(people := campaigns.members(5)), "no address", people[0]])
    await henshin.start()
    parent = await henshin.reaches(await campaigns.signal(henshin, "news"), "awaiting_approval")
    async with Approver(henshin) as demo:
        await demo.sign_in()
        plan = (await demo.case(parent.id)).text("#plan")
        assert all(part in plan for part in ("club = True", "https://shop.example.com/news", "Any time"))
        listed = (await demo.get(f"/cases/{parent.id}/recipients")).text("#recipients")
        assert all(part in listed for part in (*people, "no usable address", "same address"))

        sample = (await henshin.bus.journal.load(parent.id)).open_round.outcome.samples[0]
        await demo.http.post(sample.unsubscribe_url)
        smtp.script("rcpt", None, *["550 5.7.1 Blocked for now"] * 3)
        await henshin.give(parent)
        assert "Blocked for now" in (await henshin.reaches(parent.id, "failed")).reason
        page = await demo.case(parent.id)
        assert "Blocked for now" in page.text("#progress")
        await demo.submit(page, "/resolve", resolution="send_again")
        assert "Sent to 4 of 5" in (await henshin.reaches(parent.id, "sent")).reason
        assert sorted(one.recipients[0] for one in smtp.accepted) == [
            one for one in people if one != sample.to
        ]
        await demo.http.post(smtp.accepted[0].message["List-Unsubscribe"].strip("<>"))
        assert {"effect": "unsubscribed", "recipients": 1} in (await henshin.trace(parent.id)).effects
        unsent = (await demo.get(f"/cases/{parent.id}/recipients", unsent=1)).text("#recipients")
        assert (sample.to in unsent, people[-1] in unsent) == (True, False)


async def test_a_mail_that_would_run_out_before_its_hours_open_is_flagged_and_not_promised(henshin, smtp):
    closed = ", ".join(str(henshin.clock.now().date() + timedelta(days)) for days in range(-1, 4))
    rules = f"valid_days = 1\nhours = {{ closures = [{closed}] }}"
    henshin.edit_playbook("[actions.send_opening_hours]", f"[actions.send_opening_hours]\n{rules}")
    await henshin.start()
    (case,) = await approved(henshin, 1)
    assert "expires_before_opening" in str((await henshin.trace(case.id)).events)
    assert "runs out before" in (await henshin.reaches(case.id, "failed")).reason


async def test_with_a_replaced_message_id_the_copy_the_bounce_and_the_answer_find_their_case(
    henshin, smtp, outbox
):
    theirs, copies = "<0100018f@email.amazonses.com>", []

    def rewrite(accepted):
        copies.append(re.sub(rb"(?m)^Message-ID: .*", f"Message-ID: {theirs}\r".encode(), accepted.raw))
        outbox.deliver(copies[-1])

    smtp.on_accept = rewrite
    smtp.script("accepted", DROP)
    await henshin.start()
    case = await henshin.sent(mail(subject="Hours"))
    assert "found in the sent mailbox" in case.reason

    answer = await henshin.submit(mail("One more thing.", "Re: Hours", In_Reply_To=theirs))
    assert (await henshin.reaches(answer, "escalated")).conversation == case.conversation
    notice = f"alex@example.org: 550 5.1.1 User unknown\n\n--- Original message ---\n\n{copies[0].decode()}"
    failed = {"X_Failed_Recipients": "alex@example.org"}
    await henshin.submit(mail(notice, "Undelivered Mail", "MAILER-DAEMON@amazonses.com", **failed))
    assert [one["effect"] for one in (await henshin.trace(case.id)).effects] == ["bounced"]
