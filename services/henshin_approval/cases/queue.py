"""The view's tables for the queue and its search.

Search scans plain text. A word index would miss two-letter Japanese words, and SQLite's keeps erased
words in its file.
"""

import sqlite3
from collections.abc import Iterator

from henshin_approval.conversations.rows import Conversation
from henshin_contracts import (
    Case,
    Mail,
    Member,
    NoReply,
    Noted,
    Observed,
    Prepared,
    Received,
    Replied,
    Settled,
    Signal,
)
from henshin_contracts.transitions import about_cc
from henshin_runtime.views.search import SEARCHED_LETTERS, searched_text


def reason_code(case: Case) -> str:
    """The code behind `case.reason`, by which it can be said in Japanese."""
    if case.state == "escalated" and case.open_round:
        return getattr(case.open_round.outcome, "code", "")
    settled = case.latest(Settled)
    return settled.code if settled and settled.reason == case.reason else ""


def _searchable(case: Case, received: Received) -> Iterator[str]:
    yield from (case.id, received.trace_id)
    match received.trigger:
        case Mail() as mail:
            yield from (mail.from_name, mail.from_address, mail.reply_to, mail.subject, mail.message_id)
            yield from mail.others
            yield from (attachment.name for attachment in mail.attachments)
            yield from (mail.text[:SEARCHED_LETTERS], mail.attachment_words)
        case Signal() as signal:
            yield from (signal.name, signal.event_id, *map(str, signal.fields.values()))
        case Member() as member:
            yield member.address
    yield from (one.text[:SEARCHED_LETTERS] for one in case.events if isinstance(one, Noted | Replied))
    yield from (name for replied in case.all(Replied) for name in replied.attachments)
    if command := case.command:
        yield from (command.action, command.message_id)
        yield from (command.to, *command.cc, command.subject)
        yield from (attachment.name for attachment in command.attachments)
        yield "" if command.automatic else command.own_text[:SEARCHED_LETTERS]


def _thread_root(mail: Mail | None) -> str | None:
    if mail is None or mail.kind != "human":
        return None
    return next(iter(mail.references), "") or mail.in_reply_to or mail.message_id or None


class Queue:
    """Keeps each case's queue row and search text. Goes after `ConversationList`, whose table it indexes."""

    schema = """
    CREATE TABLE queue (
        number INTEGER PRIMARY KEY, case_id TEXT NOT NULL UNIQUE, no_reply INTEGER, code TEXT,
        flags TEXT, name TEXT, preview TEXT, root TEXT);
    CREATE INDEX queue_by_root ON queue (root) WHERE root IS NOT NULL;
    CREATE INDEX queue_of_no_reply ON queue (case_id) WHERE no_reply;
    CREATE TABLE queue_text (number INTEGER PRIMARY KEY, text BLOB);
    -- These hold all that the tabs ask, so counting and filtering read no rows.
    CREATE INDEX queue_by_priority ON conversations (
        rank, waiting_since, id, snoozed_until, owner, mailbox, waiting) WHERE waiting;
    CREATE INDEX queue_by_wait ON conversations (
        waiting_since, snoozed_until, owner, mailbox, waiting) WHERE waiting;
    CREATE INDEX queue_by_person ON conversations (
        person, waiting_since, snoozed_until, owner, mailbox, waiting) WHERE waiting;
    CREATE INDEX queue_by_case ON conversations (case_id);
    """

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        received, mail, prepared = case.latest(Received), case.mail, case.open_round
        bounces = (seen for seen in case.all(Observed) if seen.effect == "bounced")
        bounced = any(not about_cc(seen, case.latest(Prepared)) for seen in bounces)
        (number,) = db.execute(
            """INSERT INTO queue VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (case_id) DO UPDATE
               SET no_reply = ?2, code = ?3, flags = ?4, name = ?5, preview = ?6, root = ?7
               RETURNING number""",
            (
                case.id,
                case.state == "awaiting_approval"
                and prepared is not None
                and isinstance(prepared.outcome, NoReply),
                reason_code(case),
                " ".join(prepared.flags) if prepared else "bounced" if bounced else "",
                mail.from_name[:100] if mail else "",
                " ".join(mail.text[:160].split()) if mail else "",
                _thread_root(mail),
            ),
        ).fetchone()
        text = searched_text(_searchable(case, received)) if received else case.id
        db.execute(
            "INSERT INTO queue_text VALUES (?1, ?2) ON CONFLICT DO UPDATE SET text = ?2 WHERE text != ?2",
            (number, text.encode()),
        )


def same_thread(db: sqlite3.Connection, conversation: Conversation) -> list[Conversation]:
    """The conversations that other addresses or mailboxes have in this one's mail thread."""
    cases = "queue JOIN conversation_cases USING (case_id)"
    query = f"""SELECT * FROM conversations WHERE (address != ?2 OR mailbox != ?3) AND id IN (
                    SELECT conversation FROM {cases}
                    WHERE root IN (SELECT root FROM {cases} WHERE conversation = ?1)) LIMIT 10"""
    values = (conversation.id, conversation.address, conversation.mailbox)
    return [Conversation.from_row(row) for row in db.execute(query, values)]
