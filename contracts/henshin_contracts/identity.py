"""The ids that code derives. A model supplies none of them."""

import re

from henshin_contracts.message import digest

_OWN_MESSAGE_ID = re.compile(r"<?henshin\.([0-9a-f]{20})\.[0-9a-f]{16}@")


def case_id(*trigger: str | bytes) -> str:
    return digest(*trigger)[:20]


def address_key(address: str) -> str:
    """Stands for an address in bucket keys, which cannot hold `@` and must survive erasure."""
    return digest("address", address.strip().lower())[:32]


def member_id(parent: str, round: int, address: str) -> str:
    """The case of one recipient of a manifest. It owns that person's mail from before the verdict on."""
    return case_id("member", parent, str(round), address_key(address))


def idempotency_key(case: str, round: int, trace_id: str) -> str:
    """The key of one round's mail.

    A sender can compute a case id but not its trace id, so cannot forge a bounce of our reply.
    """
    return f"{case}.{digest(case, str(round), trace_id)[:16]}"


def message_id(key: str, sender: str) -> str:
    return f"<henshin.{key}@{sender.rpartition('@')[2]}>"


def case_of_message_id(message_id: str) -> str | None:
    """The case that a Message-ID of our own shape claims to belong to."""
    match = _OWN_MESSAGE_ID.match(message_id)
    return match[1] if match else None
