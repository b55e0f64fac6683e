"""The cases that the assistant may see, and their search. Automatic mail is not among them."""

import sqlite3
from collections.abc import Iterator

from henshin_contracts import Case, Mail, Member, Received, Signal, State
from henshin_contracts.triggers import UNREADABLE
from henshin_runtime.views.mailboxes import Mailboxes, among
from henshin_runtime.views.search import SEARCHED_LETTERS, folded, search_terms


def readable(mail: Mail) -> bool:
    return not any(flag in UNREADABLE for flag in mail.flags)


def _searchable(received: Received) -> Iterator[str]:
    match received.trigger:
        case Mail() as mail if readable(mail):
            yield from (mail.from_name, mail.from_address, mail.reply_to, mail.subject)
            yield from (attachment.name for attachment in mail.attachments)
            yield from (text[:SEARCHED_LETTERS] for text in (mail.text, *received.unanswered))
        case Signal() as signal:
            yield from (signal.name, *map(str, signal.fields.values()))


class MailIndex:
    schema = """
    CREATE TABLE mail_index (case_id TEXT PRIMARY KEY, at REAL, state TEXT, action TEXT, mailbox TEXT)
        WITHOUT ROWID;
    CREATE INDEX mail_index_by_time ON mail_index (at, state, action, mailbox);
    CREATE TABLE mail_words (case_id TEXT PRIMARY KEY, text TEXT);
    """

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        received = case.latest(Received)
        if received is None:
            db.execute("DELETE FROM mail_index WHERE case_id = ?", (case.id,))
            db.execute("DELETE FROM mail_words WHERE case_id = ?", (case.id,))
        elif not isinstance(received.trigger, Member) and (case.mail is None or case.mail.kind == "human"):
            row = (case.id, received.at.timestamp(), case.state, case.action, case.mailbox)
            db.execute("INSERT OR REPLACE INTO mail_index VALUES (?, ?, ?, ?, ?)", row)
            if not db.execute("SELECT 1 FROM mail_words WHERE case_id = ?", (case.id,)).fetchone():
                text = folded("\n".join(_searchable(received)))
                db.execute("INSERT INTO mail_words VALUES (?, ?)", (case.id, text))


def matching(
    db: sqlite3.Connection,
    limit: int,
    mailboxes: Mailboxes,
    *,
    words: str = "",
    state: State | None = None,
    action: str | None = None,
) -> tuple[int, list[str]]:
    """How many cases have all the words, and the newest of them."""
    terms = search_terms(words)
    tables = "mail_index JOIN mail_words USING (case_id)" if terms else "mail_index"
    tests = [("instr(text, ?)", term) for term in terms]
    tests += [(f"{name} = ?", value) for name, value in (("state", state), ("action", action)) if value]
    rows = db.execute(
        f"""SELECT case_id, count(*) OVER () FROM {tables}
            WHERE {" AND ".join([among(mailboxes), *(test for test, _ in tests)])}
            ORDER BY at DESC LIMIT {limit}""",
        [value for _, value in tests],
    ).fetchall()
    return rows[0][1] if rows else 0, [row[0] for row in rows]


def starting_with(db: sqlite3.Connection, start: str) -> list[str]:
    query = "SELECT case_id FROM mail_index WHERE case_id >= ?1 AND case_id < ?1 || '~' LIMIT 2"
    return [row[0] for row in db.execute(query, (start,))]
