"""The team: its mailbox, hours, limits and approvers."""

from datetime import date, time
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from henshin_contracts.playbook.values import (
    Address,
    AddressOrDomain,
    Day,
    Language,
    Name,
    Section,
    TimeOfDay,
    Zone,
)

MAIN_MAILBOX = "main"
_ACTIONS = "The actions that may answer its mail; all if absent"
_APPROVERS = "The only approvers who see its mail; all if absent"


class Mailbox(Section):
    address: Address
    name: str = ""
    aliases: tuple[Address, ...] = Field(default=(), description="Other addresses that reach this mailbox")
    languages: tuple[Language, ...] = Field(
        default=("en",), min_length=1, description="The first is the default"
    )
    timezone: Zone = "UTC"
    tone: str = Field(default="", description="How drafts should sound")
    greeting: dict[Language, str] = Field(default={}, description="By language: `greeting` in templates")
    signature: dict[Language, str] = Field(default={}, description="By language: `signature` in templates")
    authserv_id: str = Field(default="", description="The receiver whose Authentication-Results are trusted")
    banners: tuple[Annotated[str, Field(min_length=4, max_length=2000)], ...] = Field(
        default=(), description="Warnings that your gateway adds to outside mail"
    )
    colleagues: tuple[AddressOrDomain, ...] = Field(
        default=(), description="The team's own addresses and domains. Only authenticated mail counts"
    )
    actions: tuple[Name, ...] | None = Field(default=None, description=_ACTIONS)
    approvers: tuple[Name, ...] | None = Field(default=None, description=_APPROVERS)


class Hours(Section):
    days: tuple[Day, ...] = Field(default=("mon", "tue", "wed", "thu", "fri"), min_length=1)
    opens: TimeOfDay = time(9)
    closes: TimeOfDay = time(18)
    timezone: Zone | None = Field(default=None, description="Defaults to the mailbox's")
    holidays: str = Field(
        default="", description="Closed on this country's public holidays, such as JP or US-CA"
    )
    closures: tuple[date, ...] = ()

    @model_validator(mode="after")
    def _opens_first(self) -> Self:
        if self.opens >= self.closes:
            raise ValueError("opens must be earlier than closes")
        return self


class FurtherMailbox(Section):
    """What it leaves out is as for the main one, except aliases, actions and approvers."""

    address: Address
    name: str | None = None
    aliases: tuple[Address, ...] = ()
    signature: dict[Language, str] = {}
    authserv_id: str | None = None
    hours: Hours | None = None
    sends_per_hour: int | None = Field(default=None, ge=1)
    actions: tuple[Name, ...] | None = Field(default=None, description=_ACTIONS)
    approvers: tuple[Name, ...] | None = Field(default=None, description=_APPROVERS)
    slack_channel: str = Field(default="", pattern=r"^([CG][A-Z0-9]+)?$", description="The channel's id")


class Limits(Section):
    retention_days: float | None = Field(default=None, gt=0, description="Ended cases are erased after this")
    sends_per_hour: int = Field(default=200, ge=1)
    policy_replies_per_address: int = Field(
        default=3, ge=0, description="In 24 hours; past it a person is asked"
    )
    approval_hours: float = Field(
        default=16, gt=0, le=2000, description="Business hours until a proposal expires"
    )
    reply_hours: float | None = Field(
        default=None, gt=0, le=2000, description="The reply target, in business hours"
    )
    recipients: int = Field(default=10_000, ge=1, description="The most people that one approval can cover")
    bulk_sends_per_hour: int = Field(default=5000, ge=1)


class Budgets(Section):
    steps: int = Field(default=8, ge=1, description="Model requests for one decision")
    tokens: int = Field(default=60_000, ge=1)
    seconds: float = Field(default=120, gt=0)
    tokens_per_day: int = Field(default=5_000_000, ge=1)
    mails_per_sender: int = Field(default=20, ge=1, description="One sender's mails that a model reads a day")


class Autonomy(Section):
    """When an action set to `earned` is approved by policy."""

    threshold: float = Field(default=0.95, gt=0, lt=1)
    sample: float = Field(default=0.1, gt=0, le=1, description="The share that still goes to a person")


class Approver(Section):
    name: str = ""
    slack: str = Field(default="", description="Slack member id, such as U012AB3CD")
    # The released form stays in the schema, beside the wider one.
    language: Literal["en", "ja"] | Language | None = None
    edits_playbook: bool = Field(default=False, description="May change the playbook's words in the console")
    mailboxes: tuple[Name, ...] | None = Field(default=None, description="The only ones that they see")
