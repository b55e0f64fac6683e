"""The values of the claim protocol: what is to be sent, and how an attempt ended."""

from datetime import datetime
from typing import NamedTuple

from henshin_contracts import Command
from henshin_contracts.events import Result


class AttemptResult(NamedTuple):
    """How an attempt ended."""

    result: Result
    code: str = ""
    reason: str = ""
    retry_at: datetime | None = None


class PolicyApproval(NamedTuple):
    rule: str
    right: str
    """The key of the template's right."""
    proposed_at: datetime


class Approved(NamedTuple):
    """A command whose verdict has been verified."""

    case: str
    round: int
    command: Command
    parent: str = ""
    """The manifest's case, for a member."""
    policy: PolicyApproval | None = None
    """Unless a person has approved the mail, or has asked since for it to be sent."""
