"""Keeps a decider from proposing the very text that a conversation has just been sent."""

from datetime import timedelta

from henshin_contracts import Command, Escalation, Received
from henshin_runtime.bus.journal import Journal
from henshin_runtime.i18n import stored_reason
from henshin_runtime.signing.links import ACTION_PATH

JUST = timedelta(days=7)
REPEATED = Escalation(
    code="repeated",
    reason=stored_reason("This conversation has just been sent this very text, so it needs another answer."),
)


def _own_words(command: Command) -> list[str]:
    """The reply's words without what differs from case to case: signed links and the quotation."""
    words = command.own_text.split()
    return [word for word in words if ACTION_PATH not in word and word != command.unsubscribe_url]


async def unless_repeated(journal: Journal, received: Received, command: Command) -> Command | Escalation:
    # A reply that was already leaving when this mail superseded it has been sent all the same.
    for name in filter(None, (received.last_reply, received.supersedes)):
        earlier = await journal.load(name)
        sent = earlier.command if earlier and earlier.state == "sent" else None
        recent = earlier and received.at - earlier.events[-1].at < JUST
        if sent and recent and _own_words(sent) == _own_words(command):
            return REPEATED
    return command
