"""Sums up the recipients' own cases of a send to several people."""

import sqlite3
from collections import Counter

from henshin_contracts import Case, CaseSummary, Settled
from henshin_contracts.transitions import NEEDS_A_PERSON


def progress(db: sqlite3.Connection, parent: str) -> dict[str, int]:
    """How many of a manifest's members are in each state."""
    return dict(db.execute("SELECT state, count(*) FROM cases WHERE parent = ? GROUP BY state", (parent,)))


def only_doubts(case: Case, progress: dict[str, int]) -> bool:
    """Whether sending again could do nothing, since each member that is left needs a person's own look."""
    last = case.latest(Settled)
    return (
        bool(last and last.code == "manifest") and "delivery_unknown" in progress and "failed" not in progress
    )


def members_effects(db: sqlite3.Connection, parent: str) -> dict[str, int]:
    """For how many recipients each effect was observed."""
    query = """SELECT case_id, name FROM cases JOIN events ON case_id = id
               WHERE parent = ? AND name LIKE 'observed.%'"""
    # An observation's slot is its effect, and then perhaps a key.
    seen = {(case, name.split(".")[1].partition("-")[0]) for case, name in db.execute(query, (parent,))}
    return Counter(effect for _, effect in seen)


def reasons(db: sqlite3.Connection, parent: str, state: str) -> list[tuple[str, int]]:
    """The commonest reasons of the members in a state, with how many have each."""
    query = "SELECT json_extract(summary, '$.reason') FROM cases WHERE parent = ? AND state = ?"
    return Counter(row[0] for row in db.execute(query, (parent, state))).most_common(3)


def with_progress(db: sqlite3.Connection, case: CaseSummary) -> CaseSummary:
    """Says in a manifest's reason how far its members have come, and why they wait or have failed."""
    if not case.recipients or not (members := progress(db, case.id)):
        return case
    sent, reason = members.get("sent", 0), case.reason
    if case.state in ("working", "scheduled"):
        if case.state == "working" and "scheduled" in members:
            reason = reasons(db, case.id, "scheduled")[0][0]
        troubled = sum(members.get(state, 0) for state in NEEDS_A_PERSON)
        more = f", {troubled:,} for a person to look at" if troubled else ""
        reason = f"{reason} {sent:,} of {case.recipients:,} sent{more}."
    elif "failed" in members:
        reason = f"{reason} {reasons(db, case.id, 'failed')[0][0]}"
    elif sent == case.recipients:
        reason = f"Sent to {sent:,} of {sent:,} recipients."
    return case.model_copy(update={"reason": reason})
