"""Tells a colleague's mail from one that only looks like it."""

import re
from collections.abc import Iterable

from henshin_contracts.playbook import Mailbox
from henshin_ingest.reading.headers import Headers

UNVERIFIED_COLLEAGUE = "unverified_colleague"
"""The flag of a mail whose From is a colleague's, but which our receiver did not authenticate."""

# For each method, the property that names the domain which it proves.
_PROVES = {"dmarc": r"header\.from", "dkim": r"header\.[di]", "spf": r"smtp\.mailfrom"}


def is_listed(address: str, listed: Iterable[str]) -> bool:
    """Whether the address, or its exact domain, is in the list."""
    return not {address, address.rpartition("@")[2]}.isdisjoint(listed)


def looks_like_colleague(address: str, mailbox: Mailbox) -> bool:
    """By the address alone. The mailbox's own addresses are not colleagues."""
    return is_listed(address, mailbox.colleagues) and address not in (mailbox.address, *mailbox.aliases)


def colleague_of(headers: Headers, mailbox: Mailbox) -> str | None:
    """The From address, if the playbook lists it and our receiver authenticated its domain."""
    authors = headers.people("from")
    if len(authors) != 1 or len(headers.all("from")) != 1:
        return None
    address = authors[0].address
    proven = address.rpartition("@")[2] in _authenticated_domains(headers, mailbox.authserv_id)
    return address if proven and looks_like_colleague(address, mailbox) else None


def _authenticated_domains(headers: Headers, authserv_id: str) -> set[str]:
    """Only the topmost header of our receiver counts: the sender may have written those below it."""
    for value in headers.all("authentication-results") if authserv_id else ():
        receiver, *checks = re.sub(r'\([^()]*\)|"[^"]*"', "", value).lower().split(";")
        if receiver.split()[:1] != [authserv_id.lower()]:
            continue
        if any(re.match(r"\s*dmarc\s*=\s*fail", check) for check in checks):
            break
        passes = (
            re.match(rf"\s*{method}\s*=\s*pass\b.*?\s{name}=(\S+)", check)
            for check in checks
            for method, name in _PROVES.items()
        )
        return {found[1].rpartition("@")[2] for found in passes if found}
    return set()
