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
from henshin_contracts.playbook.team import Approver, Autonomy, Budgets, Hours, Limits, Mailbox
from henshin_contracts.playbook.triggers import Comparison, Segment, Trigger, TriggerField, Values
from henshin_contracts.playbook.values import Address, Day, Language, Name, Pattern, Section, Zone

__all__ = [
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

    def language_for(self, language: str) -> str:
        return language if language in self.mailbox.languages else self.mailbox.languages[0]

    def languages_of(self, action: str) -> tuple[str, ...]:
        """Those that it has templates in. Mail in another of the mailbox's goes to a person."""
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
