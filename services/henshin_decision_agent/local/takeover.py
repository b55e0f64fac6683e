"""Checks a retrained decider against the one in use, before it takes over."""

import random
from typing import NamedTuple

from henshin_contracts import ESCALATE
from henshin_decision_agent.local.classifier import Example
from henshin_decision_agent.local.decider import LocalDecider

_MOST_PROBES = 300
_FEW = 3
_LEAST_KEPT = 0.4
# A wrong proposal is taken to cost as much as this many right ones save.
_COST_OF_A_MISTAKE = 9


class Tally(NamedTuple):
    right: int
    wrong: int

    @property
    def worth(self) -> int:
        return self.right - _COST_OF_A_MISTAKE * self.wrong


def _tally(decider: LocalDecider, probes: list[Example]) -> Tally:
    chosen = [(decider.rehearse(one), one.action) for one in probes]
    right = sum(choice == wanted != ESCALATE for choice, wanted in chosen)
    return Tally(right, sum(choice != ESCALATE for choice, _ in chosen) - right)


def is_worse(new: LocalDecider, last: LocalDecider) -> bool:
    """Whether the new decider does worse than the last.

    Both decide the same examples, each left out in its turn.

    The new one may give up some answers where that spares the team's own mail enough mistakes.
    """
    written = [one for one in last.examples if one.line]
    written = random.Random(0).sample(written, min(len(written), _MOST_PROBES))
    mails = [one for one in new.examples if not one.line][-_MOST_PROBES:]
    was, now = _tally(last, written), _tally(new, written)
    was_on_mail, now_on_mail = _tally(last, mails), _tally(new, mails)
    if now.right < _LEAST_KEPT * was.right or now.wrong - was.wrong > _FEW + len(written) // 50:
        return True
    if now_on_mail.worth - was_on_mail.worth > _FEW * _COST_OF_A_MISTAKE:
        return False
    lost = was.right + was_on_mail.right - now.right - now_on_mail.right
    added = now.wrong + now_on_mail.wrong - was.wrong - was_on_mail.wrong
    return lost > max(_FEW, (was.right + was_on_mail.right) / 4) or added > max(_FEW, -lost / 4)
