"""Keeps a trained local decider at hand, so that no mail waits for training that can be done ahead."""

import asyncio
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from henshin_contracts import ESCALATE, NO_REPLY, Snapshot
from henshin_decision_agent.context.memory import Correction

if TYPE_CHECKING:
    from henshin_decision_agent.local.decider import LocalDecider

RETRAIN_SECONDS = 300


def _train(snapshot: Snapshot, corrections: Sequence[Correction]) -> "LocalDecider":
    # scikit-learn is large, and a service that only uses a model never needs it.
    from henshin_decision_agent.local.decider import LocalDecider

    # Oldest first, since a later example overrules an earlier one.
    menu = {*snapshot.playbook.menu, ESCALATE, NO_REPLY}
    return LocalDecider(
        snapshot, [(one.text, one.action) for one in reversed(corrections) if one.action in menu]
    )


class Training:
    def __init__(self) -> None:
        self._ready: dict[str, tuple[LocalDecider, Sequence[Correction]]] = {}
        self._turn = asyncio.Lock()
        self._corrections: Sequence[Correction] = ()
        self._rested_at = 0.0

    async def decider(self, snapshot: Snapshot) -> "LocalDecider":
        if snapshot.digest not in self._ready:
            async with self._turn:
                if snapshot.digest not in self._ready:
                    await self._learn(snapshot)
        return self._ready[snapshot.digest][0]

    async def keep_up(self, snapshot: Snapshot, corrections: Sequence[Correction]) -> None:
        """Trains for a new playbook at once, and for new corrections after a rest.

        While it learns corrections, the decider that it will replace goes on deciding.
        """
        self._corrections = corrections
        await self.decider(snapshot)
        if corrections != self._ready[snapshot.digest][1] and time.monotonic() >= self._rested_at:
            self._rested_at = time.monotonic() + RETRAIN_SECONDS
            async with self._turn:
                await self._learn(snapshot)

    async def _learn(self, snapshot: Snapshot) -> None:
        corrections = self._corrections
        self._ready = {snapshot.digest: (await asyncio.to_thread(_train, snapshot, corrections), corrections)}
