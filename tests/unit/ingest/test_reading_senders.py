import pytest

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import read_mail
from tests.support.mails import bounce, complaint, multipart, part, raw

MAILBOX = Mailbox(address="support@example.com", aliases=("help@example.com",), authserv_id="mx.example.com")
GROUP = {"List_Id": "Help <help.example.com>", "Precedence": "list"}


def read(data):
    return read_mail(data, MAILBOX).mail


@pytest.mark.parametrize(
    ("kind", "headers"),
    [
        ("auto_reply", {"Auto_Submitted": "Auto-Replied; owner=x"}),
        ("auto_reply", {"X_Autoreply": "yes"}),
        ("auto_reply", {"Return_Path": "<>"}),
        ("auto_reply", {"Subject": "Automatic reply: Order"}),
        ("auto_reply", {"Subject": "【自動返信】お問い合わせを受け付けました"}),
        ("auto_reply", {"From": "Shop <do_not_reply+7@example.net>"}),
        ("auto_reply", {"From": "no-reply@example.net", "Reply_To": "noreply@example.org"}),
        ("auto_reply", {"From": "Help+x@Example.com"}),
        ("auto_reply", {"Message_ID": f"<henshin.{'a' * 20}.{'b' * 16}@example.com>"}),
        ("auto_reply", GROUP | {"Auto_Submitted": "auto-replied"}),
        ("list", {"List_Id": "<tech-support.example.com>"}),
        ("list", {"List_Unsubscribe": "<mailto:u@example.net>"}),
        ("list", {"Precedence": "Bulk"}),
        ("bounce", {"From": "Mail Delivery Subsystem <MAILER-DAEMON>"}),
        ("bounce", {"From": "postmaster@example.net", "Subject": "配信不能: 注文"}),
        ("human", {"Auto_Submitted": "no (a person)"}),
        ("human", {"X_Auto_Response_Suppress": "DR, OOF"}),
        ("human", {"Subject": "Re: Automatic reply: Order"}),
        ("human", {"Subject": "Out of office - please hold my parcel"}),
        ("human", {"From": "cafe-owner@example.net", "Subject": "Undeliverable: my parcel"}),
        ("human", {"From": "postmaster@example.net"}),
        ("human", {"From": "bruno.replyman@example.net"}),
    ],
)
def test_automatic_mail_is_told_from_a_persons(kind, headers):
    assert read(raw(**headers)).kind == kind


def test_a_bounce_that_a_person_forwards_is_that_persons_mail():
    attached = part(
        bounce("<x@example.org>").replace(b"--b", b"--c").replace(b'"b"', b'"c"'),
        Content_Type="message/rfc822",
    )
    assert read(multipart(part("Why did I get this?"), attached)).kind == "human"


def test_receipts_are_automatic_but_no_bounces():
    assert read(bounce("<x@example.org>", status="2.0.0", action="delivered")).kind == "auto_reply"
    assert (
        read(multipart(part("Read"), kind="report; report-type=disposition-notification")).kind
        == "auto_reply"
    )


@pytest.mark.parametrize(
    "headers",
    [
        {"From": "noreply@forms.example.net", "Reply_To": "Kim <KIM@example.org>"},
        {"From": "support@example.com", "Reply_To": "kim@example.org"},
        {"From": "www@example.com", "Reply_To": "kim@example.org", "Auto_Submitted": "auto-generated"},
        {"From": None, "Sender": "kim@example.org"},
        {"Sender": "assistant@example.org"},
        {"Reply_To": "undisclosed-recipients:;"},
        {"From": "Lee, Kim <kim@example.org>"},
        {"From": "boss@example.net <kim@example.org>"},
        {"From": "=?utf-8?q?=3Cboss=40example.net=3E=2C?= <kim@example.org>"},
        GROUP | {"Reply_To": "help@example.com"},
        GROUP | {"From": "Kim via Help <help@example.com>", "X_Original_Sender": "kim@example.org"},
    ],
)
def test_the_answer_goes_to_the_person(headers):
    mail = read(raw("My parcel was not delivered. kim@example.org", **headers))
    assert (mail.kind, mail.reply_to) == ("human", "kim@example.org")
    assert ("reply_to_differs" in mail.flags) == (mail.from_address != "kim@example.org")


def test_a_form_without_reply_to_goes_to_a_person():
    mail = read(raw("Email: kim@example.org\nMessage: It was not delivered.", From="noreply@example.net"))
    assert (mail.kind, mail.flags) == ("human", ("no_reply_address",))


def test_others_on_to_and_cc_are_listed_without_us():
    mail = read(raw(To="help@example.com, Jo <jo@example.org>", Cc="kim@example.org, team: al@example.org;"))
    assert mail.others == ("jo@example.org", "al@example.org")


@pytest.mark.parametrize(
    "sender", ["=?utf-8?q?a=0D=0ABcc=3A?=@example.org", '"a b"@example.org', "kim", None]
)
def test_an_address_unfit_for_a_header_is_no_address(sender):
    assert read(raw(From=sender)).flags == ("no_reply_address",)


def test_odd_message_ids_are_kept_and_long_references_keep_both_ends():
    references = "\n ".join(f"<r{number}@x>" for number in range(100))
    mail = read(raw(Message_ID="<[a1==@example.org]> (x)", In_Reply_To="r99@x", References=references))
    assert (mail.message_id, mail.in_reply_to) == ("<[a1==@example.org]>", "<r99@x>")
    assert (len(mail.references), mail.references[0], mail.references[-1]) == (20, "<r0@x>", "<r99@x>")


@pytest.mark.parametrize(
    ("results", "failed"),
    [
        ("mx.example.com; spf=pass; dmarc=fail (p=none)", True),
        ("MX.example.com 1; spf=softfail (dkim=pass); dkim=none", True),
        ("mx.example.com; dmarc=fail\nAuthentication-Results: mx.example.com; dmarc=pass", True),
        ("mx.example.com; spf=fail; dkim=pass", False),
        ("mx.example.com.example.net; dmarc=fail", False),
    ],
)
def test_only_the_configured_receiver_is_believed(results, failed):
    assert ("authentication_failed" in read(raw(Authentication_Results=results)).flags) == failed


@pytest.mark.parametrize(
    ("status", "said", "action", "permanent", "dead"),
    [
        ("5.1.1", "550 No", "failed", True, True),
        ("5.0.0", "550 Unknown user alex@example.org", "failed", True, True),
        ("5.2.2", "552 Mailbox full", "failed", True, False),
        ("5.1.1", "550 Over quota", "failed", True, False),
        ("5.7.1", "554 Blocked as spam", "failed", True, False),
        ("5.1.8", "553 Sender address rejected: Domain not found", "failed", True, False),
        ("4.4.1", "Connection timed out", "delayed", False, False),
        ("4.1.1", "450 User unknown", "failed", False, False),
    ],
)
def test_only_a_missing_mailbox_is_dead(status, said, action, permanent, dead):
    reading = read_mail(bounce("<x@example.com>", status=status, said=said, action=action), MAILBOX)
    assert (reading.mail.failed_recipients, reading.mail.permanent) == (("alex@example.org",), permanent)
    assert (reading.report.about, reading.report.failures[0].dead) == (("<x@example.com>",), dead)


@pytest.mark.parametrize(
    ("reason", "dead"), [("Sorry, no mailbox here by that name.", True), ("Refused.", False)]
)
def test_a_bounce_in_prose_is_judged_without_the_returned_mail(reason, dead):
    text = (
        f"Hi. This is the qmail-send program at example.org.\n\n<alex@example.org>:\n{reason}\n\n"
        "--- Below this line is a copy of the message.\n\n"
        "References: <earlier@example.com>\nMessage-ID:\n <x@example.com>\n\nYour login says: user unknown."
    )
    report = read_mail(raw(text, From="MAILER-DAEMON@example.org"), MAILBOX).report
    assert (report.about, report.recipients) == (("<x@example.com>",), ("alex@example.org",))
    assert report.failures[0].dead == dead


def test_a_complaint_names_the_mail_that_it_is_about():
    reading = read_mail(complaint("<x@example.com>"), MAILBOX)
    assert (reading.mail.kind, reading.report.about) == ("complaint", ("<x@example.com>",))
