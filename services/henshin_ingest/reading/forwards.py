"""Finds the customer's mail inside a colleague's forward."""

import re
from typing import NamedTuple

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading import parts
from henshin_ingest.reading.banners import without_banners, without_tag
from henshin_ingest.reading.colleagues import looks_like_colleague
from henshin_ingest.reading.headers import Headers, Person, safe_address, without_preamble
from henshin_ingest.reading.quotes import FIELD, FORWARD_LINE, header_block, is_forward, is_reply, new_text
from henshin_ingest.reading.senders import is_ours, takes_no_replies

_MOST_HOPS = 3
_MOST_LINES_ABOVE = 300
# Sharing one of these with the mailbox makes nobody a colleague.
_PUBLIC_DOMAIN = re.compile(
    r"(?:gmail|googlemail|outlook|hotmail|live|msn|yahoo|ymail|icloud|me|mac|aol|gmx|web|proton|protonmail"
    r"|fastmail|zoho|mail|qq|163|naver|yandex|nifty)\.(?:com?\.)?\w+|.*\.(?:ne|or)\.jp|au\.com|.*softbank\.jp"
)
_ADDRESS = re.compile(r"[^\s<>\[\]():;,\"'*]{1,64}@[\w-]+(?:\.[\w-]+)+")
_FRAME = re.compile(r"[-_=─━\s]*|[-_=]{2,}.{0,40}[-_=]{2,}")


class Forwarded(NamedTuple):
    words: str
    """The colleague's own, above the forward."""
    customer: Person
    """Without an address where the forward shows none that can be answered."""
    subject: str
    text: str


def may_be_colleague(address: str, mailbox: Mailbox) -> bool:
    """Whether the playbook lists the address, or it is at our domain. Nothing is authenticated here."""
    domain = mailbox.address.partition("@")[2]
    at_ours = address.endswith(f"@{domain}") and not _PUBLIC_DOMAIN.fullmatch(domain)
    return looks_like_colleague(address, mailbox) or (at_ours and not is_ours(address, mailbox))


def forwarded(subject: str, text: str, files: list[parts.File], mailbox: Mailbox) -> Forwarded | None:
    """The first mail from outside the team that a colleague's mail passes on, in its text or attached."""
    words: list[str] = []
    for _ in range(_MOST_HOPS):
        found = _inline(subject, text) or _attached(subject, text, files)
        if found is None:
            break
        words.append(found.words)
        address, subject, text, files = found.customer.address, found.subject, found.text, []
        if not (may_be_colleague(address, mailbox) or is_ours(address, mailbox)):
            subject = without_tag(subject, mailbox.banners)
            text = new_text(without_banners(text, mailbox.banners), subject, threaded=False)
            customer = Person(found.customer.name) if takes_no_replies(address) else found.customer
            return Forwarded("\n\n".join(filter(None, words)), customer, subject, text)
        # A colleague's own mail: the customer's may be quoted below it.
        subject = f"Fwd: {subject}"
    return None


def _inline(subject: str, text: str) -> Forwarded | None:
    lines = text.split("\n")
    # Apple Mail quotes all that it forwards.
    bare = [_unquoted(line).strip()[:400] for line in lines[: _MOST_LINES_ABOVE + 20]]
    announced = is_forward(subject)
    for at, line in enumerate(bare[:_MOST_LINES_ABOVE]):
        announced |= bool(FORWARD_LINE.fullmatch(line)) and not lines[at].startswith(">>")
        if not (announced and FIELD.match(line) and (end := header_block(bare, at))):
            continue
        fields = _fields(bare[at:end])
        above, below = lines[:at], lines[end:]
        while above and (_FRAME.fullmatch(last := bare[len(above) - 1]) or FORWARD_LINE.fullmatch(last)):
            above.pop()
        below = list(map(_unquoted, below)) if lines[at].startswith(">") else below
        writer = fields.get("from", "")
        address = _ADDRESS.findall(fields.get("reply_to", "")) or _ADDRESS.findall(writer) or [""]
        name = re.split(r"[<\[(]|\S+@", writer)[0].strip(" \"'*")[:200]
        customer = Person(name, safe_address(address[-1]))
        return Forwarded(
            "\n".join(above).strip(), customer, fields.get("subject", ""), "\n".join(below).strip()
        )
    return None


def _unquoted(line: str) -> str:
    return re.sub(r"^> ?", "", line)


def _fields(lines: list[str]) -> dict[str, str]:
    fields: dict[str, str] = {}
    name = ""
    for line in lines:
        if field := FIELD.match(line):
            name = "reply_to" if re.match(r"(?i)\*?(?:reply-to|返信先)", line) else field.lastgroup or ""
            fields.setdefault(name, line[field.end() :].strip())
        elif line:
            # Clients wrap a long line, even inside the address's brackets.
            fields[name] = f"{fields[name]} {line}"
    return fields


def _attached(subject: str, text: str, files: list[parts.File]) -> Forwarded | None:
    mails = [
        one for one in files if one.content_type == "message/rfc822" or one.name.lower().endswith(".eml")
    ]
    if not mails or is_reply(subject):
        return None
    raw = without_preamble(mails[0].content)
    headers = Headers(raw)
    try:
        body = parts.body(parts.parse(raw))
    except parts.Unread:
        return None
    author = next(iter(headers.people("from")), Person())
    address = next((one.address for one in headers.people("reply-to")), author.address)
    automatic = headers.keyword("auto-submitted") == "auto-replied" or address.startswith("mailer-daemon@")
    # Of several mails, a person must say whose is to be answered.
    unsure = automatic or len(mails) > 1
    return Forwarded(text, Person(author.name, "" if unsure else address), headers.subject, body.text)
