"""Finds the customers' mails that the playbook's pages name by their cases."""

from collections.abc import Iterable

from henshin_contracts import Mail
from henshin_runtime.views.view import View

_OFFERED = 8


def mails_of(view: View, cases: Iterable[str]) -> dict[str, Mail | None]:
    """None for a case that is erased, or holds no mail from a person."""
    found = ((case_id, view.case(case_id)) for case_id in cases)
    return {
        case_id: case.mail if case and case.mail and case.mail.kind == "human" else None
        for case_id, case in found
    }


def recently_ended_with(view: View, action: str) -> list[str]:
    rows = view.db.execute(
        """SELECT id FROM cases WHERE action = ? AND state IN ('sent', 'closed') AND sender != ''
           ORDER BY number DESC LIMIT ?""",
        (action, _OFFERED),
    )
    return [row["id"] for row in rows]
