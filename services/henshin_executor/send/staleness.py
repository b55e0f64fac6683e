"""P8 at the last look: a reply that newer mail has overtaken needs a person's confirmation."""

from henshin_contracts import Resolved, Reviewed
from henshin_runtime.bus.connection import Bus
from henshin_runtime.signing.verdicts import Verifier
from henshin_runtime.stores.thread_heads import ThreadHeads


async def is_stale(bus: Bus, verifier: Verifier, case_id: str, round: int) -> bool:
    """Whether newer mail has overtaken the reply, and nobody has confirmed it.

    Only a signed verdict or resolution of this round confirms, and only the mail that it names.
    """
    if not (news := await ThreadHeads(bus).newer_mail(case_id)):
        return False
    case = await bus.journal.load(case_id)
    answers: list[Reviewed | Resolved] = [*case.all(Reviewed), *case.all(Resolved)] if case else []
    return not any(one.round == round and one.seen == news and verifier.trusts(one) for one in answers)
