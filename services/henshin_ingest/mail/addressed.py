"""Tells which of the team's mailboxes a mail belongs to."""

from collections.abc import Collection

from henshin_contracts import Playbook
from henshin_contracts.playbook import MAIN_MAILBOX, Mailbox
from henshin_ingest.reading.headers import Headers, people_in
from henshin_runtime.addresses import without_tag

DELIVERY_HEADERS = ("delivered-to", "x-original-to", "envelope-to")


def named_mailboxes(playbook: Playbook, headers: Headers) -> list[str]:
    """Lists our mailboxes that are named in To, then Cc, then the delivery headers."""
    if not playbook.mailboxes:
        return [MAIN_MAILBOX]
    ours = playbook.addresses
    delivered = [
        person for name in DELIVERY_HEADERS for value in headers.all(name) for person in people_in(value)
    ]
    addresses = (person.address for person in (*headers.people("to", "cc"), *delivered))
    found = (ours.get(one) or ours.get(without_tag(one)) for one in addresses)
    return list(dict.fromkeys(filter(None, found)))


def only_user(playbook: Playbook, inbox: Collection[str], with_own: Collection[str]) -> str:
    """The mailbox that alone uses an inbox, if one does. `inbox` has the mailboxes whose settings name it."""
    shares_main = MAIN_MAILBOX in inbox
    users = [one for one in playbook.all_mailboxes if one in inbox or (shares_main and one not in with_own)]
    return users[0] if len(users) == 1 else ""


def receiver(playbook: Playbook, mailbox: str) -> Mailbox:
    """What mail is read against. The main address keeps a mail to two mailboxes one case."""
    if not playbook.mailboxes:
        return playbook.mailbox
    authserv_id = playbook.at(mailbox).mailbox.authserv_id
    return playbook.mailbox.model_copy(update={"aliases": (*playbook.addresses,), "authserv_id": authserv_id})
