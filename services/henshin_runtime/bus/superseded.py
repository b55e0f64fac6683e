"""Reads the unanswered mails that a case has taken over. Each is stored once, in its own case."""

from collections.abc import Iterable

from henshin_contracts import Mail, Received
from henshin_runtime.bus.journal import Journal
from henshin_runtime.subject_prefixes import without_prefixes


async def superseded_by(journal: Journal, received: Received) -> list[Received]:
    """Lists the mails that the case has taken over, oldest first.

    The chain ends early at a case that has been erased.
    """
    chain: dict[str, Received] = {}
    while received.supersedes and received.supersedes not in chain:
        if (earlier := await journal.read(Received, received.supersedes)) is None:
            break
        chain[earlier.case] = received = earlier
    return list(reversed(chain.values()))


def unanswered_texts(received: Received, earlier: Iterable[Received]) -> tuple[str, ...]:
    """Each earlier mail's text, under its subject where that is not the newest mail's."""
    subject = without_prefixes(received.trigger.subject) if isinstance(received.trigger, Mail) else ""
    mails = (one.trigger for one in earlier if isinstance(one.trigger, Mail))
    texts = (
        mail.text if without_prefixes(mail.subject) in ("", subject) else f"{mail.subject}\n{mail.text}"
        for mail in mails
    )
    return tuple(texts) or received.unanswered
