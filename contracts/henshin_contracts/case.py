"""A case: one trigger and all that follows from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from pydantic import AwareDatetime, Field

from henshin_contracts.events import (
    Assigned,
    Decided,
    Event,
    Moved,
    Observed,
    Parked,
    Prepared,
    Received,
    Retried,
    Reviewed,
)
from henshin_contracts.message import Message
from henshin_contracts.outcomes import Command, Manifest
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_contracts.transitions import WITHDRAWALS, State, fold
from henshin_contracts.triggers import Mail, Member, Signal

E = TypeVar("E", bound=Event)


class CaseSummary(Message):
    id: str
    state: State
    reason: str
    round: int
    digest: str | None
    action: str | None
    sender: str = Field(description="The From address, as claimed")
    address: str = Field(description="Where the answer goes")
    subject: str
    language: str
    trace_id: str
    parent: str | None
    recipients: int = Field(default=0, description="For a send to several people: how many")
    owner: str = Field(description="The conversation's")
    received_at: AwareDatetime
    updated_at: AwareDatetime
    conversation: str = Field(default="", description="An id that later mail does not change")
    mailbox: str = MAIN_MAILBOX
    approved_by: str = Field(default="", description="As a verdict's `by`, such as `policy:earned`")


@dataclass(frozen=True)
class Case:
    id: str
    events: tuple[Event, ...]
    """In journal order, and never empty."""

    @cached_property
    def _by_kind(self) -> dict[type, list[Any]]:
        found: dict[type, list[Any]] = {}
        for event in self.events:
            for kind in type(event).__mro__:
                found.setdefault(kind, []).append(event)
        return found

    def all(self, kind: type[E]) -> list[E]:
        return list(self._by_kind.get(kind, ()))

    def latest(self, kind: type[E]) -> E | None:
        found: list[E] | None = self._by_kind.get(kind)
        return found[-1] if found else None

    @cached_property
    def _folded(self) -> tuple[State, str]:
        return fold(self.events)

    @property
    def state(self) -> State:
        return self._folded[0]

    @property
    def reason(self) -> str:
        return self._folded[1]

    @property
    def traceparent(self) -> str:
        """Where work that resumes this case joins its trace."""
        return self.events[-1].traceparent

    @property
    def mail(self) -> Mail | None:
        """The mail that started the case. Its `reply_to` is the address that a person set, if one did."""
        received, prepared = self.latest(Received), self.latest(Prepared)
        if received is None or not isinstance(received.trigger, Mail):
            return None
        return received.trigger.addressed_to(prepared.recipient if prepared else "")

    @property
    def mailbox(self) -> str:
        placed = self.latest(Moved) or self.latest(Received)
        return placed.mailbox if placed else MAIN_MAILBOX

    @property
    def command(self) -> Command | None:
        prepared = self.latest(Prepared)
        return prepared.outcome if prepared and isinstance(prepared.outcome, Command) else None

    @property
    def open_round(self) -> Prepared | None:
        """The round that has no verdict yet."""
        prepared = self.latest(Prepared)
        if prepared is None or any(verdict.round == prepared.round for verdict in self.all(Reviewed)):
            return None
        return None if prepared.approved_in else prepared

    @property
    def approved_by(self) -> str:
        """Who approved the latest round. Empty unless it was approved."""
        prepared, reviewed = self.latest(Prepared), self.latest(Reviewed)
        approved = (
            prepared and reviewed and (reviewed.round, reviewed.verdict) == (prepared.round, "approved")
        )
        return reviewed.by if reviewed and approved else ""

    @property
    def withdrawal(self) -> Observed | None:
        return next((seen for seen in self.all(Observed) if seen.effect in WITHDRAWALS), None)

    @property
    def parked(self) -> list[Parked]:
        """The latest try of each message that no person has retried or dismissed."""
        tries = {(event.consumer, event.sequence): event for event in self.all(Parked)}
        answered = {event.slot for event in self.all(Retried)}
        return [event for event in tries.values() if event.slot not in answered]

    @property
    def action(self) -> str | None:
        for event in reversed(self.events):
            if isinstance(event, Prepared) and isinstance(event.outcome, Command | Manifest):
                return event.outcome.action
            if isinstance(event, Decided):
                return event.choice.action
        return None

    def summary(self) -> CaseSummary:
        """Sums up this case's events. Approval adds what other cases say of owner and conversation."""
        return self._summary

    @cached_property
    def _summary(self) -> CaseSummary:
        received, prepared, assigned = self.latest(Received), self.latest(Prepared), self.latest(Assigned)
        command = self.command
        sender = address = subject = language = ""
        parent = received.follow_up.parent if received and received.follow_up else None
        match self.mail or (received.trigger if received else None):
            case Mail() as mail:
                sender, address = mail.from_address, mail.reply_to
                subject, language = mail.subject, mail.language
            case Signal() as signal:
                outcome = prepared.outcome if prepared else None
                sample = next(iter(outcome.samples), None) if isinstance(outcome, Manifest) else command
                subject = sample.subject if sample else signal.name
            case Member() as member:
                address, parent = member.address, member.parent
        return CaseSummary(
            id=self.id,
            state=self.state,
            reason=self.reason,
            round=prepared.round if prepared else 0,
            digest=prepared.digest if prepared else None,
            action=self.action,
            sender=sender,
            address=address or (command.to if command else ""),
            subject=subject or (command.subject if command and not self.mail else ""),
            language=language or (command.language if command else ""),
            trace_id=self.events[0].trace_id,
            parent=parent,
            recipients=prepared.outcome.count if prepared and isinstance(prepared.outcome, Manifest) else 0,
            owner=assigned.owner if assigned else "",
            received_at=received.arrival if received else self.events[0].at,
            updated_at=self.events[-1].at,
            conversation=(received and received.thread) or self.id,
            mailbox=self.mailbox,
            approved_by=self.approved_by,
        )
