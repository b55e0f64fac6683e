"""Keeps an approver to the mailboxes that the playbook gives them."""

from henshin_contracts import Case, Playbook
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason


def require_access(playbook: Playbook, by: str, case: Case) -> Case:
    if not playbook.may_see(by, case.mailbox):
        raise Refused("forbidden", stored_reason("This case is in a mailbox that is not one of yours."))
    return case
