"""Tells from who wrote to whom which addresses are the team's."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from henshin_cli.learn.messages import Message
from henshin_ingest.reading.quotes import is_reply
from henshin_runtime.errors import Refused

_SEVERAL = 3
# Customers also write to colleagues by name, and Henshin must not answer as one of them.
_ROLE = re.compile(
    "accounts?|accounting|admin|billing|bookings?|care|contact|hello|help|info|inquiry|invoices?|office|orders?"
    "|reservations?|returns?|sales|service|shop|support"
)


class Team(NamedTuple):
    address: str
    aliases: tuple[str, ...]
    addresses: frozenset[str]
    """The mailbox's, and those that colleagues answer from."""
    further: dict[str, str]
    """The address of each further mailbox."""


def find_team(messages: Sequence[Message], address: str = "", own: Mapping[str, str] = {}) -> Team:
    """Finds the team's addresses.

    The mailbox is the address that most people write to, unless it is given. `own` has further ones.
    """
    heard_from: dict[str, set[str]] = defaultdict(set)
    opened_by: dict[str, set[str]] = defaultdict(set)
    wrote_to: dict[str, set[str]] = defaultdict(set)
    for message in messages:
        wrote_to[message.sender].add(message.to[0])
        for to in message.to:
            heard_from[to].add(message.reply_to)
            if not message.parents and not is_reply(message.subject):
                opened_by[to].add(message.reply_to)
    everybody = sorted({*heard_from, *wrote_to} - {""})
    likeliest = max(everybody, key=lambda one: 2 * len(opened_by[one]) + len(heard_from[one] | wrote_to[one]))
    if address and address not in everybody:
        raise Refused("unknown_address", f"No mail is from or to {address}. Most is of {likeliest}.")
    address = address or likeliest
    domain = "@" + address.partition("@")[2]
    aliases = [
        one
        for one in everybody
        if one.endswith(domain) and one != address and len(opened_by[one]) >= _SEVERAL
    ]
    further = {name: one for name, one in own.items() if one != address}
    # An address that customers are also answered from is a mailbox, and not just another way in.
    for one in sorted(set(aliases) - set(further.values())):
        name = re.sub(r"[^a-z0-9]+", "_", one.partition("@")[0]).strip("_")[:50]
        if len(wrote_to[one] & opened_by[one]) >= _SEVERAL and _ROLE.fullmatch(name):
            further.setdefault(name, one)
    aliases = [one for one in aliases if one not in further.values()]
    mailbox = {address, *aliases, *further.values()}
    customers = {customer for one in mailbox for customer in heard_from[one]} - mailbox
    colleagues = {
        one
        for one in everybody
        if len(wrote_to[one] & customers) >= (1 if one.endswith(domain) else _SEVERAL)
        or (one.endswith(domain) and len(wrote_to[one] - mailbox) >= _SEVERAL)
    }
    return Team(address, tuple(aliases), frozenset(mailbox | colleagues), further)


def team_name(replies: Sequence[Message], team: Team) -> str:
    """What the display names share, as in "Mika at Aozora" and "Tom at Aozora". Else the domain's name."""
    names = [reply.name for reply in replies[-200:] if reply.name and "@" not in reply.name]
    words = [name.replace("（", " ").replace("）", " ").split() for name in names]
    counts = Counter(word.strip("(),") for own in words for word in set(own))
    shared = [
        word
        for word in (one.strip("(),") for own in words[-1:] for one in own)
        if counts[word] >= 0.8 * len(words)
    ]
    while shared and shared[0].lower() in ("at", "from", "-", "|", "@", "/"):
        del shared[0]
    return " ".join(shared).strip(" -|/") or team.address.partition("@")[2].partition(".")[0].capitalize()
