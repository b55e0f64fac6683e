"""Keeps a trained local decider at hand, so that no mail waits for training that can be done ahead."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple

from henshin_contracts import ESCALATE, NO_REPLY, WRITE_REPLY, Snapshot
from henshin_contracts.lessons import DeciderStatus
from henshin_decision_agent.context.memory import Remembered
from henshin_runtime.clock import utc_now
from henshin_runtime.embeddings import Embedder
from henshin_runtime.i18n import stored_reason
from henshin_runtime.telemetry.logs import log
from henshin_runtime.views.lessons import kept_share

if TYPE_CHECKING:
    from henshin_decision_agent.local.decider import LocalDecider

# Training takes at most a thirtieth of the time, within these bounds in seconds.
_REST, _SHORTEST_REST, _LONGEST_REST = 30, 10, 300
_HARDLY_ANY = 0.05
_SAME_REPLY = 0.7
_SHORTEST_TEMPLATE = 40

ANSWERS_NOTHING = stored_reason(
    "The local decider answers next to nothing. Give its actions more examples, and look for wrong ones."
)
HELD_BACK = stored_reason(
    "The latest verdicts would make the local decider worse, so it has not learnt them. "
    "Look for wrong corrections, and undo them."
)


class Trained(NamedTuple):
    decider: "LocalDecider"
    learnt: Sequence[Remembered]
    offered: Sequence[Remembered]
    """Differs from `learnt` where the newest lessons were held back."""


def _template_texts(snapshot: Snapshot) -> list[tuple[str, str]]:
    """The fixed words of each action's current templates."""
    texts = (
        (name, re.sub(r"(?s)\{[{%#].*?[}%#]\}", "", text))
        for name, action in snapshot.playbook.menu.items()
        for path, text in snapshot.files.items()
        if name != WRITE_REPLY and path.startswith(f"templates/{name}/v{action.version}.")
    )
    return [(name, text) for name, text in texts if len(text) >= _SHORTEST_TEMPLATE]


def _train(snapshot: Snapshot, lessons: Sequence[Remembered], embedder: Embedder | None) -> "LocalDecider":
    # SciPy is large, and a service that only uses a model never needs it.
    from henshin_decision_agent.local.decider import LocalDecider, Taught

    menu, templates = {*snapshot.playbook.menu, ESCALATE, NO_REPLY}, _template_texts(snapshot)
    taught = []
    for one in reversed(lessons):
        shares = ((kept_share(text, one.reply), name) for name, text in templates if one.reply)
        share, action = max(shares, default=(0, ""))
        if share >= _SAME_REPLY:
            # A person wrote out what an action says.
            taught.append(Taught(one.text, action, one.case))
        elif one.action in menu:
            taught.append(Taught(one.text, one.action, one.case, one.basis))
    return LocalDecider(snapshot, taught, embedder=embedder)


def retrained(
    snapshot: Snapshot, lessons: Sequence[Remembered], last: Trained | None, embedder: Embedder | None
) -> Trained:
    """Trains with the lessons, unless the result is worse than the last decider or the playbook alone."""
    from henshin_decision_agent.local.takeover import is_worse

    new = _train(snapshot, lessons, embedder)
    if not lessons:
        return Trained(new, lessons, lessons)
    last = last or Trained(_train(snapshot, (), embedder), (), ())
    if not is_worse(new, last.decider):
        return Trained(new, lessons, lessons)
    # What was erased or undone must go all the same.
    current = set(lessons)
    kept = [one for one in last.learnt if one in current]
    decider = last.decider if len(kept) == len(last.learnt) else _train(snapshot, kept, embedder)
    return Trained(decider, kept, lessons)


def status_of(trained: Trained) -> DeciderStatus:
    decider = trained.decider
    warnings = {ANSWERS_NOTHING: decider.answers < _HARDLY_ANY, HELD_BACK: trained.learnt != trained.offered}
    return DeciderStatus(
        examples=sum(bool(one.line) for one in decider.examples),
        lessons=len(trained.learnt),
        answers=decider.answers,
        warnings=tuple(warning for warning, holds in warnings.items() if holds),
    )


class Trainer:
    def __init__(self, lessons: Callable[[], Sequence[Remembered]], embedder: Embedder | None) -> None:
        """`lessons` gives the current ones, newest first."""
        self._lessons, self._embedder = lessons, embedder
        self._ready: dict[str, Trained] = {}
        self._turn = asyncio.Lock()
        self._rested_at = utc_now()
        self.status = DeciderStatus()

    async def decider(self, snapshot: Snapshot) -> "LocalDecider":
        if snapshot.digest not in self._ready:
            async with self._turn:
                if snapshot.digest not in self._ready:
                    await self._learn(snapshot)
        return self._ready[snapshot.digest].decider

    async def keep_up(self, snapshot: Snapshot) -> None:
        """Trains for a new playbook at once, and for new lessons after a rest.

        While it learns lessons, the decider that it will replace goes on deciding.
        """
        await self.decider(snapshot)
        if utc_now() >= self._rested_at and self._lessons() != self._ready[snapshot.digest].offered:
            async with self._turn:
                started = time.perf_counter()
                await self._learn(snapshot)
                rest = min(max(_REST * (time.perf_counter() - started), _SHORTEST_REST), _LONGEST_REST)
                self._rested_at = utc_now() + timedelta(seconds=rest)

    async def _learn(self, snapshot: Snapshot) -> None:
        last = self._ready.get(snapshot.digest)
        trained = await asyncio.to_thread(retrained, snapshot, self._lessons(), last, self._embedder)
        self._ready, before, self.status = {snapshot.digest: trained}, self.status, status_of(trained)
        for warning in set(self.status.warnings) - set(before.warnings):
            log.warning(warning)
