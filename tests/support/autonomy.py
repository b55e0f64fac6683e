"""Lets policy approve the sample playbook's opening hours."""

from itertools import count

from henshin_contracts import Prepared, Reviewed
from tests.support.harness import eventually, mail
from tests.support.standins.slack_fixture import idle

SENDERS = (f"person{number}@example.org" for number in count())


def allow(henshin, when):
    henshin.edit_playbook("[actions.send_opening_hours]", f'[actions.send_opening_hours]\nask = "{when}"')
    # Two unchanged approvals reach this threshold, and one does not.
    henshin.edit_playbook(new="[autonomy]\nthreshold = 0.3\nsample = 1e-9")


async def arrives(henshin, text="What are your opening hours?", sender=None):
    """The case, once policy has had its say."""
    case = await henshin.submit(mail(text, subject="", sender=sender or next(SENDERS)))
    await eventually(lambda: henshin.bus.journal.read(Prepared, case, 1))
    await idle(henshin)
    return next(one for one in await henshin.cases() if one.id == case)


async def earn(henshin):
    for _ in range(2):
        case = await arrives(henshin)
        assert case.state == "awaiting_approval"
        await henshin.give(case)
    case = await arrives(henshin)
    assert (await henshin.bus.journal.read(Reviewed, case.id, 1)).by == "policy:earned"
    return case
