"""Says who answered a case."""

from henshin_contracts import Case, Replied, Reviewed


def answered_by(case: Case) -> str:
    """Who approved the reply that went out, or the colleague who answered. Empty if nobody has."""
    if case.state == "sent":
        return next((one.by for one in reversed(case.all(Reviewed)) if one.verdict == "approved"), "")
    replied = case.all(Replied)
    return replied[0].by if replied and case.withdrawal and case.withdrawal.effect == "answered" else ""
