"""Tells which mailbox a round belongs to, once a person may have moved its conversation."""

from itertools import count

from henshin_contracts import Moved, Received
from henshin_runtime.bus.journal import Journal


async def after_moves(journal: Journal, received: Received, round: int | None = None) -> Received:
    """Returns the event with the mailbox that applies to the round.

    A case can be moved only once its first round is prepared.
    """
    # The first release's ingest knows no mailboxes, and its follow-ups name no thread.
    follow_up = None if received.thread else received.follow_up
    if follow_up and (parent := await journal.read(Received, follow_up.parent)):
        received = received.model_copy(update={"mailbox": (await after_moves(journal, parent)).mailbox})
    for turn in count(1):
        if round == 1 or (moved := await journal.read(Moved, received.case, turn)) is None:
            break
        received = received.model_copy(update={"mailbox": moved.mailbox})
    return received
