"""Who decides: a rule where one applies, else the local decider, a model, or one after the other."""

import asyncio
from datetime import datetime
from typing import TYPE_CHECKING

from henshin_contracts import ESCALATE, NO_REPLY, Choice, Deliberation, Mail, Playbook, Signal, Snapshot
from henshin_contracts.decisions import Passage
from henshin_contracts.lessons import DeciderStatus
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_contracts.triggers import UNREADABLE
from henshin_decision_agent.context.knowledge import Knowledge
from henshin_decision_agent.context.memory import Memory
from henshin_decision_agent.context.tools import BoundTools, Record, Tools
from henshin_decision_agent.decide import guards
from henshin_decision_agent.decide.attachments import FROM_ATTACHMENT
from henshin_decision_agent.decide.question import Question
from henshin_decision_agent.local.sentences import plain, sentences
from henshin_decision_agent.local.training import Trainer
from henshin_decision_agent.model import LOCAL, ModelSettings
from henshin_decision_agent.model.sender_limit import SenderLimit
from henshin_decision_agent.model.token_budget import DailyTokenBudget
from henshin_runtime.embeddings import embedder
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.settings import Environment, Settings
from henshin_runtime.sources import Sources

if TYPE_CHECKING:
    from henshin_decision_agent.local.decider import LocalDecider
    from henshin_decision_agent.model.decider import ModelDecider
    from henshin_decision_agent.model.providers import Connection

FROM_EARLIER_MAIL = "from_earlier_mail"

_LONGEST_SAW = 30_000
_LONGEST_QUERY = 4000
_MOST_REPEATED = 1000


def by_rule(question: Question, playbook: Playbook) -> Choice | None:
    """The choice where no decider is needed, or allowed."""
    trigger = question.trigger
    if isinstance(trigger, Signal):
        declared = playbook.triggers.get(trigger.name)
        if declared is None:
            return _escalation(f"The playbook no longer has the trigger {trigger.name}.")
        if len(declared.actions) > 1:
            return None
        return Choice(action=declared.actions[0], reason=f"The trigger {trigger.name} has this one action.")
    if trigger.kind != "human":
        return _escalation("Automatic mail is never answered.")
    if flag := next((flag for flag in trigger.flags if flag in UNREADABLE), None):
        return _escalation(UNREADABLE[flag])
    # With a revision, a person has the case already, and must approve whatever comes of it.
    if question.revision:
        return None
    earlier = [Question.of(one) for one in question.earlier]
    envelope = {name for one in (*earlier, question) for name in one.rules}
    if rule := guards.matching_rule(playbook, question.everything, envelope):
        return _escalation(rule.reason)
    # One mail that needs no reply must not hide an earlier one that does.
    alone = (Question(one.trigger, rules=one.rules) for one in (*earlier, question))
    quiet = [guards.matching_rule(playbook, one.everything, one.rules, NO_REPLY) for one in alone]
    return Choice(action=NO_REPLY, reason=quiet[-1].reason) if quiet[-1] and all(quiet) else None


class Decider:
    """Chooses the action for a question.

    Writes nothing to the journal. Without a budget or a limit it does not touch the bus at all.
    """

    def __init__(
        self,
        environment: Environment,
        memory: Memory | None = None,
        daily_budget: DailyTokenBudget | None = None,
        sender_limit: SenderLimit | None = None,
    ) -> None:
        """Reads the settings, and sets up the model if there is one.

        Raises `Misconfigured` where the model's key or extra is missing.
        """
        self._settings = ModelSettings.read(environment)
        self._sources = Sources(Settings.read(environment).playbook, environment)
        self._memory = memory
        self._daily_budget, self._sender_limit = daily_budget, sender_limit
        self._embedder = embedder(environment)
        self._trainer: Trainer | None = None
        if self._settings.model == LOCAL or self._settings.cascade:
            self._trainer = Trainer(memory.lessons if memory else tuple, self._embedder)
        self._models: dict[tuple[str, str], ModelDecider] = {}
        self._knowledge: dict[str, Knowledge] = {}
        self._embedded = ""
        self.connection: Connection | None = None
        if self._settings.model != LOCAL:
            from henshin_decision_agent.model.providers import connect

            self.connection = connect(self._settings, environment)

    @property
    def status(self) -> DeciderStatus:
        return self._trainer.status if self._trainer else DeciderStatus(in_use=False)

    async def check(self) -> None:
        if self.status.warnings:
            raise Refused("decider", " ".join(self.status.warnings))

    def tools(self, question: Question, snapshot: Snapshot, asked_at: datetime) -> Tools:
        address = question.trigger.reply_to if isinstance(question.trigger, Mail) else ""
        knowledge = self._knowledge_of(snapshot)
        return BoundTools(
            address, question, asked_at, snapshot.playbook, self._sources, knowledge, self._memory
        )

    async def decide(
        self, question: Question, snapshot: Snapshot, tools: Tools
    ) -> tuple[Choice, Deliberation]:
        own = [guards.ADDRESSES_MODEL] if guards.addresses_model(question.everything) else []
        choice, deliberation = await self._choose(question, snapshot, tools)
        trigger = question.trigger
        if isinstance(trigger, Signal) and (action := snapshot.playbook.actions.get(choice.action)):
            arguments = {field: value for field, value in trigger.fields.items() if field in action.arguments}
            choice = choice.model_copy(update={"arguments": arguments})
        if choice.action == ESCALATE and isinstance(trigger, Mail) and trigger.kind == "human":
            passages = await asyncio.to_thread(_passages, self._knowledge_of(snapshot), trigger)
            deliberation = deliberation.model_copy(update={"passages": passages})
        flags = tuple(dict.fromkeys((*own, *deliberation.flags)))
        return choice, deliberation.model_copy(
            update={"flags": flags, "saw": _abridged(deliberation.saw, question)}
        )

    async def get_ready(self, snapshot: Snapshot) -> None:
        """Does ahead of the mail what a new playbook version, or new corrections, call for."""
        if self.connection:
            self._model(snapshot, MAIN_MAILBOX, self.connection)
        if self._trainer:
            await self._trainer.keep_up(snapshot)
        if self._embedder and snapshot.digest != self._embedded:
            self._embedded, knowledge = snapshot.digest, self._knowledge_of(snapshot)
            await asyncio.to_thread(lambda: knowledge.meanings)

    async def aclose(self) -> None:
        if self.connection:
            await self.connection.aclose()

    async def _choose(
        self, question: Question, snapshot: Snapshot, tools: Tools
    ) -> tuple[Choice, Deliberation]:
        trigger, playbook = question.trigger, snapshot.playbook
        if choice := by_rule(question, playbook):
            return choice, Deliberation(decider="rule")
        if self._trainer and isinstance(trigger, Mail) and question.revision is None:
            local = await self._trainer.decider(snapshot)
            choice, deliberation = await _locally(
                local, trigger, question, None if self.connection else tools
            )
            if choice.action in playbook.menu.keys() - playbook.at(question.mailbox).menu.keys():
                choice = _escalation(
                    stored_reason(
                        "The mail looks like one for {action}, which this mailbox does not send.",
                        action=choice.action,
                    )
                )
            if self.connection is None or choice.action != ESCALATE:
                return choice, deliberation
        if self.connection:
            limited = self._sender_limit if question.revision is None else None
            if limited and isinstance(trigger, Mail) and (refusal := await limited.refusal(trigger)):
                return _escalation(refusal), Deliberation(decider="rule")
            return await self._model(snapshot, question.mailbox, self.connection).decide(question, tools)
        if isinstance(trigger, Signal):
            reason = (
                f"The trigger {trigger.name} has several actions. Set HENSHIN_MODEL to let a model choose."
            )
        else:
            reason = "The local decider cannot revise a reply. Edit it, or set HENSHIN_MODEL to a model."
        return _escalation(reason), Deliberation(decider="rule")

    def _knowledge_of(self, snapshot: Snapshot) -> Knowledge:
        if snapshot.digest not in self._knowledge:
            self._knowledge = {snapshot.digest: Knowledge(snapshot, self._embedder)}
        return self._knowledge[snapshot.digest]

    def _model(self, snapshot: Snapshot, mailbox: str, connection: "Connection") -> "ModelDecider":
        if (snapshot.digest, mailbox) not in self._models:
            from henshin_decision_agent.model.decider import ModelDecider

            self._models = {key: one for key, one in self._models.items() if key[0] == snapshot.digest}
            self._models[snapshot.digest, mailbox] = ModelDecider(
                snapshot.playbook.at(mailbox), connection, self._daily_budget, judged=self._settings.judge
            )
        return self._models[snapshot.digest, mailbox]


async def _locally(
    local: "LocalDecider", mail: Mail, question: Question, tools: Tools | None
) -> tuple[Choice, Deliberation]:
    """Decides with the local decider.

    Other texts may name an argument that the mail leaves out. They may be another matter, hence a flag.
    """

    async def judged(earlier: str = "", **more: object) -> tuple[Choice, Deliberation]:
        judgement = await asyncio.to_thread(local.judge, mail.subject, question.text, earlier)
        deliberation = judgement.deliberation(f"{mail.subject}\n{question.text}")
        return judgement.choice, deliberation.model_copy(update=more)

    first = found = await judged()
    if first[0].action != ESCALATE or first[1].unsure:
        return first
    if question.attached_text:
        found = await judged(question.attached_text, flags=(FROM_ATTACHMENT,))
    if found[0].action == ESCALATE and tools and question.continues_thread:
        record = Record(tools)
        match await record.call("history"):
            case [*_, dict(latest)]:
                earlier = "\n".join(str(latest[part] or "") for part in ("subject", "they_wrote", "we_sent"))
                found = await judged(earlier, tool_calls=tuple(record.calls), flags=(FROM_EARLIER_MAIL,))
    return first if found[0].action == ESCALATE else found


def _passages(knowledge: Knowledge, mail: Mail) -> tuple[Passage, ...]:
    return knowledge.fitting(" ".join(sentences(plain(mail.text[:_LONGEST_QUERY]))) or mail.subject)


def _escalation(reason: str) -> Choice:
    return Choice(action=ESCALATE, reason=reason)


def _abridged(saw: str, question: Question) -> str:
    """Shortens the record of what the decider saw.

    The whole text is in earlier events. Repeating a thread in each of its cases would be quadratic.
    """
    inherited = sum(map(len, question.unanswered))
    longest = _LONGEST_SAW
    if inherited > _MOST_REPEATED:
        longest = min(longest, max(len(saw) - inherited, 0) + _MOST_REPEATED)
    half = longest // 2
    return saw if len(saw) <= longest else f"{saw[:half]}\n[…]\n{saw[-half:]}"
