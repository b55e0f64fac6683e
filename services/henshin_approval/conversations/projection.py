"""Folds cases into conversations, one row each. The schema's comments say what the columns mean."""

import json
import sqlite3
from dataclasses import dataclass, field

from henshin_contracts import (
    Assigned,
    Case,
    Erased,
    Event,
    Merged,
    Noted,
    Notified,
    Received,
    Reminded,
    Resolved,
    Reviewed,
    Snoozed,
    Tagged,
)
from henshin_contracts.playbook.values import Priority
from henshin_contracts.transitions import NEEDS_A_PERSON

RANKS: dict[Priority, int] = {"urgent": 0, "high": 1, "normal": 2, "low": 3}
"""Lower ranks come first in the queue."""

# A case's standing. The newest case of the highest standing is its conversation's current one.
_IGNORED, _SUPERSEDED, _ENDED, _MOVING, _WAITING = range(5)
_CLOSED = "closed"


class ConversationList:
    schema = """
    CREATE TABLE conversations (
        id TEXT PRIMARY KEY,
        case_id TEXT NOT NULL,  -- the current case: the newest that needs a person, else the newest
        state TEXT,             -- that case's
        waiting INTEGER,        -- 1 while that case needs a person, snoozed or not
        parent TEXT,            -- the manifest's case, for one of its recipients
        address TEXT, mailbox TEXT, subject TEXT,
        person TEXT AS (iif(instr(address, '+'),  -- the address without its +tag
            substr(address, 1, instr(address, '+') - 1) || substr(address, instr(address, '@')),
            address)) STORED,
        owner TEXT,             -- an approver's name, or ''
        waiting_since REAL,     -- when the oldest unanswered mail arrived; NULL once all is answered
        latest_at REAL,         -- when the newest case arrived
        rank INTEGER,           -- the priority, as in RANKS
        tags TEXT,              -- a JSON list
        snoozed_until REAL,     -- out of the queue until then; NULL if not snoozed
        back_at REAL,           -- when a snooze or a wait for the customer ends
        snooze TEXT,            -- that Snoozed event
        mails INTEGER);
    CREATE INDEX conversations_waiting ON conversations (rank, waiting_since) WHERE waiting;
    CREATE INDEX conversations_by_state ON conversations (state, latest_at);
    CREATE INDEX conversations_by_time ON conversations (latest_at);
    CREATE INDEX conversations_by_address ON conversations (address);
    CREATE INDEX conversations_by_owner ON conversations (owner) WHERE owner != '';
    CREATE INDEX conversations_coming_back ON conversations (back_at) WHERE back_at IS NOT NULL;
    CREATE TABLE conversation_tags (
        tag TEXT, conversation TEXT, PRIMARY KEY (conversation, tag)) WITHOUT ROWID;
    CREATE INDEX conversations_by_tag ON conversation_tags (tag);
    CREATE TABLE conversation_cases (
        number INTEGER PRIMARY KEY, case_id TEXT NOT NULL UNIQUE, conversation TEXT NOT NULL,
        state TEXT, standing INTEGER, parent TEXT, address TEXT, mailbox TEXT, subject TEXT, arrived REAL,
        written REAL,           -- when we took in the customer's mail; NULL for any other case
        marks TEXT);            -- what its events set on the conversation
    CREATE INDEX cases_of_conversation ON conversation_cases (conversation);
    CREATE TABLE merges (conversation TEXT PRIMARY KEY, target TEXT) WITHOUT ROWID;
    CREATE TABLE mentions (
        approver TEXT, case_id TEXT, note TEXT, at REAL,  -- only those that are not read yet
        PRIMARY KEY (case_id, note, approver)) WITHOUT ROWID;
    CREATE INDEX mentions_of_approver ON mentions (approver);
    """

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        known = conversation_of(db, case.id)
        if case.latest(Erased):
            db.execute("DELETE FROM conversation_cases WHERE case_id = ?", (case.id,))
            db.execute("DELETE FROM mentions WHERE case_id = ?", (case.id,))
            if known:
                _refresh(db, known)
            return
        summary, received = case.summary(), case.latest(Received)
        # A released follow-up names no thread, only its parent.
        inherited = received and received.follow_up and conversation_of(db, received.follow_up.parent)
        conversation = known or inherited or _merged_into(db, summary.conversation)
        from_customer = received and case.mail and case.mail.kind == "human" and not received.follow_up
        db.execute(
            """INSERT OR REPLACE INTO conversation_cases VALUES (
               (SELECT number FROM conversation_cases WHERE case_id = ?1),
               ?1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (
                case.id,
                conversation,
                case.state,
                _standing(case),
                summary.parent if case.mail is None else None,
                summary.address.lower(),
                summary.mailbox,
                summary.subject[:200],
                summary.received_at.timestamp(),
                received.at.timestamp() if received and from_customer else None,
                _marks(case),
            ),
        )
        _update_mentions(db, case)
        for merged in case.all(Merged):
            _merge(db, _merged_into(db, merged.conversation), _merged_into(db, merged.into))
        _refresh(db, _merged_into(db, conversation))


def conversation_of(db: sqlite3.Connection, case: str) -> str | None:
    """The id of the case's conversation. None for a case that is erased, or not in the view yet."""
    row = db.execute("SELECT conversation FROM conversation_cases WHERE case_id = ?", (case,)).fetchone()
    return row[0] if row else None


def _standing(case: Case) -> int:
    # Its closing verdict follows within a second.
    withdrawn = case.withdrawal and (case.open_round or case.state == "closed")
    if withdrawn and case.withdrawal and case.withdrawal.effect == "superseded":
        # A follow-up of ours holds no mail that still waits for an answer.
        return _IGNORED if (one := case.latest(Received)) and one.follow_up else _SUPERSEDED
    if case.state == "ignored":
        return _IGNORED
    if withdrawn or case.state in ("sent", "closed"):
        return _ENDED
    return _WAITING if case.state in NEEDS_A_PERSON else _MOVING


def _marks(case: Case) -> str | None:
    kept = [
        [event.at.timestamp(), event.name, fields]
        for event in case.events
        if (fields := _mark_fields(event)) is not None
    ]
    if case.latest(Snoozed) and _standing(case) == _ENDED:
        endings = [*case.all(Reviewed), *case.all(Resolved)]
        kept += [[max(one.at for one in endings).timestamp(), _CLOSED, {}]] if endings else []
    return json.dumps(kept) if kept else None


def _mark_fields(event: Event) -> dict[str, object] | None:
    if isinstance(event, Received):
        return event.rules.model_dump() if event.rules else None
    return (
        event.model_dump(mode="json") if isinstance(event, Assigned | Tagged | Snoozed | Reminded) else None
    )


@dataclass
class _Marks:
    owner: str = ""
    priority: Priority = "normal"
    tags: dict[str, None] = field(default_factory=dict)
    snooze: Snoozed | None = None


def _folded_marks(cases: list[sqlite3.Row]) -> _Marks:
    """Folds the cases' changes into the conversation's marks.

    Later changes win, but a rule does not overrule a person.
    """
    marks, set_by_person = _Marks(), False
    changes = [change for case in cases if case["marks"] for change in json.loads(case["marks"])]
    for _, name, fields in sorted(changes, key=lambda change: change[0]):
        if name == Received.name:
            marks.owner = marks.owner or fields["owner"]
            marks.tags |= dict.fromkeys(fields["tags"])
            marks.priority = marks.priority if set_by_person else fields["priority"] or marks.priority
        elif name == Assigned.name:
            marks.owner = fields["owner"]
        elif name == Tagged.name:
            marks.tags = {
                tag: None for tag in (*marks.tags, *fields["added"]) if tag not in fields["removed"]
            }
            marks.priority = fields["priority"] or marks.priority
            set_by_person |= bool(fields["priority"])
        elif name == Snoozed.name:
            marks.snooze = Snoozed.model_validate(fields) if fields["until"] else None
        elif name == _CLOSED:
            # What was put off has been dealt with after all.
            marks.snooze = marks.snooze if marks.snooze and marks.snooze.if_unanswered else None
        elif marks.snooze and marks.snooze.key == fields["key"]:
            marks.snooze = None
    if marks.snooze and any((case["written"] or 0) > marks.snooze.at.timestamp() for case in cases):
        marks.snooze = None
    return marks


def _waiting_since(cases: list[sqlite3.Row]) -> float | None:
    """The arrival of the oldest case that is open, or that an open one has superseded."""
    times: list[float] = []
    superseded: list[float] = []
    for case in cases:
        if case["standing"] == _SUPERSEDED:
            superseded.append(case["arrived"])
        elif case["standing"] != _IGNORED:
            times += [*superseded, case["arrived"]] if case["standing"] > _ENDED else []
            superseded = []
    return min(times, default=None)


def _refresh(db: sqlite3.Connection, conversation: str) -> None:
    query = "SELECT * FROM conversation_cases WHERE conversation = ? ORDER BY number"
    cases = db.execute(query, (conversation,)).fetchall()
    db.execute("DELETE FROM conversation_tags WHERE conversation = ?", (conversation,))
    if not cases:
        db.execute("DELETE FROM conversations WHERE id = ?", (conversation,))
        return
    current = max(cases, key=lambda case: (case["standing"], case["number"]))
    marks = _folded_marks(cases)
    snooze = marks.snooze
    back_at = snooze.until.timestamp() if snooze and snooze.until else None
    db.execute(
        f"INSERT OR REPLACE INTO conversations VALUES ({', '.join('?' * 17)})",
        (
            conversation,
            *(current["case_id"], current["state"], current["standing"] == _WAITING, current["parent"]),
            *(current["address"], current["mailbox"], cases[0]["subject"] or current["subject"]),
            marks.owner.rpartition(":")[2],
            _waiting_since(cases),
            max(case["arrived"] for case in cases),
            RANKS[marks.priority],
            json.dumps(list(marks.tags), ensure_ascii=False),
            back_at if snooze and not snooze.if_unanswered else None,
            back_at,
            snooze.model_dump_json() if snooze else None,
            sum(case["written"] is not None for case in cases),
        ),
    )
    db.executemany("INSERT INTO conversation_tags VALUES (?, ?)", ((tag, conversation) for tag in marks.tags))


def _merged_into(db: sqlite3.Connection, conversation: str) -> str:
    row = db.execute("SELECT target FROM merges WHERE conversation = ?", (conversation,)).fetchone()
    return row[0] if row else conversation


def _merge(db: sqlite3.Connection, source: str, target: str) -> None:
    if source != target:
        db.execute("UPDATE merges SET target = ? WHERE target = ?", (target, source))
        db.execute("INSERT INTO merges VALUES (?, ?)", (source, target))
        db.execute("UPDATE conversation_cases SET conversation = ? WHERE conversation = ?", (target, source))
        _refresh(db, source)


def _update_mentions(db: sqlite3.Connection, case: Case) -> None:
    for note in case.all(Noted):
        read = {one.where for one in case.all(Notified) if one.what == f"read-{note.key}"}
        for approver in note.mentions:
            row = (approver, case.id, note.key)
            if approver in read:
                db.execute("DELETE FROM mentions WHERE approver = ? AND case_id = ? AND note = ?", row)
            else:
                db.execute("INSERT OR IGNORE INTO mentions VALUES (?, ?, ?, ?)", (*row, note.at.timestamp()))
