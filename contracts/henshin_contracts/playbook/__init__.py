"""The schema of playbook.toml."""

import tomllib
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from henshin_contracts.decisions import ESCALATE, NO_REPLY, WRITE_REPLY
from henshin_contracts.message import Message, canonical, digest
from henshin_contracts.playbook.actions import (
    VALID_DAYS,
    Action,
    Argument,
    Attachments,
    Examples,
    Knowledge,
    Lookup,
    Rule,
    Source,
)
from henshin_contracts.playbook.meetings import Meeting, Venues
from henshin_contracts.playbook.team import (
    MAIN_MAILBOX,
    Approver,
    Autonomy,
    Budgets,
    FurtherMailbox,
    Hours,
    Limits,
    Mailbox,
)
from henshin_contracts.playbook.triggers import Comparison, Segment, Trigger, TriggerField, Values
from henshin_contracts.playbook.values import Address, Day, Language, Name, Pattern, Section, Zone

__all__ = [
    "MAIN_MAILBOX",
    "VALID_DAYS",
    "Action",
    "Address",
    "Approver",
    "Argument",
    "Attachments",
    "Autonomy",
    "Budgets",
    "Comparison",
    "Day",
    "Examples",
    "FurtherMailbox",
    "Hours",
    "Knowledge",
    "Language",
    "Limits",
    "Lookup",
    "Mailbox",
    "Meeting",
    "Name",
    "Pattern",
    "Playbook",
    "Rule",
    "Section",
    "Segment",
    "Snapshot",
    "Source",
    "Trigger",
    "TriggerField",
    "Values",
    "Venues",
    "Zone",
    "template_name",
]


class Playbook(Section):
    format: Literal[1] = 1
    mailbox: Mailbox
    mailboxes: dict[Name, FurtherMailbox] = {}
    hours: Hours | None = Field(default=None, description="Business hours; all hours count if absent")
    limits: Limits = Limits()
    budgets: Budgets = Budgets()
    autonomy: Autonomy = Autonomy()
    approvers: dict[Name, Approver] = {}
    examples: Examples = Examples()
    knowledge: Knowledge = Knowledge()
    attachments: Attachments = Attachments()
    sources: dict[Name, Source] = {}
    actions: dict[Name, Action] = {}
    rules: dict[Name, Rule] = {}
    triggers: dict[Name, Trigger] = {}
    segments: dict[Name, Segment] = {}
    meetings: dict[Name, Meeting] = {}

    @property
    def menu(self) -> dict[str, Action]:
        """The actions that can answer a mail, besides `escalate` and `no_reply`."""
        reserved = {meeting.action for meeting in self.meetings.values()}
        reserved |= {action.follow_up for action in self.actions.values() if action.follow_up}
        return {
            name: action
            for name, action in self.actions.items()
            if "sender" in action.scopes and name not in reserved
        }

    @property
    def all_mailboxes(self) -> dict[str, Mailbox | FurtherMailbox]:
        return {MAIN_MAILBOX: self.mailbox, **self.mailboxes}

    @property
    def addresses(self) -> dict[str, str]:
        """The name of the mailbox that each address or alias reaches."""
        return {one: name for name, box in self.all_mailboxes.items() for one in (box.address, *box.aliases)}

    def at(self, name: str) -> "Playbook":
        """The playbook for one mailbox's mail: with that mailbox's address, hours, cap and menu.

        Ask the whole playbook, and not the result, about mailboxes.
        """
        own, changes = self.mailboxes.get(name), dict[str, object]()
        if own:
            given = own.model_dump(include={"address", "name", "aliases", "authserv_id"}, exclude_none=True)
            signature = self.mailbox.signature | own.signature
            cap = own.sends_per_hour or self.limits.sends_per_hour
            changes["mailbox"] = self.mailbox.model_copy(update=given | {"signature": signature})
            changes["limits"] = self.limits.model_copy(update={"sends_per_hour": cap})
            changes["hours"] = own.hours or self.hours
        if (offered := (own or self.mailbox).actions) is not None:
            changes["actions"] = self.actions | {
                key: action.model_copy(update={"scopes": tuple(s for s in action.scopes if s != "sender")})
                for key, action in self.menu.items()
                if key not in offered
            }
        return self.model_copy(update=changes) if changes else self

    def mailboxes_of(self, by: str) -> tuple[str, ...] | None:
        """The mailboxes that an approver sees, or None for all. `by` is a name, or a verdict's `by`."""
        where, _, name = by.rpartition(":")
        approver = self.approvers.get(name) if where in ("", "console", "slack") else None
        if approver is None:
            return None
        seen = tuple(
            key
            for key, box in self.all_mailboxes.items()
            if (approver.mailboxes is None or key in approver.mailboxes)
            and (box.approvers is None or name in box.approvers)
        )
        return None if len(seen) > len(self.mailboxes) else seen

    def may_see(self, by: str, mailbox: str) -> bool:
        return (seen := self.mailboxes_of(by)) is None or mailbox in seen

    def language_for(self, language: str) -> str:
        return language if language in self.mailbox.languages else self.mailbox.languages[0]

    def languages_of(self, action: str) -> tuple[str, ...]:
        """The languages that an action has templates in. Mail in another goes to a person."""
        return self.actions[action].languages or self.mailbox.languages

    @model_validator(mode="after")
    def _languages_fit(self) -> Self:
        for name, action in self.actions.items():
            where = f"actions.{name}.languages"
            if unknown := set(action.languages) - set(self.mailbox.languages):
                raise ValueError(f"{where}: {min(unknown)} is not among mailbox.languages")
            if action.languages and action.scopes != ("sender",):
                raise ValueError(f"{where}: only an action that just answers mail may lack a language")
        return self

    @model_validator(mode="after")
    def _references_hold(self) -> Self:
        for name, action in self.actions.items():
            if name in (ESCALATE, NO_REPLY):
                raise ValueError(f"actions.{name}: every playbook has this action; remove the section")
            if name == WRITE_REPLY and action.ask != "always":
                raise ValueError(f"actions.{name}.ask: a person must always approve free text")
            for variable, lookup in action.lookups.items():
                where = f"actions.{name}.lookups.{variable}"
                if lookup.source not in self.sources:
                    raise ValueError(f"{where}: there is no source called {lookup.source}")
                if lookup.by and lookup.by not in action.arguments:
                    raise ValueError(f"{where}: the action has no argument called {lookup.by}")
        return self

    @model_validator(mode="after")
    def _follow_ups_fit(self) -> Self:
        for name, action in self.actions.items():
            where = f"actions.{name}.follow_up"
            if action.follow_up and not action.bring_back_days:
                raise ValueError(f"{where}: say when, with bring_back_days")
            if action.follow_up and action.follow_up not in self.actions:
                raise ValueError(f"{where}: there is no action called {action.follow_up}")
            if action.follow_up in (name, WRITE_REPLY):
                raise ValueError(f"{where}: name another action, with a template of its own")
            if action.bring_back_days and "sender" not in action.scopes:
                raise ValueError(f"actions.{name}.bring_back_days: only a reply to a mail can come back")
        return self

    @model_validator(mode="after")
    def _mailboxes_fit(self) -> Self:
        if MAIN_MAILBOX in self.mailboxes:
            raise ValueError(f"mailboxes.{MAIN_MAILBOX}: that is the name of [mailbox]; choose another")
        for name, approver in self.approvers.items():
            if unknown := set(approver.mailboxes or ()) - self.all_mailboxes.keys():
                raise ValueError(f"approvers.{name}.mailboxes: there is no mailbox called {min(unknown)}")
            if approver.edits_playbook and self.mailboxes_of(name) is not None:
                raise ValueError(f"approvers.{name}.edits_playbook: the editor shows every mailbox's mail")
        for name, box in self.all_mailboxes.items():
            where = "mailbox" if name == MAIN_MAILBOX else f"mailboxes.{name}"
            if shared := [one for one in (box.address, *box.aliases) if self.addresses[one] != name]:
                raise ValueError(
                    f"{where}: {shared[0]} also belongs to mailboxes.{self.addresses[shared[0]]}"
                )
            if unknown := set(box.actions or ()) - self.actions.keys():
                raise ValueError(f"{where}.actions: there is no action called {min(unknown)}")
            if unknown := set(box.approvers or ()) - self.approvers.keys():
                raise ValueError(f"{where}.approvers: there is no approver called {min(unknown)}")
            if self.approvers and not any(self.may_see(one, name) for one in self.approvers):
                raise ValueError(f"{where}: no approver would see its mail")
        return self

    @model_validator(mode="after")
    def _rule_owners_exist(self) -> Self:
        for name, rule in self.rules.items():
            if rule.owner and rule.owner not in self.approvers:
                raise ValueError(f"rules.{name}.owner: there is no approver called {rule.owner}")
        return self

    @model_validator(mode="after")
    def _meetings_fit(self) -> Self:
        for name, meeting in self.meetings.items():
            where, action = f"meetings.{name}.action", self.actions.get(meeting.action)
            if action is None:
                raise ValueError(f"{where}: there is no action called {meeting.action}")
            types = {argument.type for argument in action.arguments.values()}
            if not {"when", "venue"} <= action.arguments.keys() or types != {"string"}:
                raise ValueError(f"{where}: {meeting.action} needs the arguments when and venue, all strings")
            if action.ask != "always" or action.scopes != ("sender",):
                raise ValueError(f"{where}: {meeting.action} must keep the defaults of ask and scopes")
        return self

    @model_validator(mode="after")
    def _triggers_fit(self) -> Self:
        for name, trigger in self.triggers.items():
            if trigger.segment and trigger.segment not in self.segments:
                raise ValueError(f"triggers.{name}.segment: there is no segment called {trigger.segment}")
            for action in trigger.actions:
                if action not in self.actions:
                    raise ValueError(f"triggers.{name}.actions: there is no action called {action}")
                if misfit := trigger.misfit(self.actions[action]):
                    raise ValueError(f"triggers.{name}.actions: {action} {misfit}")
        return self


class Snapshot(Message):
    """A published playbook: the text of each file outside data/, by its path."""

    files: dict[str, str]
    based_on: str = Field(default="", description="Of one made in the console: the folder's snapshot")
    unadopted: tuple[str, ...] = Field(
        default=(), description="The actions that the console changed since, which always ask a person"
    )

    @cached_property
    def digest(self) -> str:
        return digest(canonical(self))

    @cached_property
    def playbook(self) -> Playbook:
        return Playbook.model_validate(tomllib.loads(self.files["playbook.toml"]))


def template_name(action: str, version: int, language: str) -> str:
    return f"{action}/v{version}.{language}"
