"""Reads the text of a mail's attachments. What is not read is named, with the cause."""

import logging
import re
import time

from henshin_contracts.message import digest
from henshin_contracts.triggers import ATTACHMENTS_READ, ATTACHMENTS_UNREAD, Attachment
from henshin_ingest.reading import Reading, parts
from henshin_ingest.reading.decoding import clean
from henshin_ingest.reading.headers import Headers, without_preamble
from henshin_ingest.reading.markup import visible_text
from henshin_ingest.reading.wrapped import contents_of
from henshin_runtime.documents import Document, read_document
from henshin_runtime.documents.limits import MOST_CHARACTERS, SECONDS

log = logging.getLogger(__name__)

MOST_FILES = 30
_MOST_LEVELS = 3
_MOST_SEARCHED = 20_000
_MOST_IN_ALL = 2 * MOST_CHARACTERS
# So that one mail's costly files delay the next mail by seconds only.
_MOST_COSTLY = 2
_LOGO_NAME = re.compile(r"logo|signature|banner|icon|ロゴ|署名", re.I)


def with_attachments_read(reading: Reading) -> Reading:
    """Adds the attachments' text to a reading.

    Blocks for up to `SECONDS`, and never raises. Each text joins `contents`, to be stored.
    """
    mail = reading.mail
    if mail.kind != "human" or not reading.files:
        return reading
    reader, attachments, texts = _Reader(), [], []
    for attachment, file in zip(mail.attachments, reading.files, strict=True):
        document = reader.read(file)
        text = document.text.encode(errors="replace")
        texts += [text] if text else []
        attachments.append(_described(attachment, document, text, _is_decoration(file, document)))
    counted = [one for one in attachments if not one.decoration]
    flags = {*mail.flags, *reader.flags} - {ATTACHMENTS_UNREAD}
    flags |= {ATTACHMENTS_UNREAD if one.unread else ATTACHMENTS_READ for one in counted}
    attached = b"\n".join(texts).decode()
    found = {
        "attachments": tuple(attachments),
        "flags": tuple(sorted(flags)),
        "attachment_words": " ".join(dict.fromkeys(attached.split()))[:_MOST_SEARCHED],
    }
    contents = (*reading.contents, *texts)
    return reading._replace(mail=mail.model_copy(update=found), contents=contents, attached_text=attached)


def _described(attachment: Attachment, document: Document, text: bytes, decoration: bool) -> Attachment:
    found = {
        "text_file": digest(text) if text else "",
        "unread": "" if decoration else document.unread,
        "decoration": decoration,
        "pages": document.pages,
        "scanned": () if decoration else document.scanned,
    }
    return attachment.model_copy(update=found)


def _is_decoration(file: parts.File, document: Document) -> bool:
    """Whether it is a digital signature, or a logo: a small picture that is set into the text."""
    if file.is_signature:
        return True
    if not (file.inline and document.format == "image" and len(file.content) <= 200_000):
        return False
    width, height = document.width, document.height
    named = _LOGO_NAME.search(file.name) and height <= 600
    return bool(named) or (height <= 200 and width <= 800) or max(width, height) <= 320


class _Reader:
    """Spends one mail's budget of files and time."""

    def __init__(self) -> None:
        self.flags: set[str] = set()
        self._deadline = time.monotonic() + SECONDS
        self._files = self._costly = 0
        self._characters = _MOST_IN_ALL

    def read(self, file: parts.File, level: int = 0) -> Document:
        try:
            return self._read(file, level)
        except (KeyboardInterrupt, SystemExit):
            raise
        # A panic in the parser's Rust code is not an `Exception`.
        except BaseException as error:
            log.warning("An attachment could not be read", extra={"error": type(error).__name__})
            return Document(unread="damaged")

    def _read(self, file: parts.File, level: int) -> Document:
        if file.is_signature:
            return Document()
        if file.unread or not file.content:
            return Document(unread=file.unread or "damaged")
        self._files += 1
        if self._files > MOST_FILES or level > _MOST_LEVELS:
            return Document(unread="too_many")
        seconds = self._deadline - time.monotonic()
        if seconds <= 0 or self._costly >= _MOST_COSTLY:
            return Document(unread="too_slow")
        room = min(MOST_CHARACTERS, max(self._characters, 0))
        document = read_document(file.content, file.charset, seconds=seconds, characters=room)
        self._characters -= len(document.text)
        self._costly += document.unread == "too_slow"
        if document.format == "mail" or (file.content_type == "message/rfc822" and document.format == "text"):
            return self._mail(file.content, level, room)
        if document.format == "html":
            text, flags = visible_text(document.text, 1)
            self.flags |= flags - {"truncated"}
            document = document._replace(
                text=text, unread="too_long" if "truncated" in flags else document.unread
            )
        return document._replace(text=clean(document.text).strip())

    def _mail(self, raw: bytes, level: int, room: int) -> Document:
        raw = without_preamble(raw)
        headers, (body, files, _) = Headers(raw), contents_of(parts.parse(raw), raw)
        self._characters -= len(body.text)
        self.flags |= body.flags & {"hidden_text"}
        texts = [
            *(f"{one.name} <{one.address}>" for one in headers.people("from")),
            headers.subject,
            body.text,
        ]
        causes = ["encrypted"] if "encrypted" in body.flags else []
        for file in files:
            document = self.read(file, level + 1)
            texts += [file.name, document.text] if document.text else []
            causes += [document.unread] if document.unread and not _is_decoration(file, document) else []
        text = "\n".join(filter(None, texts))
        causes += ["too_long"] if len(text) > room or "truncated" in body.flags else []
        return Document("mail", text[:room], next(iter(causes), ""))
