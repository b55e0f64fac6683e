"""Tells a colleague's mail from one that only looks like it."""

from collections.abc import Iterable

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading.authentication import authenticated_domains
from henshin_ingest.reading.headers import Headers

UNVERIFIED_COLLEAGUE = "unverified_colleague"
"""The flag of a mail whose From is a colleague's, but which our receiver did not authenticate."""


def is_listed(address: str, listed: Iterable[str]) -> bool:
    """Whether the address, or its exact domain, is in the list."""
    return not {address, address.rpartition("@")[2]}.isdisjoint(listed)


def looks_like_colleague(address: str, mailbox: Mailbox) -> bool:
    """Whether the address is a colleague's, unauthenticated. The mailbox's own addresses are not."""
    return is_listed(address, mailbox.colleagues) and address not in (mailbox.address, *mailbox.aliases)


def colleague_of(headers: Headers, mailbox: Mailbox) -> str | None:
    """The From address, if the playbook lists it and our receiver authenticated its domain."""
    authors = headers.people("from")
    if len(authors) != 1 or len(headers.all("from")) != 1:
        return None
    address = authors[0].address
    proven = address.rpartition("@")[2] in authenticated_domains(headers, mailbox.authserv_id)
    return address if proven and looks_like_colleague(address, mailbox) else None
