"""One decision by a model: look up, choose, and draft where the choice calls for it."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from henshin_contracts import (
    ESCALATE,
    WRITE_REPLY,
    Choice,
    Deliberation,
    Draft,
    Mail,
    Playbook,
    ToolCall,
)
from henshin_decision_agent.context.tools import UNAVAILABLE, Record, Tools
from henshin_decision_agent.decide import guards
from henshin_decision_agent.decide.attachments import FROM_ATTACHMENT, completed
from henshin_decision_agent.decide.question import Question
from henshin_decision_agent.model import agents, prompts
from henshin_decision_agent.model.draft_scores import scored
from henshin_decision_agent.model.providers import Connection
from henshin_decision_agent.model.session import ModelSession
from henshin_decision_agent.model.token_budget import DailyTokenBudget
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.telemetry.logs import log

_LONGEST_REASON = 600


class ModelDecider:
    """Decides with a model. It is built once for a playbook version."""

    def __init__(
        self,
        playbook: Playbook,
        connection: Connection,
        daily_budget: DailyTokenBudget | None,
        *,
        judged: bool,
    ) -> None:
        self._playbook = playbook
        self._connection = connection
        self._daily_budget = daily_budget
        self._chooser = agents.chooser(playbook)
        self._drafter = agents.drafter(playbook)
        self._judge = agents.judge() if judged else None
        self._event_choosers = {
            name: agents.event_chooser(
                playbook, {one: playbook.actions[one] for one in trigger.actions if one != WRITE_REPLY}
            )
            for name, trigger in playbook.triggers.items()
            if len(trigger.actions) > 1
        }

    async def decide(self, question: Question, tools: Tools) -> tuple[Choice, Deliberation]:
        """Asks the model for a choice.

        Whatever goes wrong with the model, the answer is an escalation that says so.
        """
        session = ModelSession(self._connection, self._playbook.budgets, self._daily_budget)
        record = agents.AttachedRecord(tools, question.attached_text)
        case = prompts.case_text(question, self._playbook)
        flags: list[str] = []
        try:
            choice = await self._choose(question, case, session, record)
            flags += _flags(choice, record.calls, self._playbook)
            whole = completed(choice.arguments, self._playbook.menu.get(choice.action), record.attached)
            shown = question.pictures or (question.attached and self._playbook.attachments.text_to_model)
            flags += [FROM_ATTACHMENT] if shown or whole != choice.arguments else []
            choice = choice.model_copy(update={"arguments": whole})
        except Refused as failure:
            log.warning("The model did not decide", extra={"code": failure.code})
            choice = Choice(action=ESCALATE, reason=failure.reason)
            flags.append("model_failed")
        return choice, Deliberation(
            decider=self._connection.name,
            saw=case,
            tool_calls=tuple(record.calls),
            usage=session.usage,
            flags=tuple(flags),
        )

    async def _choose(self, question: Question, case: str, session: ModelSession, record: Record) -> Choice:
        trigger = question.trigger
        if isinstance(trigger, Mail):
            await self._fetch_ahead(question, record)
        agent = self._chooser if isinstance(trigger, Mail) else self._event_choosers[trigger.name]
        decision = await session.run(
            agent, prompts.with_results(case, record.calls), record, question.pictures
        )
        draft = None
        if decision.action == WRITE_REPLY and isinstance(trigger, Mail):
            draft = await self._draft(
                question, self._playbook.language_for(trigger.language), case, session, record
            )
        reason = decision.reason.strip()[:_LONGEST_REASON] or stored_reason("The model gave no reason.")
        return Choice(action=decision.action, arguments=decision.given, reason=reason, draft=draft)

    async def _fetch_ahead(self, question: Question, record: Record) -> None:
        """Makes the usual lookups before the model is asked.

        With these in the prompt, a template reply takes one request.
        """
        names = list(self._playbook.sources)
        await asyncio.gather(*(record.call("lookup", source=name) for name in names))
        # The order in which sources answer must not change the prompt.
        record.calls.sort(key=lambda call: names.index(str(call.arguments["source"])))
        if WRITE_REPLY in self._playbook.menu:
            await record.call("search_knowledge")
        if question.revision is None:
            await record.call("history")
            await record.call("corrections")

    async def _draft(
        self, question: Question, language: str, case: str, session: ModelSession, record: Record
    ) -> Draft:
        def context() -> str:
            return prompts.with_results(case, (call for call in record.calls if call.tool != "corrections"))

        writing = await session.run(self._drafter, context(), record, question.pictures)
        note = question.revision.note if question.revision else ""
        draft = scored(writing.body.strip(), writing.citations, language, (note, *_vouched(record.calls)))
        if self._judge:
            # A draft without this score is still worth a person's look.
            with suppress(Refused):
                prompt = f"{context()}\n\n{prompts.section('Draft', draft.body)}"
                grade = (await session.run(self._judge, prompt, None)).grade
                draft = draft.model_copy(update={"scores": draft.scores | {"judge": (grade - 1) / 4}})
        return draft


def _cells(calls: list[ToolCall]) -> Iterator[tuple[str, str, str]]:
    for call in calls:
        for row in call.result if isinstance(call.result, list) else ():
            for column, cell in row.items() if isinstance(row, dict) else ():
                yield call.tool, column, str(cell or "")


def _vouched(calls: list[ToolCall]) -> Iterator[str]:
    """What the team stands behind. A price or link that only the customer named is not among it."""
    for tool, column, cell in _cells(calls):
        if tool == "lookup" or (tool, column) in (("search_knowledge", "text"), ("history", "we_sent")):
            yield cell


def _flags(choice: Choice, calls: list[ToolCall], playbook: Playbook) -> Iterator[str]:
    remembered = (cell for tool, column, cell in _cells(calls) if tool == "history" and column != "we_sent")
    if guards.addresses_model("\n".join(remembered)):
        yield guards.ADDRESSES_MODEL
    if any(call.result == UNAVAILABLE for call in calls):
        yield "lookup_failed"
    if guards.carries_free_text(choice, playbook):
        yield guards.FREE_TEXT
    if choice.draft and choice.draft.ungrounded:
        yield "ungrounded"
    if choice.draft and choice.draft.scores.get("language") == 0:
        yield "wrong_language"
