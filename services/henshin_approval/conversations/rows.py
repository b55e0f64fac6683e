"""Reads conversations from the view. The queue's own queries use the columns in `projection`."""

import json
import sqlite3
from datetime import UTC, datetime
from typing import NamedTuple

from henshin_approval.conversations.projection import RANKS
from henshin_contracts import Case, CaseSummary, Playbook, Snoozed, State
from henshin_contracts.playbook.values import Priority
from henshin_runtime.playbook.reply_target import reply_due
from henshin_runtime.views.view import View

IN_QUEUE = "waiting AND coalesce(snoozed_until, 0) <= :now"
"""SQL for the conversations that a person should look at now."""
OVERDUE = f"{IN_QUEUE} AND waiting_since <= :overdue_before"
"""The due time is not stored, so a changed target applies at once. See `reply_target.overdue_before`."""

_PRIORITIES = {rank: priority for priority, rank in RANKS.items()}
_OF_CASE = "SELECT conversation FROM conversation_cases WHERE case_id = ?"


class Conversation(NamedTuple):
    id: str
    case: str
    """The current case."""
    state: State
    waiting: bool
    """The current case needs a person."""
    address: str
    mailbox: str
    subject: str
    owner: str
    waiting_since: datetime | None
    latest_at: datetime
    priority: Priority
    tags: tuple[str, ...]
    snooze: Snoozed | None
    """A snooze, or with `if_unanswered` a wait for the customer."""
    mails: int

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Conversation":
        """Builds one from a row with all columns of `conversations`."""
        return cls(
            *(row["id"], row["case_id"], row["state"], bool(row["waiting"])),
            *(row["address"], row["mailbox"], row["subject"], row["owner"]),
            datetime.fromtimestamp(row["waiting_since"], UTC) if row["waiting_since"] else None,
            datetime.fromtimestamp(row["latest_at"], UTC),
            _PRIORITIES[row["rank"]],
            tuple(json.loads(row["tags"])),
            Snoozed.model_validate_json(row["snooze"]) if row["snooze"] else None,
            row["mails"],
        )

    def due(self, playbook: Playbook) -> datetime | None:
        """When the reply target runs out. None without a target, or once all is answered."""
        return reply_due(playbook.at(self.mailbox), self.waiting_since) if self.waiting_since else None


def find_conversation(db: sqlite3.Connection, case: str) -> Conversation | None:
    """The conversation of a case, given its whole id. None for an erased case."""
    row = db.execute(f"SELECT * FROM conversations WHERE id = ({_OF_CASE})", (case,)).fetchone()
    return Conversation.from_row(row) if row else None


def conversations_with(db: sqlite3.Connection, address: str, limit: int = 20) -> list[Conversation]:
    """One reply address's conversations, newest first."""
    query = "SELECT * FROM conversations WHERE address = ? ORDER BY latest_at DESC LIMIT ?"
    return [Conversation.from_row(row) for row in db.execute(query, (address.lower() or None, limit))]


def case_ids(db: sqlite3.Connection, conversation: str) -> list[str]:
    """Lists the conversation's cases, in the order in which they were taken in."""
    query = "SELECT case_id FROM conversation_cases WHERE conversation = ? ORDER BY number"
    return [row[0] for row in db.execute(query, (conversation,))]


def cases_in(view: View, conversation: str) -> list[Case]:
    return list(filter(None, map(view.case, case_ids(view.db, conversation))))


def with_conversation(db: sqlite3.Connection, summary: CaseSummary) -> CaseSummary:
    """Adds what the case's own events cannot tell: its conversation after merges, and the owner."""
    query = f"SELECT id, owner FROM conversations WHERE id = ({_OF_CASE})"
    row = db.execute(query, (summary.id,)).fetchone()
    return summary.model_copy(update={"conversation": row[0], "owner": row[1]}) if row else summary


def mentioned_in(db: sqlite3.Connection, approver: str) -> list[Conversation]:
    """The conversations with a note that names the approver, who has not opened them since."""
    rows = db.execute(
        """SELECT * FROM conversations WHERE id IN (
               SELECT conversation FROM mentions JOIN conversation_cases USING (case_id) WHERE approver = ?)
           ORDER BY latest_at DESC""",
        (approver,),
    )
    return [Conversation.from_row(row) for row in rows]
