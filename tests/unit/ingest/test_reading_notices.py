"""What gateways, mail clients and list servers write, as opposed to people."""

import pytest

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import read_mail
from tests.support.mails import multipart, part, raw

BANNERS = [
    "CAUTION: This email originated from outside of the organization. Do not\nclick links or open "
    "attachments unless you recognize the sender and know\nthe content is safe.",
    "[EXTERNAL EMAIL] DO NOT CLICK links or attachments unless you recognize the sender.",
    "*** External Sender ***",
    "EXTERNAL EMAIL - Use caution with links and attachments",
    "WARNING: This message was sent from outside the company. Please be careful when opening attachments.\n"
    "________________________________",
    "Caution: This is an external email. Report anything suspicious to the help desk.",
    "This Message Is From an External Sender\nThis message came from outside your organization.",
    "Attention! This e-mail comes from outside Aozora Goods. Think before you click.",
    "[You don't often get email from kim@example.org. Learn why this is important at "
    "https://aka.ms/LearnAboutSenderIdentification ]",
    "Hi Kim\nZjQcmQRYFpfptBannerStart\nBe Careful\nZjQcmQRYFpfptBannerEnd",
    "【注意】このメールは社外から送信されています。リンクのクリックや添付ファイルの開封には十分ご注意ください。",
    "注意: このメールは組織外から送信されました。送信者を確認し、内容が安全であると判断できる場合を除き、\n"
    "リンクをクリックしたり添付ファイルを開いたりしないでください。",
    "【外部メール】\n※社外からのメールです。不審な点があれば情報システム部へ連絡してください。",
    "[kim@example.org からのメールを受け取る頻度は高くありません。これが重要である理由については、"
    "https://aka.ms/LearnAboutSenderIdentification をご覧ください ]",
]


def read(data, **mailbox):
    return read_mail(data, Mailbox(address="support@example.com", **mailbox)).mail


@pytest.mark.parametrize("banner", BANNERS)
@pytest.mark.parametrize(("text", "language"), [("When do you open?", "en"), ("何時に開きますか。", "ja")])
def test_a_banner_is_not_the_customers_text(banner, text, language):
    page = f"<table><tr><td>{banner.replace(chr(10), '<br>')}</td></tr></table><div>{text}</div>"
    mails = [raw(f"{banner}\n\n{text}"), raw(f"{banner}\n{text}"), raw(page, Content_Type="text/html")]
    mails += [] if "ZjQ" in banner else [raw(f"{text}\n\n{banner}")]
    assert {(mail.text, mail.language, mail.flags) for mail in map(read, mails)} == {(text, language, ())}


@pytest.mark.parametrize(
    "text",
    [
        "Caution: the lid is sharp. Do not open the attachments if blood upsets you.",
        "Why does it say that this email originated from outside the organization?",
        "I am writing from outside the company network. Do not click the old link.",
        "External hard drive not working.",
        "This message is about the lamp for outside the house.",
        "Important\n\nThe parcel is late.",
        "社外からのメールが届きません。確認してください。",
        "添付ファイルを確認してください。",
    ],
)
def test_a_customers_like_words_stay(text):
    assert read(raw(text)).text == text


def test_the_playbook_names_its_own_banner():
    data = raw("Post von  draußen –\nVORSICHT!\nWhen do you open?", Subject="[Extern] [EXTERNAL] Hours")
    mail = read(data, banners=["Post von draußen – Vorsicht!", "[Extern]"])
    assert (mail.text, mail.subject) == ("When do you open?", "Hours")


def test_a_banners_hidden_preview_is_not_the_senders_hidden_text():
    hidden = '<div style="display:none">%s</div>'
    banner = (
        hidden % "When do"
        + hidden % "ZjQcmQRYFpfptBannerStart"
        + "Beware"
        + hidden % "ZjQcmQRYFpfptBannerEnd"
    )
    mail = read(raw(f"<html><body>{banner}<p>When do you open?", Content_Type="text/html"))
    assert (mail.text, mail.flags) == ("When do you open?", ())


HISTORY = "\n________________________________\nFrom: Shop <support@example.com>\nSent: Monday\n"
HISTORY += "Subject: Hours\n\nAt ten."


@pytest.mark.parametrize(
    ("subject", "text", "notice"),
    [
        ("Re: Hours", f"[like]\tKim Lee reacted to your message:{HISTORY}", ("reaction", "👍")),
        (
            "RE: Hours",
            f"[heart] 山田 花子 さんがあなたのメッセージに反応しました:{HISTORY}",
            ("reaction", "❤️"),
        ),
        ("Re: Hours", "🎉\n\nKim Lee reacted via Gmail\n<https://example.com/about>", ("reaction", "🎉")),
        ("Re: Hours", "🙏\n\n山田花子 さんが Gmail でリアクションしました", ("reaction", "🙏")),
        ("Recall: Hours", 'Lee, Kim would like to recall the message, "Hours".', ("recall", "Hours")),
        ("取り消し: 営業時間", '山田 花子 はメッセージ "営業時間" を取り消します。', ("recall", "営業時間")),
        (
            "取り消し: 注文",
            "山田 花子 が、メッセージ「注文」の取り消しを希望しています。",
            ("recall", "注文"),
        ),
        ("Recall: teapots", "Is my teapot part of the recall?", None),
        ("取り消し: 注文", "私は注文「A-1002」を取り消します。", None),
        ("Re: Hours", "👍", None),
        ("Re: Hours", "My boss reacted to your message: she wants a refund.", None),
    ],
)
def test_reactions_and_recalls_are_automatic(subject, text, notice):
    mail = read(raw(text, Subject=subject))
    assert (mail.notice and (mail.notice.kind, mail.notice.text)) == notice
    assert mail.kind == ("auto_reply" if notice else "human")


def test_a_reaction_is_known_by_its_part_in_any_language():
    reaction = part('{"version":1,"emoji":"👍"}', Content_Type="text/vnd.google.email-reaction+json")
    mail = read(multipart(part("👍\n\nKim hat über Gmail reagiert"), reaction, kind="alternative"))
    assert (mail.kind, mail.notice.text, mail.attachments) == ("auto_reply", "👍", ())


@pytest.mark.parametrize(
    ("headers", "kind"),
    [
        ({"From": "tea-admin@example.org", "X_MLServer": "fml"}, "list"),
        ({"From": "tea-request@example.org", "X_Mailman_Version": "2.1"}, "list"),
        ({"From": "majordomo@example.org"}, "list"),
        ({"From": "support-owner@example.com", "List_Id": "<support.example.com>"}, "list"),
        ({"From": "it-admin@example.org", "List_Id": "<support.example.com>"}, "human"),
        ({"From": "it-admin@example.org"}, "human"),
    ],
)
def test_a_list_servers_own_notices_are_automatic(headers, kind):
    assert read(raw("Your post awaits approval.", **headers)).kind == kind
