"""Prepares a decision, and after a restore first asks whether its mail was answered since the backup."""

from henshin_contracts import Decided, Prepared
from henshin_executor.prepare.rounds import RoundPreparer
from henshin_executor.send.doubts import next_look
from henshin_executor.send.lost_replies import MAYBE_ANSWERED, LostReplies
from henshin_runtime.bus.journal import Journal
from henshin_runtime.i18n import stored_reason


async def prepare_unless_answered(
    decided: Decided, journal: Journal, preparer: RoundPreparer, lost: LostReplies
) -> None:
    """Prepares a decision, unless its mail was answered before a restore.

    A restored bus delivers every decision again, so this also meets what waited in the backup.
    """
    restored_at = await lost.restored_at()
    case = await journal.load(decided.case) if restored_at else None
    doubt = await lost.withdraw_if_answered(case, restored_at) if case and restored_at else ""
    if not (case and restored_at and doubt):
        return await preparer.decision(decided)
    if not any(prepared.round == decided.round for prepared in case.all(Prepared)):
        await preparer.decision(_flagged(decided))
    if lost.has_mailbox:
        raise next_look(max(decided.at, restored_at))
    return None


def _flagged(decided: Decided) -> Decided:
    """Flags a decision whose mail may have been answered. Policy approves nothing flagged."""
    choice, deliberation = decided.choice, decided.deliberation
    reason = stored_reason(
        "It may have been answered before the restore, and the sent mailbox cannot be read. {reason}",
        reason=choice.reason,
    )
    return decided.model_copy(
        update={
            "choice": choice.model_copy(update={"reason": reason}),
            "deliberation": deliberation.model_copy(update={"flags": (*deliberation.flags, MAYBE_ANSWERED)}),
        }
    )
