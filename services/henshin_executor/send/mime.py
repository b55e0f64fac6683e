"""The MIME message for a command.

It is written out directly. The `email` package parses every header again, which costs more CPU than the
rest of a send, and it decodes a customer's text that looks like an encoded word.
"""

import base64
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from email.charset import BASE64, Charset
from email.utils import format_datetime
from itertools import chain, repeat
from urllib.parse import quote

from henshin_contracts import Command
from henshin_contracts.message import digest
from henshin_contracts.triggers import Attachment
from henshin_runtime.mailboxes.own_id import KEPT_ID

_WIDTH = 76
_MOST_REFERENCES = 20
_BREAKS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_PLAIN_WORDS = re.compile(r"[!-~]{1,66}( [!-~]{1,66})*")
_PLAIN_LINES = re.compile(rb"(?:[\t -~]{0,900}+\r\n)*+")
_MESSAGE_ID = re.compile(r"<([ -;=?-~]{1,900})>|^([!-;=?-~]{1,900})$")
_ADDRESS = re.compile(r'([^\s<>()\[\],;:\\"@]+|"[^<>\\"]+")@[^\s<>(),;\\"@]+')
# Neither `message` nor `multipart` may be in base64.
_CONTENT_TYPE = re.compile(r"(?!message/|multipart/)[a-z0-9.+-]{1,60}/[a-z0-9.+_-]{1,120}")
_UTF8 = Charset("utf-8")
_UTF8.header_encoding = BASE64


def compose(
    command: Command, attachments: Sequence[bytes], at: datetime, *, id_is_replaced: bool = False
) -> bytes:
    """Builds the message's bytes.

    All ASCII, unless an address cannot be. `id_is_replaced` says that the provider sets its own.
    """
    parent = _message_ids([command.in_reply_to])
    # An answer to a mail that begins a thread can then find its case only by this.
    references = _message_ids(command.references or [command.message_id] * id_is_replaced)
    headers = {
        "From": _sender(command.sender_name, on_the_wire(command.sender)),
        "To": on_the_wire(command.to),
        "Cc": ",\r\n ".join(map(on_the_wire, command.cc)),
        "Subject": _text(command.subject),
        "Date": format_datetime(at),
        "Message-ID": _one_line(command.message_id),
        "In-Reply-To": "".join(parent),
        # The first names the thread, and the last ones place the mail in it.
        "References": "\r\n ".join(references[:1] + references[1:][1 - _MOST_REFERENCES :]),
        KEPT_ID: _one_line(command.message_id),
        "X-Henshin-Trace-Id": _text(command.trace_id),
        "X-Henshin-Template": _text(command.template),
        "MIME-Version": "1.0",
    }
    if command.automatic:
        headers["Auto-Submitted"] = "auto-replied" if command.in_reply_to else "auto-generated"
        # `All` would silence bounces too.
        headers["X-Auto-Response-Suppress"] = "OOF, AutoReply"
    if command.unsubscribe_url:
        headers["List-Unsubscribe"] = f"<{quote(command.unsubscribe_url, safe=':/?#[]@!$&()*+,;=%')}>"
        headers["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    body = _multipart("alternative", [_text_part("plain", command.text), _text_part("html", command.html)])
    if files := [_file_part(*pair) for pair in zip(command.attachments, attachments, strict=True)]:
        body = _multipart("mixed", [body, *files])
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value).encode() + body


def on_the_wire(address: str) -> str:
    """The address as any server takes it: the domain in ASCII, and stray dots in quotation marks."""
    if not _ADDRESS.fullmatch(address) or _BREAKS.search(address) or len(address) > 254:
        raise ValueError("an address is not valid")
    local, _, domain = address.rpartition("@")
    # Japanese carriers gave out such addresses until 2009.
    if not local.startswith('"') and "" in local.split("."):
        local = f'"{local}"'
    if not domain.isascii():
        with suppress(UnicodeError):
            encoded = domain.encode("idna")
            # The codec is IDNA 2003, which turns straße.example into somebody else's strasse.example.
            if encoded.decode("idna") == domain.lower():
                domain = encoded.decode()
    return f"{local}@{domain}"


def _one_line(text: str) -> str:
    return _BREAKS.sub(" ", text).strip()


def _is_plain(text: str) -> bool:
    return "=?" not in text and _PLAIN_WORDS.fullmatch(text) is not None


def _encoded(text: str) -> str:
    return "\r\n ".join(filter(None, _UTF8.header_encode_lines(text, chain([_WIDTH - 9], repeat(75)))))


def _text(text: str) -> str:
    text = _one_line(text)
    if not _is_plain(text):
        return _encoded(text) if text else ""
    return "\r\n".join(re.findall(r" ?\S.{0,65}(?= |$)", text))


def _sender(name: str, address: str) -> str:
    name = _one_line(name)
    if not name:
        return address
    if _is_plain(name) and len(name) < 200:
        escaped = name.replace("\\", "\\\\").replace('"', '\\"')
        return f'"{escaped}" <{address}>'
    return f"{_encoded(name)}\r\n <{address}>"


def _message_ids(texts: Iterable[str]) -> list[str]:
    """Formats Message-IDs for a header.

    Odd ids stay as they came, since clients compare them as text. One unfit for a header is left out.
    """
    matches = filter(None, (_MESSAGE_ID.search(text.strip()) for text in texts))
    return [f"<{match[1] or match[2]}>" for match in matches]


def _base64(content: bytes) -> bytes:
    return b"Content-Transfer-Encoding: base64\r\n\r\n" + base64.encodebytes(content).replace(b"\n", b"\r\n")


def _text_part(subtype: str, text: str) -> bytes:
    content = b"".join(line + b"\r\n" for line in text.encode().splitlines())
    header = f'Content-Type: text/{subtype}; charset="utf-8"\r\n'.encode()
    if _PLAIN_LINES.fullmatch(content):
        return header + b"Content-Transfer-Encoding: 7bit\r\n\r\n" + content
    return header + _base64(content)


def _file_part(attachment: Attachment, content: bytes) -> bytes:
    kind, name = attachment.content_type.lower(), _one_line(attachment.name) or "attachment"
    if re.fullmatch(r"[\w.() +-]{1,60}", name, re.ASCII):
        parameters = [f'filename="{name}"']
    else:
        pieces = [quote(name[start : start + 6], safe="") for start in range(0, len(name), 6)]
        pieces[0] = f"utf-8''{pieces[0]}"
        parameters = [f"filename*{number}*={piece}" for number, piece in enumerate(pieces)]
    disposition = ";\r\n ".join(["attachment", *parameters])
    kind = kind if _CONTENT_TYPE.fullmatch(kind) else "application/octet-stream"
    return f"Content-Type: {kind}\r\nContent-Disposition: {disposition}\r\n".encode() + _base64(content)


def _multipart(subtype: str, parts: list[bytes]) -> bytes:
    # No part can hold its own digest.
    boundary = f"=_{digest(*parts)[:32]}".encode()
    header = b'Content-Type: multipart/%b;\r\n boundary="%b"\r\n\r\n' % (subtype.encode(), boundary)
    return (
        header + b"".join(b"--%b\r\n%b\r\n" % (boundary, part) for part in parts) + b"--%b--\r\n" % boundary
    )
