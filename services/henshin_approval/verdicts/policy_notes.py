"""Tells a person why policy left a reply to them, and when it sent the one that the customer is answering."""

from henshin_approval.verdicts import track_record
from henshin_contracts import Case, Command, Notified, Playbook, Received
from henshin_runtime.i18n import Translator
from henshin_runtime.views.view import View


def policy_notes(view: View, case_id: str, playbook: Playbook, _: Translator) -> list[str]:
    case, notes = view.case(case_id), []
    if case is None:
        return []
    if _is_sample(view, case, playbook):
        notes.append(_("Policy could send this, but it is one of the samples that a person checks."))
    if (
        case.open_round
        and case.open_round.round == 1
        and any(one.reference.get("cause") == "cap" for one in case.all(Notified))
    ):
        notes.append(
            _("Policy could send this, but has already answered this address as often as it may today.")
        )
    received = case.latest(Received)
    earlier = view.case(received.last_reply) if received and received.last_reply else None
    if earlier and earlier.approved_by.startswith("policy:"):
        notes.append(_("Policy sent our last reply in this conversation. No person saw it first."))
    return notes


def _is_sample(view: View, case: Case, playbook: Playbook) -> bool:
    prepared = case.open_round
    if prepared is None or prepared.round > 1 or prepared.flags or not isinstance(prepared.outcome, Command):
        return False
    action = playbook.actions.get(prepared.outcome.action)
    if not (
        action and action.ask == "earned" and track_record.sampled(prepared.digest, playbook.autonomy.sample)
    ):
        return False
    record = track_record.record_of(view.db, prepared.outcome.template, prepared.author)
    return track_record.lower_bound(*record) >= playbook.autonomy.threshold
