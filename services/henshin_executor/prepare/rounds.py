"""Writes each round's `prepared`: from a decision, a person's answer, or an expiry."""

from datetime import datetime, timedelta

from opentelemetry.trace import get_current_span

from henshin_contracts import (
    ESCALATE,
    NO_REPLY,
    Answer,
    Choice,
    Command,
    Decided,
    Escalation,
    Mail,
    Manifest,
    NoReply,
    Outcome,
    Prepared,
    Received,
    Refusal,
    Reviewed,
    Scope,
    Signal,
    Window,
    outcome_digest,
)
from henshin_contracts.playbook import MAIN_MAILBOX, VALID_DAYS
from henshin_executor.bulk.manifests import Manifests
from henshin_executor.bulk.outlook import ends_too_late, hours_to_send, never_leaves, with_outlook
from henshin_executor.prepare import checks
from henshin_executor.prepare.commands import BY_HAND, CommandBuilder, RenderRequest, typed
from henshin_executor.prepare.recipients import Recipient, resolve
from henshin_executor.prepare.rendering import one_line
from henshin_executor.prepare.repeated_text import unless_repeated
from henshin_executor.send.caps import Caps
from henshin_runtime.app.service import Service
from henshin_runtime.bus.moves import after_moves
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.hours import after_open_time
from henshin_runtime.sources import Sources
from henshin_runtime.telemetry.tracing import event_envelope, span


class RoundPreparer:
    def __init__(self, service: Service, caps: Caps) -> None:
        self._journal = service.journal
        self._playbooks, self._caps = service.playbooks, caps
        self.sources = Sources(service.settings.playbook, service.environment)
        self._builder = CommandBuilder(service.settings, self.sources)
        self.manifests = Manifests(service.bus, self._builder)

    async def decision(self, decided: Decided) -> None:
        with span("prepare", case=decided.case):
            await self._decision(decided)

    async def _decision(self, decided: Decided) -> None:
        recipient = await self._recipient_in(decided.case, decided.round)
        received = (await self._journal.require(Received, decided.case)).addressed_to(recipient)
        received = await after_moves(self._journal, received, decided.round)
        if await self._frozen_before(decided.case, decided.round, decided.scope):
            return
        choice, outcome = decided.choice, await self.outcome_of(decided, received)
        flags = (*_flags(received), *decided.deliberation.flags)
        await self._write(
            decided.case,
            decided.round,
            outcome,
            choice.reason,
            decided.deliberation.decider,
            flags,
            recipient,
        )

    async def outcome_of(self, decided: Decided, received: Received) -> Outcome:
        """Works out a decision's outcome. Stores nothing, except the mails of a send to several people."""
        choice = decided.choice
        if choice.action == ESCALATE:
            return Escalation(code="escalated", reason=choice.reason)
        if choice.action == NO_REPLY:
            return NoReply(reason=choice.reason)
        if refusal := checks.check_decision(decided, received, self._playbooks.current, utc_now()):
            return refusal
        snapshot = await self._playbooks.get(decided.playbook)
        request = RenderRequest(received, snapshot, choice, decided.template_version or 0, decided.window)
        outcome = await self._fill(request, decided.round, decided.scope)
        return (
            await unless_repeated(self._journal, received, outcome)
            if isinstance(outcome, Command)
            else outcome
        )

    async def _recipient_in(self, case: str, round: int) -> str:
        """The address that a person set before this round, if one did."""
        if round == 1:
            return ""
        reviewed = await self._journal.read(Reviewed, case, round - 1)
        prepared = await self._journal.read(Prepared, case, round - 1)
        return (reviewed.recipient if reviewed else "") or (prepared.recipient if prepared else "")

    async def after(self, prepared: Prepared, reviewed: Reviewed) -> None:
        """Opens the next round where the verdict calls for one."""
        if reviewed.verdict == "expired":
            await self.reopen(
                prepared, Escalation(code="expired", reason="Nobody approved the reply in time.")
            )
        elif reviewed.verdict == "denied" and reviewed.by_hand:
            reason = (
                f"{reviewed.by} denied the reply, so it is to be answered by hand. {reviewed.note}".strip()
            )
            await self.reopen(prepared, Escalation(code="denied", reason=reason))
        elif reviewed.verdict == "edited" and reviewed.answer:
            received = await self._journal.require(Received, prepared.case)
            scope = await self._scope(received)
            if await self._frozen_before(prepared.case, prepared.round + 1, scope):
                return
            with span("prepare", case=prepared.case):
                outcome = await self._answer(received, scope, prepared, reviewed.answer, reviewed.at)
                reason = f"The answer of {reviewed.by}."
                await self._write(
                    prepared.case,
                    prepared.round + 1,
                    outcome,
                    reason,
                    reviewed.by,
                    prepared.flags,
                    prepared.recipient,
                )

    async def preview(self, case_id: str, answer: Answer) -> Outcome:
        """What `after` would prepare for this answer, without storing anything."""
        case = await self._journal.load(case_id)
        received, prepared = (case.latest(Received), case.latest(Prepared)) if case else (None, None)
        if not (received and prepared):
            raise Refused("nothing_to_decide", "The case has nothing to answer yet.")
        scope = await self._scope(received)
        if _several(scope):
            raise Refused("not_editable", "A send to several people cannot be edited. Deny it.")
        return await self._answer(received, scope, prepared, answer, utc_now())

    async def _scope(self, received: Received) -> Scope:
        if isinstance(received.trigger, Mail):
            return Scope(kind="sender")
        return (await self._journal.require(Decided, received.case, 1)).scope

    async def reopen(self, prepared: Prepared, outcome: Escalation | Refusal) -> None:
        with span("prepare", case=prepared.case):
            await self._write(
                prepared.case,
                prepared.round + 1,
                outcome,
                outcome.reason,
                "rule",
                prepared.flags,
                prepared.recipient,
            )

    async def _frozen_before(self, case: str, round: int, scope: Scope) -> bool:
        """Whether this round of a send to several people is already prepared.

        A replay must not store the mails of a list again, least of all an erased person's.
        """
        return _several(scope) and await self._journal.read(Prepared, case, round) is not None

    async def _answer(
        self, received: Received, scope: Scope, prepared: Prepared, answer: Answer, at: datetime
    ) -> Outcome:
        if answer.action == NO_REPLY:
            return NoReply(reason="A person chose not to reply.")
        received = await after_moves(self._journal, received.addressed_to(prepared.recipient))
        snapshot, round, trigger = self._playbooks.snapshot, prepared.round + 1, received.trigger
        action = snapshot.playbook.actions.get(answer.action)
        window = Window(
            not_before=at, not_after=at + timedelta(days=action.valid_days if action else VALID_DAYS)
        )
        outcome: Outcome
        if not answer.action:
            request = RenderRequest(
                received, snapshot, Choice(action=BY_HAND, reason=""), 0, window, answer.quote
            )
            outcome = await self._by_hand(request, scope, prepared, answer)
        elif refusal := checks.check_permission(answer.action, scope, received, snapshot.playbook):
            outcome = refusal
        else:
            assert action
            fields = trigger.fields if isinstance(trigger, Signal) else {}
            known = {name: value for name, value in fields.items() if name in action.arguments}
            choice = Choice(
                action=answer.action, arguments=typed(action, known | answer.arguments), reason=""
            )
            outcome = await self._fill(
                RenderRequest(received, snapshot, choice, action.version, window, answer.quote), round, scope
            )
        if not isinstance(outcome, Command):
            return outcome
        subject = one_line(answer.subject) or outcome.subject
        return outcome.model_copy(
            update={"subject": subject, "cc": answer.cc, "attachments": answer.attachments}
        )

    async def _by_hand(
        self, request: RenderRequest, scope: Scope, prepared: Prepared, answer: Answer
    ) -> Command | Refusal:
        trigger, playbook = request.received.trigger, request.snapshot.playbook
        if _several(scope):
            return Refusal(code="scope_not_permitted", reason="Free text goes to one person. Pick an action.")
        if isinstance(trigger, Mail) and (refusal := checks.check_sender(trigger)):
            return refusal
        earlier = prepared.outcome if isinstance(prepared.outcome, Command) else None
        subject = one_line(answer.subject) or (earlier.subject if earlier else "")
        # Rewording a promotion does not get it past an unsubscribe.
        declared = playbook.triggers.get(trigger.name) if isinstance(trigger, Signal) else None
        promotional = declared is not None and (
            earlier.promotional
            if earlier
            else any(playbook.actions[name].promotional for name in declared.actions)
        )
        try:
            people = await self._people(request, scope)
            if isinstance(people, Refusal):
                return people
            return self._builder.by_hand(
                request, people[0], prepared.round + 1, subject, answer.text, promotional=promotional
            )
        except Refused as refused:
            return _unreadable(refused)

    async def _fill(self, request: RenderRequest, round: int, scope: Scope) -> Command | Manifest | Refusal:
        try:
            people = await self._people(request, scope)
            if isinstance(people, Refusal):
                return people
            if _several(scope):
                limit = self._playbooks.current.limits.recipients
                return await self.manifests.freeze(request, round, people, limit)
            command = await self._builder.from_template(request, people[0], request.received.case, round)
        except Refused as refused:
            return _unreadable(refused)
        if isinstance(command, Command) and scope.kind != "sender":
            return await self.manifests.unless_suppressed(command)
        return command

    async def _people(self, request: RenderRequest, scope: Scope) -> list[Recipient] | Refusal:
        playbook = request.snapshot.playbook
        people = await resolve(scope, request.received, playbook, self.sources, request.window.not_before)
        if isinstance(people, Refusal) or any(one.address for one in people):
            return people
        return Refusal(code="empty_scope", reason="The source has no usable address for this scope.")

    async def _write(
        self,
        case: str,
        round: int,
        outcome: Outcome,
        reason: str,
        author: str,
        flags: tuple[str, ...],
        recipient: str,
    ) -> None:
        playbook, now = self._playbooks.current, event_envelope(case)
        if isinstance(outcome, Command):
            playbook = playbook.at(playbook.addresses.get(outcome.sender, MAIN_MAILBOX))
        get_current_span().set_attributes({"henshin.round": round, "henshin.outcome": outcome.type})
        expires_at = None
        if not isinstance(outcome, Escalation | Refusal):
            patience = timedelta(hours=playbook.limits.approval_hours)
            expires_at = after_open_time(playbook.hours, playbook.mailbox.timezone, now["at"], patience)
        if expires_at and isinstance(outcome, Command | Manifest):
            expires_at = min(expires_at, outcome.window.not_after)
            flags += never_leaves(outcome, playbook, now["at"])
        if isinstance(outcome, Manifest):
            hours = hours_to_send(outcome.count, self._caps.bulk_per_hour(), self._caps.bulk_per_day())
            reason = with_outlook(reason, outcome, hours)
            flags += ends_too_late(outcome, now["at"] + timedelta(hours=hours))
        await self._journal.append(
            Prepared(
                **now,
                round=round,
                outcome=outcome,
                digest=outcome_digest(case, round, outcome),
                reason=reason,
                author=author,
                flags=tuple(dict.fromkeys(flags)),
                expires_at=expires_at,
                recipient=recipient,
            )
        )


def _several(scope: Scope) -> bool:
    """Whether the scope makes a manifest.

    A segment is a manifest even on a day when it holds one person, so policy never approves it.
    """
    return scope.kind == "segment" or len(scope.customer_ids) > 1


def _unreadable(refused: Refused) -> Refusal:
    code = refused.code if refused.code in ("ambiguous", "link_failed") else "source_unreadable"
    return Refusal(code=code, reason=refused.reason)


def _flags(received: Received) -> tuple[str, ...]:
    own = received.trigger.flags if isinstance(received.trigger, Mail) else ()
    # The earlier mail's own flags and attachments are on the earlier case, so a person should look.
    return (*own, "supersedes") if received.supersedes else own
