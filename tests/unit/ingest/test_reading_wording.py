import pytest

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import read_mail
from tests.support.mails import raw

SHOP = "Shop <support@example.com>"


def read(text, subject="Re: Order", **headers):
    return read_mail(raw(text, Subject=subject, **headers), Mailbox(address="support@example.com")).mail


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        ("Re: Order", "Thank you for your email. I am out of the office and will reply on Monday.\n\nKim"),
        ("Re: ご注文", "1月4日まで休暇を頂いております。\n5日以降に順次返信いたします。\n山田太郎"),
        ("受付完了", "山田様\nお問い合わせありがとうございます。\n※このメールは自動返信です。"),
        ("[#4411] Re: Order", "Hello,\nThis is an automated response. Your ticket is open.\n\n> Blue?"),
        ("AUTO: Kim Lee is out of the office (returning 01/05/2027)", "Away."),
        ("Out of Office Re: Order", "Away."),
        ("Out of office: Order", "Back on Monday."),
        ("不在通知: ご注文", "不在です。"),
        ("お問い合わせありがとうございます（自動返信）", "受け付けました。"),
        ("【自動返信】メールを受け付けました", "受け付けました。"),
        ("Automatic reply: ご注文(A-1)について", "Away."),
    ],
)
def test_a_responder_without_headers_is_known_by_its_wording(subject, text):
    assert read(text, subject).kind == "auto_reply"


@pytest.mark.parametrize("sender", ["cloudnoreply@example.net", "info@noreply.example.net"])
def test_a_no_reply_address_is_known_in_other_spellings(sender):
    assert read("Your invoice is ready.", From=sender).kind == "auto_reply"


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        ("Out of office: please hold my order", "Can you keep it until the 5th?"),
        ("Re: Order", "I am out of the office until Monday, so please deliver on Tuesday."),
        ("Re: Order", "I am away and will reply properly on Monday. Make it blue."),
        ("【自動返信メール】が届かない件", "確認をお願いします。"),
        ("【自動返信】メールが届きません", "確認をお願いします。"),
        ("Re: ご注文ありがとうございます（自動返信）", "青に変更でお願いします。"),
        ("確認", "次のメールが届きました。\nこのメールは自動送信されています。"),
        ("確認", "※このメールは自動送信されています。\n\nとありますが、返信してよいですか。"),
        ("Re: Order", "> This is an automated message.\nBlue, please."),
        ("Fwd: Receipt", "This is an automated message. You paid twice."),
    ],
)
def test_a_person_who_sounds_like_a_responder_is_a_person(subject, text):
    assert read(text, subject).kind == "human"


@pytest.mark.parametrize("sender", ["www@example.com", "form@forms.example.net"])
def test_a_contact_form_may_call_itself_automatic(sender):
    text = "このメールは自動送信です。\nメール: kim@example.org\n内容: 在庫を教えてください。"
    mail = read(text, "【自動送信】お問い合わせがありました", From=sender, Reply_To="kim@example.org")
    assert (mail.kind, mail.reply_to) == ("human", "kim@example.org")


@pytest.mark.parametrize(
    "history",
    [
        f"-------- Original message --------From: {SHOP} Date: 12/20/26 10:00 Subject: Order Which colour?",
        f"-------- 元のメッセージ --------From: {SHOP} 日付: 2026/12/20 10:00 件名: Order 何色ですか",
        f"  On Sun, Dec 20, 2026 at 10:00, {SHOP} wrote:   Which colour?\nAnd which size?",
        f"2026年12月20日 10:00:00 JST、{SHOP} より:\n>何色ですか",
    ],
)
def test_history_from_android_clients_is_left_out(history):
    assert read(f"Blue.\n\n{history}").text == "Blue."


@pytest.mark.parametrize(("subject", "stays"), [("Customs fee", True), ("RE: Order", False)])
def test_another_mail_pasted_into_a_reply_stays(subject, stays):
    text = f"Is the mail below real?\n\nFrom: a@example.net\nSent: Monday\nSubject: {subject}\n\nPay 300 yen."
    assert ("Pay 300 yen." in read(text).text) == stays


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Hi, where is my order?\n\n山田太郎\n株式会社さくらやまもと商事 営業部", "en"),
        ("Cancel please\n\n山田太郎", "en"),
        ("返品希望\n\nTaro Yamada\nExample Trading Company Limited", "ja"),
        ("株式会社さくらの山田です。\n\nTaro Yamada\nExample Trading Company Limited", "ja"),
    ],
)
def test_a_bare_signature_does_not_set_the_language(text, language):
    assert read(text).language == language
