"""Decides what follows a verdict. Only `send` and `send_manifest` can make a mail leave."""

from typing import Literal, NamedTuple

from henshin_contracts import Command, Manifest, Prepared, Reviewed, outcome_digest

Step = Literal["send", "send_manifest", "next_round", "escalate", "withhold", "halt_manifest", "nothing"]


class Facts(NamedTuple):
    signed: bool
    """A key that this executor trusts has signed the verdict."""
    claimed: bool
    """Sending has begun, so the mail may be out."""
    later_round: bool
    erased: bool


def next_step(prepared: Prepared, reviewed: Reviewed, facts: Facts) -> Step:
    outcome = prepared.outcome
    # What came after has replaced this verdict, even if its signature has become trusted since.
    if facts.later_round or facts.erased:
        return "nothing"
    if facts.signed and reviewed.digest == outcome_digest(prepared.case, prepared.round, outcome):
        if reviewed.verdict != "approved":
            return "next_round"
        if isinstance(outcome, Command):
            return "send"
        return "send_manifest" if isinstance(outcome, Manifest) else "nothing"
    if not facts.claimed:
        return "escalate"
    # The key was retired after sending began. A new round would invite a second mail.
    if isinstance(outcome, Command):
        return "withhold"
    return "halt_manifest" if isinstance(outcome, Manifest) else "nothing"
