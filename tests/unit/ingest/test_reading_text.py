import base64

import pytest

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import read_mail
from tests.support.mails import attachment, multipart, part, raw

HTML = "text/html; charset=utf-8"


def read(data):
    return read_mail(data, Mailbox(address="support@example.com")).mail


def words(data, charset, size):
    pieces = (base64.b64encode(data[at : at + size]).decode() for at in range(0, len(data), size))
    return "\n ".join(f"=?{charset}?B?{piece}?=" for piece in pieces)


@pytest.mark.parametrize(
    ("charset", "data"),
    [
        ("ISO-2022-JP", b"\x1b$B-#-j|b\x1b(B"),
        ("cp50220", b"\x1b$B-#-j|b\x1b(B"),
        ("Shift_JIS", "③㈱髙".encode("cp932")),
        ("CP932", "③㈱髙".encode("cp932")),
        ("utf-8", "③㈱髙".encode()),
    ],
)
@pytest.mark.parametrize("size", [2, 5, 50])
def test_vendor_characters_survive_everywhere_however_words_are_split(charset, data, size):
    encoded = words(data, charset, size)
    text = part(data, Content_Type=f"text/plain; charset={charset}")
    mail = read(
        multipart(text, attachment(b"x", encoded), Subject=encoded, From=f"{encoded} <kim@example.org>")
    )
    assert (mail.text, mail.subject, mail.from_name, mail.attachments[0].name) == ("③㈱髙",) * 4
    assert mail.flags == ("attachments_unread",)


def test_whole_iso_2022_jp_words_join_without_a_gap():
    subject = " ".join(words(one.encode("iso2022_jp"), "iso-2022-jp", 99) for one in ("配送", "予定"))
    assert read(raw(Subject=f"Re: {subject}")).subject == "Re: 配送予定"


@pytest.mark.parametrize(
    "data",
    [
        raw("注文".encode("cp932")),
        raw("注文".encode("iso2022_jp"), Content_Type=None),
        raw("café au lait".encode("latin-1"), Content_Type="text/plain; charset=us-ascii"),
        raw("注文", Content_Type="text/plain; charset=x-nonsense"),
        raw("!!!*", Content_Transfer_Encoding="base64"),
        raw(Subject="@@").replace(b"@@", "注文".encode("cp932")),
        raw(Subject="=?utf-8?B?/w==?="),
    ],
)
def test_text_that_does_not_decode_is_flagged(data):
    assert "garbled" in read(data).flags


@pytest.mark.parametrize(
    "history",
    [
        "On Mon, 6 Apr 2026 at 09:41, Shop <support@example.com> wrote:\n> old",
        "On Mon, 6 Apr 2026 at 09:41, A Shop With A Long Name <\nsupport@example.com>\nwrote:\n\n> old",
        "On Apr 6, 2026, at 9:41 AM, Shop <support@example.com> wrote:\n\nold",
        "> On Apr 6, 2026, at 9:41, Shop wrote:\n>\n> old",
        "2026年4月6日(月) 9:41 青空商店 <support@example.com\n>:\n\n> old",
        "2026年4月6日(月) 9:41 青空商店お客様\n窓口 <support@example.com>:\n> old",
        "2026/04/06 9:41、青空商店 <support@example.com>のメール:\n\nold",
        "青空商店 さんは書きました:\n＞ old",
        "-----Original Message-----\nFrom: Shop\n\nold",
        "----- 元のメッセージ -----\n> old",
        "________________\n差出人: 青空商店\n送信日時: 2026年4月6日 9:41\n宛先: Kim\n件名: 注文\n\nold",
        "From: Shop\nSent: Monday 9:41\nTo: Kim\n\nold",
    ],
)
def test_quoted_history_is_left_out(history):
    assert read(raw(f"On Friday, please.\n{history}", Subject="Re: Order")).text == "On Friday, please."


@pytest.mark.parametrize(
    "history",
    [
        '<div class="gmail_quote">On 6 Apr 2026, Shop wrote:<blockquote><p>old</p></blockquote></div>',
        "<hr><div><b>From:</b> Shop<br><b>Sent:</b> Monday<br><b>Subject:</b> Order</div><p>old</p>",
        '<div class="yahoo_quoted"><div>old</div></div>',
    ],
)
def test_quoted_history_is_left_out_of_html(history):
    assert read(raw(f"<div>New</div>{history}", Subject="Re: Order", Content_Type=HTML)).text == "New"


def test_answers_between_and_below_quotes_stay():
    text = "On 6 Apr 2026, Shop wrote:\n> Colour?\nGreen\n> Size?\nLarge"
    assert read(raw(text, Subject="Re: Order")).text == "Green\nLarge"


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        ("FW: Parcel", "Help?\n\n-----Original Message-----\nFrom: Depot\nSent: Monday\nTo: Kim\n\nHeld."),
        ("転送: 荷物", "お願いします\n\n> 保管中です"),
        ("Re: Parcel", "See this.\n\nBegin forwarded message:\n\n> From: Depot\n> Held."),
        ("Parcel", "Help?\n\nFrom: Depot <d@example.net>\nDate: Monday\nSubject: Held\n\nHeld."),
        ("Error", "The page says:\n> Card declined"),
        ("Re: Trip", "Please book\nFrom: Tokyo\nTo: Osaka\nDate: 3 May 10:00"),
        ("Re: Refund", "On Monday your colleague wrote:\nwe will refund you.\nWhere is it?"),
        ("Re: Order", "My answers are in red.\n\nFrom: Shop\nSent: Monday\nTo: Kim\n\nColour? Green"),
        ("Re: Order", "> only a quote"),
    ],
)
def test_forwards_and_doubtful_text_stay_whole(subject, text):
    assert read(raw(text, Subject=subject)).text == text


def test_a_mail_forwarded_as_an_attachment_is_read_and_kept():
    inner = part(raw("Parcel held"), Content_Type="message/rfc822")
    mail = read(multipart(part("Help?"), inner, Subject="Fwd: Parcel"))
    assert (mail.text, len(mail.attachments)) == ("Help?\n\nParcel held", 1)


def test_every_inline_text_is_read_and_one_alternative():
    twins = multipart(
        part("One"), part("<p>1</p>", Content_Type=HTML), kind="alternative", boundary="c", wrap=part
    )
    mail = read(
        multipart(twins, attachment(b"png", "../lid.png"), part("<p>Two &amp; 3</p>", Content_Type=HTML))
    )
    assert (mail.text, [one.name for one in mail.attachments]) == ("One\n\nTwo & 3", ["lid.png"])


def test_an_empty_plain_part_gives_way_to_the_html():
    assert read(multipart(part(" "), part("<p>Hi</p>", Content_Type=HTML), kind="alternative")).text == "Hi"


def test_flowed_lines_are_joined():
    kind = "text/plain; charset=utf-8; format=flowed; delsp=yes"
    assert read(raw("注文A-10 \n02に \nついて", Content_Type=kind)).text == "注文A-1002について"


@pytest.mark.parametrize(
    "hiding",
    [
        '<div style="DISPLAY: none !important"><b>secret</b></div>',
        "<span hidden>secret</span>",
        '<span style="font-size:0px">secret</span>',
        '<font color="#FFF">secret</font>',
        '<div style="background:black"><i style="color:rgb(0, 0, 0)">secret</i></div>',
        '<div style="opacity:0">secret</div>',
        '<div style="max-height:0;overflow:hidden">secret</div>',
        '<div style="position:absolute;left:-9999px">secret</div>',
        '<style>/* x */ p, b.q {visibility:hidden} ::: {}</style><b class="q">secret</b>',
        "".join(chr(0xE0000 + ord(letter)) for letter in "a long secret"),
    ],
)
def test_hidden_text_is_left_out_and_flagged_even_with_a_plain_twin(hiding):
    html = part(f"<div>Shown</div>{hiding}", Content_Type=HTML)
    mail = read(multipart(part("Shown secret"), html, kind="alternative"))
    assert (mail.text, mail.flags) == ("Shown", ("hidden_text",))


@pytest.mark.parametrize(
    "html",
    [
        '<table bgcolor="navy"><td style="color:white">Shown</td></table>',
        '<div style="font-size:0"><p style="font-size:14px">Shown</p></div>',
        "<style>@media (max-width: 600px) { p {display:none} }</style><p>Shown</p>",
        '<div style="display:none">&nbsp;</div><!-- note --><script>x()</script>Shown',
    ],
)
def test_ordinary_styling_hides_nothing(html):
    mail = read(raw(html, Content_Type=HTML))
    assert (mail.text, mail.flags) == ("Shown", ())


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Where is my order?\n\n山田太郎\n株式会社サンプル 営業部\n東京都港区芝公園一丁目", "en"),
        ("Where is it?\n-- \nいつもご利用いただきありがとうございます", "en"),
        ("Thanks!\n\niPhoneから送信", "en"),
        ("在庫はありますか。\n\nTaro Yamada\nSenior Sales Manager, Example Trading Company Ltd", "ja"),
        ("次のエラーが出て困っています。\n" + "The card was declined by the bank\n" * 9, "ja"),
        ("Can I order the ほうじ茶 set again?", "en"),
        ("在庫確認", "ja"),
    ],
)
def test_the_language_is_that_of_the_new_text(text, language):
    assert read(raw(text)).language == language
