"""Decision-agent: chooses an action for each `received`, and again when a person asks for a revision."""

from datetime import UTC, datetime
from email.utils import parseaddr

from henshin_contracts import (
    ESCALATE,
    Choice,
    Decided,
    Deliberation,
    Mail,
    Member,
    Prepared,
    Received,
    Reviewed,
)
from henshin_contracts.requests import Trial, TryMail
from henshin_decision_agent.assistant.router import projections, wire_assistant
from henshin_decision_agent.context.memory import Exchanges, Memory
from henshin_decision_agent.decide.decider import Decider
from henshin_decision_agent.decide.question import Question, Revision
from henshin_decision_agent.decide.stamping import bounded
from henshin_decision_agent.model.draft_scores import language_of
from henshin_decision_agent.model.token_budget import DailyTokenBudget
from henshin_runtime.app.service import Service
from henshin_runtime.telemetry.tracing import event_envelope
from henshin_runtime.views.view import View


def wire(service: Service) -> None:
    journal = service.journal
    view = View(service, [Exchanges(), *projections(service.environment)])
    memory, daily_budget = Memory(view), DailyTokenBudget(service)
    decider = Decider(service.environment, memory, daily_budget)
    wire_assistant(service, view, decider.connection, daily_budget)
    service.resources.push_async_callback(decider.close)

    async def decide(received: Received, round: int, revision: Revision | None = None) -> None:
        trigger = received.trigger
        if isinstance(trigger, Member) or await journal.read(Decided, received.case, round):
            return
        question = Question(trigger, received.unanswered, revision)
        if decider.connection or question.continues_thread:
            await memory.wait_for(received.case)
        snapshot = service.playbooks.snapshot
        if received.follow_up and revision is None:
            choice = Choice(action=ESCALATE, reason=f"{received.follow_up.by} wants to write a follow-up.")
            deliberation = Deliberation(decider="rule")
        else:
            tools = decider.tools(question, snapshot, received.at)
            choice, deliberation = await decider.decide(question, snapshot, tools)
        await journal.append(
            bounded(choice, deliberation, received, round, snapshot, event_envelope(received.case))
        )

    @service.on(Received, workers=64)
    async def on_received(received: Received) -> None:
        if not isinstance(received.trigger, Mail) or received.trigger.kind == "human":
            await decide(received, 1)

    @service.on(Reviewed)
    async def on_reviewed(reviewed: Reviewed) -> None:
        if reviewed.verdict == "revise":
            earlier = await journal.require(Prepared, reviewed.case, reviewed.round)
            received = await journal.require(Received, reviewed.case)
            await decide(received, reviewed.round + 1, Revision(earlier.outcome, reviewed.note))

    @service.answers(TryMail)
    async def try_mail(request: TryMail) -> Trial:
        address, language = parseaddr(request.sender)[1].lower(), language_of(request.text)
        question = Question(
            Mail(
                from_address=address,
                reply_to=address,
                subject=request.subject,
                text=request.text,
                language=language,
            )
        )
        snapshot = service.playbooks.snapshot
        tools = decider.tools(question, snapshot, datetime.now(UTC))
        choice, deliberation = await decider.decide(question, snapshot, tools)
        return Trial(choice=choice, deliberation=deliberation)

    @service.every(1)
    async def get_ready() -> None:
        await decider.get_ready(service.playbooks.snapshot)
