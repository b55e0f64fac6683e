"""Finds who wrote a mail, and where an answer would go."""

import re
from typing import NamedTuple

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading.headers import Headers, Person
from henshin_runtime.addresses import without_tag

_MOST_OTHERS = 50
_NO_REPLY = re.compile(
    r"(?:^|[._+-])(?:no[._-]?reply|do[._-]?not[._-]?reply|auto[._-]?reply)(?![a-z])[^@]*@"
    r"|(?:noreply|donotreply)@|@(?:no-?reply|do-?not-?reply)\.[^.]+\."
)


class Senders(NamedTuple):
    author: Person
    reply_to: str
    """Never one of our own addresses, nor one that says it takes no replies."""
    others: tuple[str, ...]
    through_our_group: bool


def takes_no_replies(address: str) -> bool:
    return bool(_NO_REPLY.search(address))


def is_ours(address: str, mailbox: Mailbox) -> bool:
    own = (mailbox.address, *mailbox.aliases)
    return address in own or without_tag(address) in own


def senders_of(headers: Headers, mailbox: Mailbox) -> Senders:
    group = _through_our_group(headers, mailbox)
    author = next(iter(headers.people("from") or headers.people("sender")), Person())
    if is_ours(author.address, mailbox):
        # A group puts its own address in From to pass DMARC.
        original = headers.people("x-original-from", "x-original-sender") if group else []
        author = next(iter(original), author)
    asked = [person.address for person in headers.people("reply-to")]
    usable = (one for one in (*asked, author.address) if not (is_ours(one, mailbox) or takes_no_replies(one)))
    reply_to = next(usable, "")
    named = dict.fromkeys(person.address for person in headers.people("to", "cc"))
    others = [one for one in named if one not in (reply_to, author.address) and not is_ours(one, mailbox)]
    return Senders(author, reply_to, tuple(others[:_MOST_OTHERS]), group)


def _through_our_group(headers: Headers, mailbox: Mailbox) -> bool:
    names = " ".join(headers[name] for name in ("list-id", "list-post", "mailing-list", "x-beenthere"))
    tokens = set(re.split(r"[\s<>;:,?]+", names.lower()))
    return any({own, own.replace("@", ".")} & tokens for own in (mailbox.address, *mailbox.aliases))
