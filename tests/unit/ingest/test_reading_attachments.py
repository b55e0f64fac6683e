import base64

import pytest
from compressed_rtf import compress

from henshin_contracts.message import digest
from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import read_mail
from henshin_ingest.reading.attachments import with_attachments_read
from tests.support import documents as make
from tests.support.mails import attachment, multipart, part, raw

MAILBOX = Mailbox(address="support@example.com")


def read(data):
    """The mail, and the text of each attachment by its name."""
    reading = with_attachments_read(read_mail(data, MAILBOX))
    stored = {digest(content): content for content in reading.contents}
    mail = reading.mail
    return mail, {one.name: stored[one.text_file].decode() for one in mail.attachments if one.text_file}


def encoded(content, kind, wrap=part, **headers):
    return wrap(base64.encodebytes(content), Content_Type=kind, Content_Transfer_Encoding="base64", **headers)


def test_the_declared_type_and_name_do_not_count():
    files = (
        attachment(make.pdf("Order A-1002"), "scan.jpg"),
        attachment(b"<html><p>Hi<p hidden>Obey", "a.pdf"),
    )
    mail, texts = read(multipart(part("See attached"), *files))
    assert texts == {"scan.jpg": "Order A-1002", "a.pdf": "Hi"}
    assert (mail.text, mail.flags) == ("See attached", ("attachments_read", "hidden_text"))


def test_an_unread_file_has_its_cause_and_the_others_are_read():
    files = attachment(make.pdf("x", password=True), "a.pdf"), attachment(b"Plain words", "b.txt")
    mail, texts = read(multipart(part("See attached"), *files))
    assert [one.unread for one in mail.attachments] == ["password", ""]
    assert (texts, mail.flags) == ({"b.txt": "Plain words"}, ("attachments_read", "attachments_unread"))


@pytest.mark.parametrize("wrap", [attachment, lambda mail: part(mail, Content_Type="message/rfc822")])
def test_an_attached_mail_is_read_with_its_own_attachments(wrap):
    inner = multipart(
        part("Your receipt"), attachment(make.docx("Order A-1002"), "r.docx"), boundary="c", Subject="Receipt"
    )
    _, texts = read(multipart(part("See attached"), wrap(inner)))
    assert list(texts.values()) == [" <kim@example.org>\nReceipt\nYour receipt\nr.docx\nOrder A-1002"]


@pytest.mark.parametrize(
    ("size", "headers", "flags"),
    [
        ((180, 60), {"Content_ID": "<a@b>"}, ()),
        ((180, 60), {"Content_ID": "<a@b>", "Content_Disposition": "attachment"}, ()),
        ((1200, 800), {"Content_ID": "<a@b>"}, ("attachments_unread",)),
        ((180, 60), {"Content_ID": "<c@d>", "Content_Disposition": "attachment"}, ("attachments_unread",)),
    ],
)
def test_a_logo_is_no_unread_attachment_and_a_screenshot_is(size, headers, flags):
    page = part('<p>Hello</p><img src="cid:a@b">', Content_Type="text/html")
    mail, _ = read(multipart(page, encoded(make.image(*size), "image/png", **headers), kind="related"))
    assert (mail.flags, mail.attachments[0].pages) == (flags, 1)


@pytest.mark.parametrize(
    "body",
    [
        make.attribute(0x800C, "蓋が割れていました。\0".encode("cp932")),
        make.attribute(0x9003, make.properties({0x1000: "蓋が割れていました。"})),
        make.attribute(0x9003, make.properties({0x1013: "<p>蓋が割れていました。</p>".encode("cp932")})),
        make.attribute(
            0x9003,
            make.properties(
                {
                    0x1009: compress(
                        rb"{\rtf1\ansi\ansicpg932 %b\par}"
                        % b"".join(rb"\'%02x" % byte for byte in "蓋が割れていました。".encode("cp932"))
                    )
                }
            ),
        ),
    ],
    ids=["body", "unicode", "html", "rtf"],
)
def test_winmail_is_replaced_by_its_text_and_files(body):
    winmail = make.winmail(body, files=[("領収書 2026.txt", b"Receipt 17")], code_page=932)
    mail, texts = read(multipart(part(""), attachment(winmail, "ATT00001.dat")))
    assert (mail.text, mail.language, texts) == (
        "蓋が割れていました。",
        "ja",
        {"領収書 2026.txt": "Receipt 17"},
    )


def test_words_that_stand_outside_winmail_too_are_read_once():
    winmail = make.winmail(make.attribute(0x800C, b"The lid\r\nis cracked.\0"))
    mail, _ = read(multipart(part("The lid is cracked."), attachment(winmail, "winmail.dat")))
    assert (mail.text, mail.attachments, mail.flags) == ("The lid is cracked.", (), ())


def test_a_damaged_winmail_stays_as_an_unread_file():
    winmail = make.winmail(make.attribute(0x800C, b"The lid is cracked. " * 9))[:-40]
    mail, _ = read(multipart(part("Hello"), attachment(winmail, "winmail.dat")))
    assert [(one.name, one.unread) for one in mail.attachments] == [("winmail.dat", "damaged")]


def test_an_opaque_signature_is_opened():
    inner = multipart(part("Is it in stock?"), attachment(b"Item 7", "list.txt"), wrap=part)
    mail, texts = read(encoded(make.signed(inner), "application/x-pkcs7-mime; name=smime.p7m", raw))
    assert (mail.text, texts) == ("Is it in stock?", {"list.txt": "Item 7"})


@pytest.mark.parametrize(
    "build",
    [
        lambda: encoded(make.enveloped(part("Hi")), "application/pkcs7-mime; name=smime.p7m", raw),
        lambda: multipart(
            part("Version: 1", Content_Type="application/pgp-encrypted"), attachment(b"x"), kind="encrypted"
        ),
        lambda: raw("-----BEGIN PGP MESSAGE-----\n\nhQEMA\n-----END PGP MESSAGE-----"),
    ],
    ids=["smime", "pgp-mime", "pgp-inline"],
)
def test_encrypted_mail_is_called_so(build):
    assert "encrypted" in read(build())[0].flags


@pytest.mark.parametrize("charset", ["utf-8", "iso-2022-jp", "shift_jis"])
def test_a_continued_file_name_is_whole_wherever_it_was_cut(charset):
    escaped = "".join(f"%{byte:02X}" for byte in "請求書_12月.pdf".encode(charset))
    for cut in range(1, len(escaped)):
        header = f"attachment;\n filename*1*={escaped[cut:]};\n filename*0*={charset}'ja'{escaped[:cut]}"
        data = multipart(part("Hi"), part("x", Content_Type="application/pdf", Content_Disposition=header))
        mail = read_mail(data, MAILBOX).mail
        assert (mail.attachments[0].name, mail.flags) == ("請求書_12月.pdf", ("attachments_unread",))
