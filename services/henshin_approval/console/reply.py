"""Gathers what the card of a case's reply shows: the proposal, the editor, and what can be done."""

import secrets

from henshin_approval.cases import queue
from henshin_approval.cases.drafts import Draft
from henshin_approval.console import editor
from henshin_approval.console.campaign import campaign_card
from henshin_approval.console.forms import MOST_BYTES
from henshin_approval.console.site import Visit
from henshin_approval.console.thread import is_open
from henshin_approval.conversations.actions import follow_up_actions
from henshin_approval.conversations.warnings import newer_template, recalled
from henshin_approval.menu import menu_for
from henshin_approval.verdicts.policy_notes import policy_notes
from henshin_approval.verdicts.rules import can_revise, may_have_gone_out
from henshin_contracts import NO_REPLY, Case, Decided, Manifest, Prepared, Received, Settled, Signal
from henshin_contracts.message import Scalar
from henshin_contracts.playbook import Action
from henshin_contracts.transitions import NEEDS_A_PERSON

_NOBODY_TO_WRITE_TO = ("empty_scope", "source_missing", "automatic_mail")


def known_arguments(case: Case, name: str, action: Action) -> dict[str, Scalar]:
    """What the form of an action starts with."""
    received, command = case.latest(Received), case.command
    if command and command.action == name:
        return command.arguments
    if received and isinstance(received.trigger, Signal):
        return received.trigger.fields
    return {**editor.arguments_in(case.mail, action)} if case.mail else {}


def can_write(case: Case) -> bool:
    """Free text needs one recipient whom we may answer."""
    if case.mail:
        return bool(case.mail.reply_to) and case.mail.kind == "human"
    decided = case.latest(Decided)
    if decided is None or decided.scope.kind == "segment" or len(decided.scope.customer_ids) != 1:
        return False
    return queue.reason_code(case) not in _NOBODY_TO_WRITE_TO


async def reply_card(visit: Visit, case: Case, own: Draft | None) -> dict[str, object]:
    """`own` is the person's draft of a reply."""
    site, playbook = visit.site, visit.site.service.playbooks.current
    prepared, decided = case.latest(Prepared), case.latest(Decided)
    manifest = prepared.outcome if prepared and isinstance(prepared.outcome, Manifest) else None
    under_way = case.state == "scheduled" or (manifest and not case.open_round and case.state == "working")
    current = decided if decided and prepared and decided.round == prepared.round else None
    draft = current.choice.draft if current else None
    action = playbook.actions.get(case.action or "")
    lookups = action.lookups.values() if action else ()
    menu, start = menu_for(case, playbook), editor.starting_point(case)
    edit = own if own and editor.differs(own, start) else None
    guesses = decided.deliberation.guesses if decided else ()
    return {
        "case": case,
        "summary": case.summary(),
        "code": queue.reason_code(case),
        "received": case.latest(Received),
        "prepared": prepared,
        "settled": case.latest(Settled),
        "asking": bool(case.open_round) and not case.withdrawal and case.state != "closed",
        "draft": draft,
        "deliberation": current.deliberation if current else None,
        "sources": [*(draft.citations if draft else ()), *(one.source for one in lookups)],
        "policy_notes": policy_notes(site.view, case.id, playbook, visit.formatter),
        "manifest": manifest,
        "link_target": action.link if action else "",
        **campaign_card(site.view, case, playbook),
        "can_cancel": bool(under_way) and not case.withdrawal,
        "can_write": can_write(case),
        "can_revise": bool(case.mail) and can_revise(case),
        "may_have_gone_out": may_have_gone_out(case),
        "menu": menu,
        "arguments": {name: known_arguments(case, name, one) for name, one in menu.items()},
        "guesses": [*(name for name in guesses if name in menu), NO_REPLY] if case.mail else [],
        "newer": await site.recorder.newer_mail(case) if case.state in NEEDS_A_PERSON else None,
        "newer_template": newer_template(case.command, playbook) if case.open_round else "",
        "follow_ups": follow_up_actions(playbook),
        "recalled": is_open(case) and recalled(site.view, case),
        "named_addresses": editor.addresses_in(case.mail) if case.mail else [],
        "quotes": editor.quotes(case),
        "edit": edit,
        "written": edit or start,
        "most_bytes": MOST_BYTES,
        "nonce": secrets.token_hex(8),
    }
