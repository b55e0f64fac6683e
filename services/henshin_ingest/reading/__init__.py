"""Reduces raw mail to safe data. Every field is bounded, so the event always fits the bus."""

import logging
from typing import NamedTuple

from fast_mail_parser import PyLazyMimePart

from henshin_contracts import Mail
from henshin_contracts.identity import case_id
from henshin_contracts.message import digest
from henshin_contracts.playbook import Mailbox
from henshin_contracts.triggers import ATTACHMENTS_UNREAD, Attachment, Forward, MailKind
from henshin_ingest.reading import parts, reports
from henshin_ingest.reading.authentication import failed_authentication
from henshin_ingest.reading.banners import without_banners, without_tag
from henshin_ingest.reading.colleagues import colleague_of
from henshin_ingest.reading.decoding import clean
from henshin_ingest.reading.forwards import forwarded, may_be_colleague
from henshin_ingest.reading.headers import Headers, without_preamble
from henshin_ingest.reading.kinds import kind_of
from henshin_ingest.reading.language import language_of
from henshin_ingest.reading.notices import notice_of
from henshin_ingest.reading.quotes import is_forward, new_text
from henshin_ingest.reading.senders import senders_of
from henshin_ingest.reading.wrapped import contents_of

log = logging.getLogger(__name__)

MOST_TEXT = 50_000
_MOST_REFERENCES = 20
_MOST_FORWARDED = 3
_MOST_WORDS = 4000
_MOST_REPORT_BYTES = 100_000


class Reading(NamedTuple):
    mail: Mail
    case: str
    contents: tuple[bytes, ...] = ()
    """The attachments' bytes."""
    report: reports.Report | None = None
    files: tuple[parts.File, ...] = ()
    attached_text: str = ""


def read_mail(raw: bytes, mailbox: Mailbox) -> Reading:
    """Reads a raw mail, and never raises: what cannot be read is flagged, and goes to a person.

    Blocks while it opens a wrapper such as winmail.dat. `with_attachments_read` is the second step.
    """
    try:
        return _read(without_preamble(raw), digest(raw), mailbox)
    except (KeyboardInterrupt, SystemExit):
        raise
    # A panic in the parser's Rust code is not an `Exception`.
    except BaseException as error:
        log.warning("A mail could not be read", extra={"error": type(error).__name__})
        return Reading(Mail(flags=("unreadable",), original=digest(raw)), case_id(mailbox.address, raw))


def _read(raw: bytes, original: str, mailbox: Mailbox) -> Reading:
    headers = Headers(raw)
    if not headers.has("from", "sender", "reply-to", "to", "subject"):
        flag = "too_large" if len(raw) > parts.MOST_BYTES else "unreadable"
        return Reading(Mail(flags=(flag,), original=original), case_id(mailbox.address, raw))
    senders = senders_of(headers, mailbox)
    subject = without_tag(headers.subject, mailbox.banners)
    in_reply_to = next(iter(headers.message_ids("in-reply-to")), "")
    references = headers.message_ids("references")
    try:
        if not headers.whole:
            raise parts.Unread("unreadable")
        root = parts.parse(raw)
        body, files, leaves = contents_of(root, raw)
    except parts.Unread as unread:
        leaves, files = [], []
        body = own = parts.Body(flags=frozenset({unread.flag}))
        whole = _text(raw[headers.size :])
        substance = [_lines(raw[headers.size :])]
    else:
        whole = without_banners(body.text, mailbox.banners)
        text = new_text(whole, subject, threaded=bool(in_reply_to or references))
        own = parts.joined([body._replace(text=text), *_forwarded(leaves, subject)])
        names = [file.name.encode() for file in parts.files(root, raw, mended=False)]
        substance = [*names, *map(_substance, parts.leaves(root))]

    types = {leaf.content_type for leaf in leaves}
    kind = kind_of(headers, senders, types, whole, own.text, mailbox)
    notice = None
    if kind in ("human", "auto_reply"):
        dispositions = {parts.header(leaf, "content-disposition").lower() for leaf in leaves}
        notice = notice_of(subject, own.text, types, dispositions)
    if notice:
        kind, files = "auto_reply", []
    report = _report(kind, headers, whole, leaves, raw)
    if report and not report.failures:
        kind, report = "auto_reply", None
    human = kind == "human"
    reply_to, forward = senders.reply_to, None
    by_colleague = human and reply_to == senders.author.address and may_be_colleague(reply_to, mailbox)
    if passed_on := forwarded(subject, whole, files, mailbox) if by_colleague else None:
        reply_to, own = passed_on.customer.address, own._replace(text=passed_on.text)
        forward = Forward(
            name=passed_on.customer.name,
            subject=passed_on.subject[:1000],
            words=passed_on.words[:_MOST_WORDS],
            authenticated=bool(colleague_of(headers, mailbox)),
        )
    text = own.text[:MOST_TEXT]
    found = {
        "garbled": any("\ufffd" in one for one in (text, headers.subject, *(file.name for file in files)))
        or any(parts.content(leaf) is None for leaf in leaves),
        "truncated": len(own.text) > MOST_TEXT,
        "no_reply_address": human and not reply_to,
        "reply_to_differs": human and senders.reply_to not in ("", senders.author.address),
        "forwarded": forward is not None,
        ATTACHMENTS_UNREAD: human and not all(file.is_signature for file in files),
        "authentication_failed": failed_authentication(headers, mailbox.authserv_id),
    }
    mail = Mail(
        kind=kind,
        from_address=senders.author.address,
        from_name=senders.author.name,
        reply_to=reply_to,
        others=tuple(one for one in senders.others if one != reply_to),
        subject=subject,
        text=text,
        language=language_of(text, forward.subject if forward else subject) or mailbox.languages[0],
        message_id=headers.message_id,
        in_reply_to=in_reply_to,
        references=(*references[:1], *references[1:][1 - _MOST_REFERENCES :]),
        attachments=tuple(
            Attachment(name=name, content_type=content_type, size=len(content), file=digest(content))
            for name, content_type, content, *_ in files
        ),
        failed_recipients=report.recipients if report else (),
        permanent=report.permanent if report else None,
        flags=tuple(sorted(own.flags | {flag for flag, applies in found.items() if applies})),
        original=original,
        notice=notice,
        forward=forward,
    )
    # Only what every route leaves alone. Without a Message-ID, the date tells two like mails apart.
    identity = (mail.message_id or headers["date"], mail.from_address, senders.reply_to, headers.subject)
    case = case_id(mailbox.address, *identity, *substance)
    return Reading(mail, case, tuple(file.content for file in files), report, tuple(files))


def _forwarded(leaves: list[PyLazyMimePart], subject: str) -> list[parts.Body]:
    """The text of a mail that was forwarded as an attachment."""
    attached = [leaf for leaf in leaves if leaf.is_message] if is_forward(subject) else []
    return [parts.body(inner) for leaf in attached[:_MOST_FORWARDED] for inner in leaf.children]


def _report(
    kind: MailKind, headers: Headers, text: str, leaves: list[PyLazyMimePart], raw: bytes
) -> reports.Report | None:
    def of(*endings: str) -> str:
        chosen = [leaf for leaf in leaves if leaf.content_type.endswith(endings)][:3]
        return "\n\n".join(_text(parts.content(leaf) or b"") for leaf in chosen)

    if kind not in ("bounce", "complaint"):
        return None
    returned = of("/rfc822", "-headers", "/global", "/plain")
    if kind == "complaint":
        return reports.complaint(headers, of("/feedback-report"), f"{returned}\n{text}")
    return reports.bounce(headers, text, of("delivery-status"), returned, raw)


def _text(data: bytes) -> str:
    return clean(data[:_MOST_REPORT_BYTES].decode(errors="replace"))


def _lines(data: bytes) -> bytes:
    """Evens out line ends. SMTP and mbox files change them, and add one at the end."""
    return data.replace(b"\r", b"").rstrip()


def _substance(leaf: PyLazyMimePart) -> bytes:
    content = parts.content(leaf)
    if content is None:
        return str(leaf.encoded_size).encode()
    exact = parts.header(leaf, "content-transfer-encoding").lower() == "base64"
    return content if exact and not leaf.content_type.startswith("text/") else _lines(content)
