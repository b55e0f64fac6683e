"""Tries a playbook learned from the older mail on the newest, which it has not seen."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from henshin_cli.learn.exchanges import Exchange
from henshin_cli.learn.lessons import Lessons, lessons_of
from henshin_cli.learn.playbook_files import playbook_files
from henshin_cli.learn.team import Team
from henshin_contracts import ESCALATE, NO_REPLY, Snapshot
from henshin_decision_agent.local.decider import LocalDecider
from henshin_runtime.embeddings import Embedder

_KEPT_APART = 0.2
_FEWEST_MAILS = 5
_MOST_MAILS = 1000


@dataclass
class Trial:
    since: datetime
    mails: int
    answerable: int
    """Those that the team gave one of the recurring answers."""
    right: Counter[str] = field(default_factory=Counter)
    wrong: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By what was proposed, and what the team did."""


def run_trial(
    exchanges: Sequence[Exchange], whole: Lessons, team: Team, embedder: Embedder | None
) -> Trial | None:
    """Counts right and wrong answers to the newest mail. None where the history is too short.

    `whole` says what the team really did.
    """
    count = min(int(len(whole.labels) * _KEPT_APART), _MOST_MAILS)
    if count < _FEWEST_MAILS or not whole.actions:
        return None
    newest = list(whole.labels)[-count:]
    since = newest[0].mail.at
    older = lessons_of(
        [one for one in exchanges if one.mail.at < since], embedder.encode if embedder else None
    )
    if not older.actions:
        return None
    # The two runs may name one answer differently.
    names: dict[str, Counter[str]] = defaultdict(Counter)
    for exchange, label in older.labels.items():
        names[label][whole.labels.get(exchange, ESCALATE)] += 1
    snapshot = Snapshot(files=playbook_files(older, team, ""))
    decider, playbook = LocalDecider(snapshot, embedder=embedder), snapshot.playbook
    trial = Trial(since, count, sum(whole.labels[one] not in (ESCALATE, NO_REPLY) for one in newest))
    for exchange in newest:
        mail, done = exchange.mail, whole.labels[exchange]
        chosen = decider.choose(mail.subject, mail.text).action
        if chosen in playbook.actions and playbook.language_for(mail.language) not in playbook.languages_of(
            chosen
        ):
            continue
        if chosen != ESCALATE:
            known = NO_REPLY if chosen == NO_REPLY else names[chosen].most_common(1)[0][0]
            proposed = chosen if known == ESCALATE else known
            if known == done != ESCALATE:
                trial.right[proposed] += 1
            else:
                trial.wrong[proposed, done] += 1
    return trial
