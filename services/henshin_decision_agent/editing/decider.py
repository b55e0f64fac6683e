"""Decides with what the console adds to a playbook: examples from cases, and unadopted actions."""

from henshin_contracts import Choice, Deliberation, Snapshot
from henshin_decision_agent.context.memory import Memory
from henshin_decision_agent.context.tools import Tools
from henshin_decision_agent.decide.decider import Decider
from henshin_decision_agent.decide.question import Question
from henshin_decision_agent.model.sender_limit import SenderLimit
from henshin_decision_agent.model.token_budget import DailyTokenBudget
from henshin_runtime.playbook.example_rows import CASE_EXAMPLES, EXAMPLES, Labelled, labelled_rows, with_rows
from henshin_runtime.settings import Environment
from henshin_runtime.views.view import View

UNADOPTED = "unadopted"
"""Policy approves no round that has a flag."""

_MAIL = "SELECT coalesce(nullif(text, ''), subject) FROM exchanges WHERE case_id = ? AND text IS NOT NULL"


class EditedPlaybookDecider(Decider):
    """Also learns from the cases that the playbook names as examples.

    The view needs the projection `Exchanges`. An erased case has no row there, and so teaches nothing.
    """

    def __init__(
        self,
        environment: Environment,
        view: View,
        memory: Memory | None,
        daily_budget: DailyTokenBudget,
        sender_limit: SenderLimit | None = None,
    ) -> None:
        super().__init__(environment, memory, daily_budget, sender_limit)
        self._case_view = view
        self._taught: dict[str, tuple[list[Labelled], Snapshot]] = {}

    async def decide(
        self, question: Question, snapshot: Snapshot, tools: Tools
    ) -> tuple[Choice, Deliberation]:
        known = self._taught.get(snapshot.digest)
        taught = known[1] if known else self._with_case_examples(snapshot)
        choice, deliberation = await super().decide(question, taught, tools)
        flags = (*deliberation.flags, *[UNADOPTED] * (choice.action in snapshot.unadopted))
        return choice, deliberation.model_copy(update={"flags": flags})

    async def get_ready(self, snapshot: Snapshot) -> None:
        await super().get_ready(self._with_case_examples(snapshot))

    def _with_case_examples(self, snapshot: Snapshot) -> Snapshot:
        """A copy that has the cases' words among its examples. It is never stored."""
        examples = [
            (row[0], action)
            for case, action in labelled_rows(CASE_EXAMPLES, snapshot.files.get(CASE_EXAMPLES, ""))
            if (row := self._case_view.db.execute(_MAIL, (case,)).fetchone()) and row[0].strip()
        ]
        known = self._taught.get(snapshot.digest)
        if known is None or known[0] != examples:
            taught = snapshot
            if examples:
                text = with_rows(EXAMPLES, snapshot.files.get(EXAMPLES, ""), examples, ())
                taught = Snapshot(files=snapshot.files | {EXAMPLES: text})
            self._taught = {snapshot.digest: (examples, taught)}
        return self._taught[snapshot.digest][1]
