"""Whether each inbox can be read. Ingest writes it, and the notifier alerts on it."""

from pydantic import AwareDatetime

from henshin_contracts.message import Message
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import utc_now
from henshin_runtime.stores.mailbox_keys import key_for


class Outage(Message):
    since: AwareDatetime
    reason: str


class _Health(Message):
    outage: Outage | None = None


async def inbox_outage(bus: Bus, mailbox: str = MAIN_MAILBOX) -> Outage | None:
    """The inbox's current outage. None while the inbox can be read, and where there is no inbox."""
    health = await bus.bucket("cursors", _Health).get(key_for("inbox-health", mailbox))
    return health.outage if health else None


async def note_inbox(bus: Bus, trouble: str, mailbox: str = MAIN_MAILBOX) -> None:
    """Records whether the inbox could be read.

    An empty `trouble` ends the outage. A new reason keeps its beginning.
    """

    def rule(health: _Health | None) -> _Health | None:
        earlier = health.outage if health else None
        if not trouble:
            return _Health() if earlier else None
        return _Health(outage=Outage(since=earlier.since if earlier else utc_now(), reason=trouble))

    await bus.bucket("cursors", _Health).change(key_for("inbox-health", mailbox), rule)
