"""Decides recent mail again, with the current playbook and with an edit of it."""

import asyncio
from contextlib import aclosing

from henshin_contracts import Snapshot
from henshin_contracts.playbook_edits import TriedCase
from henshin_decision_agent.editing.decider import EditedPlaybookDecider
from henshin_decision_agent.evaluation.shadow import PastCase, RecordedTools, past_cases
from henshin_decision_agent.model import LOCAL, ModelSettings, failure_of
from henshin_decision_agent.model.token_budget import DailyTokenBudget
from henshin_runtime.app.service import Service
from henshin_runtime.i18n import Translator
from henshin_runtime.playbook.editing import edited
from henshin_runtime.playbook.parts import Parts
from henshin_runtime.views.view import View

_AT_ONCE = 8
_MAILS = 200
_MAILS_FOR_A_MODEL = 20


async def try_edit(
    service: Service, view: View, daily_budget: DailyTokenBudget, changes: Parts
) -> list[TriedCase]:
    """Decides recent mail before and after an edit, newest first.

    Neither side has learnt from verdicts, which would pin these very mails' answers.
    """
    published = await service.playbooks.published()
    current = await service.playbooks.get(published.current)
    wanted = await edited(service.playbooks, published, changes, Translator("en"))
    await view.caught_up()
    most = _MAILS if ModelSettings.read(service.environment).model == LOCAL else _MAILS_FOR_A_MODEL
    rows = view.db.execute(
        "SELECT case_id FROM exchanges WHERE text IS NOT NULL ORDER BY at DESC LIMIT ?", (most,)
    ).fetchall()
    cases = past_cases([case for row in rows if (case := await view.load(row["case_id"]))])

    async def decided(snapshot: Snapshot) -> list[tuple[str, str]]:
        """Each case's action, and why a model failed."""

        async def decide(case: PastCase) -> tuple[str, str]:
            tools = RecordedTools(case, decider.tools(case.question, snapshot, case.decided.at))
            choice, deliberation = await decider.decide(case.question, snapshot, tools)
            await daily_budget.note_besides_cases(deliberation.usage)
            return choice.action, failure_of(choice, deliberation) or ""

        results: list[tuple[str, str]] = []
        async with aclosing(EditedPlaybookDecider(service.environment, view, None, daily_budget)) as decider:
            for start in range(0, len(cases), _AT_ONCE):
                results += await asyncio.gather(*map(decide, cases[start : start + _AT_ONCE]))
        return results

    before = await decided(current)
    after = before if wanted.files == current.files else await decided(wanted)
    return [
        TriedCase(case=case.decided.case, before=old, after=new, wanted=case.people, failed=failed or again)
        for case, (old, failed), (new, again) in zip(cases, before, after, strict=True)
    ]
