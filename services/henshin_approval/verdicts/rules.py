"""The one set of verdict rules, for the console, Slack and the command line."""

from datetime import datetime

from henshin_contracts import (
    Answer,
    Case,
    Decided,
    Escalation,
    Manifest,
    Prepared,
    Refusal,
    Reviewed,
    Settled,
)
from henshin_contracts.events import Verdict
from henshin_contracts.transitions import withdrawal_reason

SHORTEST_DIGEST = 8
LONGEST_TEXT = 50_000
LONGEST_NOTE = 4000
_NEVER_TRIED = (
    "suppressed",
    "window_closed",
    "action_not_permitted",
    "right_lost",
    "later_round",
    "newer_mail",
)


def already_decided(first: Reviewed) -> Refusal:
    return Refusal(code="already_decided", reason=f"Already {first.verdict.replace('_', ' ')} by {first.by}.")


def open_round(case: Case) -> Prepared | Refusal:
    if prepared := case.open_round:
        return prepared
    if first := case.latest(Reviewed):
        return already_decided(first)
    return Refusal(code="nothing_to_decide", reason=f"Nothing waits for a verdict: the case is {case.state}.")


def judge(
    case: Case, digest: str, verdict: Verdict, note: str, answer: Answer | None, now: datetime
) -> Prepared | Refusal:
    """The round that a person's verdict applies to, or why it does not count."""
    prepared = open_round(case)
    if isinstance(prepared, Refusal):
        return prepared
    if len(digest) < SHORTEST_DIGEST:
        return Refusal(
            code="short_digest", reason=f"Give at least {SHORTEST_DIGEST} characters of the digest."
        )
    if not prepared.digest.startswith(digest):
        return Refusal(
            code="stale", reason="That digest is not the case's current content. Look at it again."
        )
    if case.withdrawal:
        return Refusal(code="withdrawn", reason=withdrawal_reason(case.withdrawal))
    if prepared.expires_at and now >= prepared.expires_at:
        return Refusal(code="expired", reason="The proposal has expired, and comes back as an escalation.")
    if verdict == "approved" and isinstance(prepared.outcome, Escalation | Refusal):
        return Refusal(
            code="no_proposal", reason="The case is escalated and has no reply to approve. Answer it."
        )
    if verdict == "revise" and not note.strip():
        return Refusal(code="note_missing", reason="Say what should change.")
    if len(note) > LONGEST_NOTE:
        return Refusal(code="too_long", reason=f"A note can have {LONGEST_NOTE:,} characters.")
    return (_check_answer(case, prepared, answer) if verdict == "edited" else None) or prepared


def _check_answer(case: Case, prepared: Prepared, answer: Answer | None) -> Refusal | None:
    if isinstance(prepared.outcome, Manifest):
        return Refusal(code="not_editable", reason="A send to several people cannot be edited. Deny it.")
    if answer is None or bool(answer.action) == bool(answer.text.strip()):
        return Refusal(code="answer_missing", reason="Pick an action or write a reply, but not both.")
    if len(answer.text) > LONGEST_TEXT:
        return Refusal(code="too_long", reason=f"A reply can have {LONGEST_TEXT:,} characters.")
    if not set(answer.cc) <= set(case.mail.others if case.mail else ()):
        return Refusal(code="cc_not_permitted", reason="Only people whom the mail itself named can be on Cc.")
    return None


def can_revise(case: Case) -> bool:
    """Whether the case's proposal can be revised, which only a model can do.

    Asking the local decider would throw it away.
    """
    return any(not one.deliberation.decider.startswith(("local", "rule")) for one in case.all(Decided))


def may_have_gone_out(case: Case) -> bool:
    """Whether the mail may have been sent.

    False where every attempt ended in a definite no, so that "it was sent" cannot be true.
    """
    return any(
        one.result == "unknown" or (one.result == "withheld" and one.code not in _NEVER_TRIED)
        for one in case.all(Settled)
    )


def doubtful_attempt(case: Case, attempt: int | None) -> Settled | Refusal:
    """The attempt that a person's resolution applies to."""
    settled = case.latest(Settled)
    if settled is None or case.state not in ("delivery_unknown", "failed"):
        return Refusal(
            code="nothing_to_resolve", reason=f"No delivery is in doubt: the case is {case.state}."
        )
    if attempt not in (None, settled.attempt):
        return Refusal(code="stale", reason="There has been a newer attempt. Look at the case again.")
    return settled
