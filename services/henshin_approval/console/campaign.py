"""Gathers what the page of a send to several people shows besides its samples."""

from henshin_approval.cases import members
from henshin_contracts import Case, Decided, Manifest, Playbook, Prepared
from henshin_contracts.playbook import Comparison, Segment
from henshin_runtime.clock import utc_now
from henshin_runtime.playbook.hours import next_open
from henshin_runtime.views.view import View


def rule_of(segment: Segment) -> list[str]:
    """Each condition as the playbook writes it."""
    lines: list[str] = []
    for column, rule in segment.where.items():
        if isinstance(rule, Comparison):
            given = rule.model_dump(mode="json", exclude_defaults=True)
            lines += (f"{column}.{key} = {value}" for key, value in given.items())
        else:
            lines.append(f"{column} = {rule}")
    return lines


def campaign_card(view: View, case: Case, playbook: Playbook) -> dict[str, object]:
    prepared, decided = case.latest(Prepared), case.latest(Decided)
    if not (prepared and decided and isinstance(prepared.outcome, Manifest)):
        return {"members": {}, "only_doubts": False}
    action, segment = (
        playbook.actions.get(prepared.outcome.action),
        playbook.segments.get(decided.scope.segment),
    )
    hours = action.hours if action else None
    progress = members.progress(view.db, case.id)
    return {
        "members": progress,
        "only_doubts": members.only_doubts(case, progress),
        "member_effects": members.members_effects(view.db, case.id),
        "waits": members.reasons(view.db, case.id, "scheduled"),
        "failures": members.reasons(view.db, case.id, "failed"),
        "segment_name": decided.scope.segment,
        "segment": segment,
        "rule": rule_of(segment) if segment else [],
        "sending_hours": hours,
        "opens": next_open(hours, playbook.mailbox.timezone, utc_now()) if hours else None,
    }
