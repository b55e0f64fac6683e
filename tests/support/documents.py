"""Builds the files that people attach."""

import io
import struct
import zipfile
from datetime import UTC, datetime
from functools import cache

import openpyxl
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs7
from PIL import Image

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def pdf(*pages, password=False):
    """A page is its text, None for a picture, or the bytes of its drawing commands."""
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"", b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    kids = []
    for page in pages:
        if isinstance(page, str):
            page = b"BT /F 14 Tf 18 TL 60 760 Td %b ET" % b" ".join(
                b"(%b) '" % line.encode() for line in page.splitlines()
            )
        page = page or b"400 0 0 400 60 300 cm BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI"
        objects.append(b"<</Length %d>>stream\n%b\nendstream" % (len(page), page))
        objects.append(
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]"
            b"/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>" % len(objects)
        )
        kids.append(b"%d 0 R" % len(objects))
    objects[1] = b"<</Type/Pages/Count %d/Kids[%b]>>" % (len(kids), b" ".join(kids))
    lock = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<%b>/U<%b>>>/ID[<01><01>]" % (b"ab" * 32, b"cd" * 32)
    out, table = b"%PDF-1.4\n", b""
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(out)
        out += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    size = len(objects) + 1
    trailer = b"trailer<</Size %d/Root 1 0 R%b>>\nstartxref\n%d\n" % (size, lock * password, len(out))
    return out + b"xref\n0 %d\n0000000000 65535 f \n%b%b%%%%EOF\n" % (size, table, trailer)


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def docx(*paragraphs, xml=""):
    body = "".join(f"<w:p><w:r><w:t>{one}</w:t></w:r></w:p>" for one in paragraphs) + xml
    return zipped({"word/document.xml": f'<w:document xmlns:w="{WORD}"><w:body>{body}</w:body></w:document>'})


def xlsx(*sheets):
    workbook = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(out := io.BytesIO())
    return out.getvalue()


def image(width, height, kind="PNG"):
    Image.new("RGB", (width, height), "teal").save(out := io.BytesIO(), kind)
    return out.getvalue()


def compound(streams):
    """An OLE compound file, with up to three streams of up to 4096 bytes."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, right, child, start, size):
        encoded = name.encode("utf-16-le") + b"\0\0"
        return struct.pack("<64sHBBIII36xIQ", encoded, len(encoded), kind, 1, free, right, child, start, size)

    table, directory, data = [0xFFFFFFFD, end], entry("Root Entry", 5, free, 1, end, 0), b""
    for number, (name, content) in enumerate(streams.items(), 1):
        directory += entry(name, 2, number + 1 if number < len(streams) else free, free, len(table), 4096)
        table += [*range(len(table) + 1, len(table) + 8), end]
        data += content.ljust(4096, b"\0")
    head = struct.pack(
        "<8s16x5H6x10I",
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        62,
        3,
        0xFFFE,
        9,
        6,
        0,
        1,
        1,
        0,
        4096,
        end,
        0,
        end,
        0,
        0,
    )
    sectors = struct.pack(f"<{len(table)}I", *table).ljust(512, b"\xff")
    return head.ljust(512, b"\xff") + sectors + directory.ljust(512, b"\0") + data


def old_word(narrow, wide):
    """A Word 97 file with one piece of each width."""
    main = bytearray(4096)
    struct.pack_into("<HH6xH", main, 0, 0xA5EC, 0xC1, 0x200)
    main[1024 : 1024 + len(narrow)] = narrow.encode("cp1252")
    main[2048 : 2048 + 2 * len(wide)] = wide.encode("utf-16-le")
    pieces = struct.pack("<3IxxIxxxxIxx", 0, len(narrow), len(narrow + wide), 0x40000000 | 2048, 2048)
    return compound(
        {"WordDocument": bytes(main), "1Table": b"\x02" + struct.pack("<I", len(pieces)) + pieces}
    )


def attribute(name, data, level=1):
    return struct.pack("<BHHI", level, name, 6, len(data)) + data + struct.pack("<H", sum(data) % 65536)


def properties(values):
    """MAPI properties, after a named one and a number that the reader must step over."""
    out = struct.pack("<IHH16xII4sI", len(values) + 2, 0x0B, 0x8001, 1, 4, b"x", 1) + struct.pack(
        "<HHI", 3, 0x17, 1
    )
    for name, value in values.items():
        kind, data = (0x1F, f"{value}\0".encode("utf-16-le")) if isinstance(value, str) else (0x102, value)
        out += struct.pack("<HHII", kind, name, 1, len(data)) + data + b"\0" * (-len(data) % 4)
    return out


def winmail(*attributes, files=(), code_page=1252):
    out = (
        b"\x78\x9f\x3e\x22\x01\x00"
        + attribute(0x9007, struct.pack("<II", code_page, 0))
        + b"".join(attributes)
    )
    for name, content in files:
        out += attribute(0x9002, bytes(14), 2) + attribute(0x8010, b"SHORT~1\0", 2)
        out += attribute(0x800F, content, 2) + attribute(0x9005, properties({0x3707: name}), 2)
    return out


@cache
def _identity():
    key, name = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=Kim")
    start, end = datetime(2026, 1, 1, tzinfo=UTC), datetime(2036, 1, 1, tzinfo=UTC)
    return x509.CertificateBuilder(name, name, key.public_key(), 1, start, end).sign(
        key, hashes.SHA256()
    ), key


def signed(entity):
    builder = pkcs7.PKCS7SignatureBuilder().set_data(entity).add_signer(*_identity(), hashes.SHA256())
    return builder.sign(serialization.Encoding.DER, [pkcs7.PKCS7Options.Binary])


def enveloped(entity):
    builder = pkcs7.PKCS7EnvelopeBuilder().set_data(entity).add_recipient(_identity()[0])
    return builder.encrypt(serialization.Encoding.DER, [])
