"""Writes each round's `decided`: for a new case, and again when a person asks for a revision."""

from dataclasses import replace
from email.utils import parseaddr

from henshin_contracts import (
    ESCALATE,
    Choice,
    Decided,
    Deliberation,
    FollowUp,
    Mail,
    Member,
    Prepared,
    Received,
    Reviewed,
    Shown,
)
from henshin_contracts.requests import MailReading, Trial, TryMail
from henshin_decision_agent.context.memory import Memory
from henshin_decision_agent.decide.attachments import with_attachments
from henshin_decision_agent.decide.decider import Decider
from henshin_decision_agent.decide.question import AttachedText, Question, Revision
from henshin_decision_agent.decide.stamping import decided_event
from henshin_decision_agent.model.draft_scores import language_of
from henshin_runtime.app.service import Service
from henshin_runtime.bus.moves import after_moves
from henshin_runtime.bus.superseded import superseded_by
from henshin_runtime.clock import utc_now
from henshin_runtime.i18n import stored_reason
from henshin_runtime.telemetry.tracing import event_envelope, in_trace, span

FOLLOW_UP = "follow_up"


class RoundDecider:
    def __init__(self, service: Service, decider: Decider, memory: Memory) -> None:
        self._bus, self._journal, self._playbooks = service.bus, service.journal, service.playbooks
        self._decider, self._memory = decider, memory

    async def first(self, received: Received) -> None:
        if not isinstance(received.trigger, Mail) or received.trigger.kind == "human":
            await self._decide(received, 1)

    async def shown(self, shown: Shown) -> None:
        """Puts automatic mail before a person. No decider sees it."""
        received = await self._journal.require(Received, shown.case)
        with span("decide", {"henshin.round": 1}, case=shown.case):
            choice, deliberation = Choice(action=ESCALATE, reason=shown.reason), Deliberation(decider="rule")
            await self._journal.append(
                decided_event(
                    choice, deliberation, received, 1, self._playbooks.snapshot, event_envelope(shown.case)
                )
            )

    async def revise(self, reviewed: Reviewed) -> None:
        earlier = await self._journal.require(Prepared, reviewed.case, reviewed.round)
        received = await self._journal.require(Received, reviewed.case)
        received = await after_moves(self._journal, received, reviewed.round + 1)
        recipient = reviewed.recipient or earlier.recipient
        # A proposal for another address holds that person's data, so the new one starts afresh.
        afresh = recipient != earlier.recipient or reviewed.readdresses
        revision = None if afresh else Revision(earlier.outcome, reviewed.note)
        await self._decide(received.addressed_to(recipient), reviewed.round + 1, revision)

    async def trial(self, request: TryMail) -> Trial:
        """Decides on a pasted mail, and writes nothing."""
        if request.reading:
            return await self._trial_of(request.reading)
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
        snapshot = self._playbooks.snapshot
        tools = self._decider.tools(question, snapshot, utc_now())
        choice, deliberation = await self._decider.decide(question, snapshot, tools)
        return Trial(choice=choice, deliberation=deliberation)

    async def _trial_of(self, reading: MailReading) -> Trial:
        received, snapshot = reading.received, self._playbooks.snapshot
        question = replace(
            Question.of(received), attached=tuple(AttachedText(*one) for one in reading.attached)
        )
        tools = self._decider.tools(question, snapshot, received.at)
        choice, deliberation = await self._decider.decide(question, snapshot, tools)
        with in_trace(received.traceparent):
            decided = decided_event(
                choice, deliberation, received, 1, snapshot, event_envelope(received.case)
            )
        return Trial(choice=choice, deliberation=deliberation, decided=decided)

    async def _decide(self, received: Received, round: int, revision: Revision | None = None) -> None:
        case, trigger = received.case, received.trigger
        if isinstance(trigger, Member) or await self._journal.read(Decided, case, round):
            return
        question = Question.of(received, await superseded_by(self._journal, received), revision)
        if self._decider.connection or question.continues_thread:
            await self._memory.wait_for(case)
        snapshot = self._playbooks.snapshot
        with span("decide", {"henshin.round": round}, case=case) as current:
            if received.follow_up and revision is None:
                choice, deliberation = await self._follow_up(received.follow_up)
            else:
                pictures = bool(self._decider.connection) and snapshot.playbook.attachments.images_to_model
                question = await with_attachments(question, self._bus, received, pictures=pictures)
                tools = self._decider.tools(question, snapshot, received.at)
                choice, deliberation = await self._decider.decide(question, snapshot, tools)
            current.set_attributes({"henshin.decider": deliberation.decider, "henshin.action": choice.action})
            if choice.confidence is not None:
                current.set_attribute("henshin.confidence", choice.confidence)
            await self._journal.append(
                decided_event(choice, deliberation, received, round, snapshot, event_envelope(case))
            )

    async def _follow_up(self, follow_up: FollowUp) -> tuple[Choice, Deliberation]:
        """Chooses the action for a follow-up.

        A template takes the arguments of the reply that it follows. The flag keeps policy off it.
        """
        reason = follow_up.reason or stored_reason("{by} wants to write a follow-up.", by=follow_up.by)
        action = self._playbooks.current.actions.get(follow_up.action)
        if action is None:
            return Choice(action=ESCALATE, reason=reason), Deliberation(decider="rule")
        parent = await self._journal.load(follow_up.parent)
        known = parent.command.arguments if parent and parent.command else {}
        arguments = {name: value for name, value in known.items() if name in action.arguments}
        choice = Choice(action=follow_up.action, arguments=arguments, reason=reason)
        return choice, Deliberation(decider="rule", flags=(FOLLOW_UP,))
