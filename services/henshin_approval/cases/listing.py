"""Lists conversations for the queue: tabs, filters, order, pages and search."""

import json
import re
import sqlite3
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from henshin_approval.conversations.rows import IN_QUEUE, OVERDUE, Conversation
from henshin_contracts import CaseSummary
from henshin_runtime.views.mailboxes import Mailboxes, among
from henshin_runtime.views.search import holds_term, search_terms

PAGE = 50
NOBODY = "-"
"""As the owner to filter by: conversations without one."""

_TABS = {
    "open": IN_QUEUE,
    "mine": f"{IN_QUEUE} AND owner = :me",
    "overdue": OVERDUE,
    # The plus keeps SQLite from walking everything that waits to find these few.
    "no_reply": f"+{IN_QUEUE} AND case_id IN (SELECT case_id FROM queue WHERE no_reply)",
    "mentions": """id IN (SELECT conversation FROM mentions JOIN conversation_cases USING (case_id)
                          WHERE approver = :me)""",
    "snoozed": "back_at > :now",
    # A large send would bury everything else. Its own page lists its members.
    "moving": "state IN ('working', 'scheduled') AND parent IS NULL",
    "sent": "state = 'sent' AND parent IS NULL",
    "policy": """EXISTS (SELECT 1 FROM conversation_cases AS own JOIN cases ON cases.id = own.case_id
                         WHERE conversation = conversations.id AND by_policy_at IS NOT NULL)""",
    "ignored": "state = 'ignored'",
    "all": "(parent IS NULL OR waiting)",
}
_WAITING = ("open", "mine", "overdue", "no_reply")
# With more conversations than this, a sender takes one row of these lists.
_FLOOD, _FOLDED = 5, ("open", "mine", "overdue")
_FILTERS = {
    "sender": "person = :sender",
    "owner": f"owner = iif(:owner = '{NOBODY}', '', :owner)",
    "tag": "id IN (SELECT conversation FROM conversation_tags WHERE tag = :tag)",
    "mailbox": "mailbox = :mailbox",
}
_CURSOR = re.compile(r"((?:\d{1,12}(?:\.\d{1,20})?~)+)(.+)", re.ASCII)
# Up to this many matches are looked up from the text. More are met soon enough in the list's own order.
_FEW_MATCHES = 2000
_BY_POLICY = "SELECT id FROM cases WHERE by_policy_at IS NOT NULL"
_MANY_BY_POLICY = f"{_BY_POLICY} LIMIT 1 OFFSET {_FEW_MATCHES}"


class Viewer(NamedTuple):
    me: str
    now: float
    overdue_before: float
    overdue_elsewhere: tuple[tuple[str, float], ...] = ()
    """The same, for each mailbox with hours of its own."""
    mailboxes: Mailboxes = None

    def applied(self, query: str) -> str:
        own = "".join(f"WHEN {among([name])} THEN {at!r} " for name, at in self.overdue_elsewhere)
        return query.replace(":overdue_before", f"CASE {own}ELSE :overdue_before END") if own else query


class Flood(NamedTuple):
    """One sender's conversations that a list shows as the first of them."""

    sender: str
    more: int


class Row(NamedTuple):
    conversation: Conversation
    case: CaseSummary
    name: str
    preview: str
    flags: list[str]
    code: str
    cursor: str
    flood: Flood | None


@dataclass(frozen=True)
class Listing:
    """One page of one list. A search or a parent overrides the tab."""

    tab: str = ""
    q: str = ""
    parent: str = ""
    owner: str = ""
    tag: str = ""
    mailbox: str = ""
    sender: str = ""
    sort: str = ""
    after: str = ""

    @classmethod
    def read(cls, query: str | Mapping[str, str]) -> "Listing":
        given = dict(parse_qsl(query)) if isinstance(query, str) else query
        listing = cls(**{one.name: given.get(one.name, "").strip() for one in fields(cls)})
        return listing if listing.tab in _TABS and listing.tab != "open" else replace(listing, tab="")

    def query(self, **changes: str) -> dict[str, str]:
        return {name: value for name, value in (asdict(self) | changes).items() if value}

    def __str__(self) -> str:
        return urlencode(self.query())

    @property
    def shown_tab(self) -> str:
        return "" if self.q or self.parent else self.tab or "open"

    @property
    def sorts(self) -> tuple[str, ...]:
        """The orders that this tab offers. The first is the default."""
        if self.shown_tab in _WAITING:
            return ("priority", "oldest", "newest")
        return ("soonest", "newest") if self.shown_tab == "snoozed" else ("newest", "oldest")

    @property
    def order(self) -> str:
        return self.sort if self.sort in self.sorts else self.sorts[0]

    @property
    def columns(self) -> tuple[str, ...]:
        """What the list is sorted by, before the id."""
        oldest = "waiting_since" if self.shown_tab in _WAITING else "latest_at"
        keys = {"priority": ("rank", "waiting_since"), "oldest": (oldest,), "soonest": ("back_at",)}
        return keys.get(self.order, ("latest_at",))


def _filters(listing: Listing, viewer: Viewer) -> list[str]:
    return [among(viewer.mailboxes), *(test for name, test in _FILTERS.items() if getattr(listing, name))]


def counts(db: sqlite3.Connection, listing: Listing, viewer: Viewer) -> dict[str, int]:
    """Counts the conversations in the tabs that hold work, under the listing's filters."""

    def count(what: str, tab: str) -> sqlite3.Row:
        query = (
            f"SELECT {what} FROM conversations WHERE {' AND '.join([_TABS[tab], *_filters(listing, viewer)])}"
        )
        row: sqlite3.Row = db.execute(viewer.applied(query), asdict(listing) | viewer._asdict()).fetchone()
        return row

    shares = "count(*), total(owner = :me), total(waiting_since <= :overdue_before)"
    found = dict(zip(("open", "mine", "overdue"), map(int, count(shares, "open")), strict=True))
    return found | {tab: count("count(*)", tab)[0] for tab in ("no_reply", "mentions", "snoozed", "moving")}


def _search(db: sqlite3.Connection, words: str) -> tuple[str, dict[str, object]]:
    """The test for conversations with a case that holds every term, and its values."""
    tests = [holds_term("text", f"term{n}", term) for n, term in enumerate(search_terms(words))]
    holds = " AND ".join(test for test, _ in tests) or "false"
    terms = {name: value for _, values in tests for name, value in values.items()}
    query = f"SELECT number FROM queue_text WHERE {holds} ORDER BY number DESC LIMIT {_FEW_MATCHES}"
    matches = [row[0] for row in db.execute(query, terms)]
    cases = "conversation_cases JOIN queue USING (case_id)"
    if len(matches) < _FEW_MATCHES:
        matching = "queue.number IN (SELECT value FROM json_each(:matches))"
        return f"id IN (SELECT conversation FROM {cases} WHERE {matching})", {"matches": json.dumps(matches)}
    texts = f"{cases} JOIN queue_text ON queue_text.number = queue.number"
    return f"EXISTS (SELECT 1 FROM {texts} WHERE conversation = conversations.id AND {holds})", terms


def _cursor(row: sqlite3.Row, listing: Listing) -> str:
    return "~".join([*(repr(row[column] or 0) for column in listing.columns), row["id"]])


def rows(
    db: sqlite3.Connection,
    listing: Listing,
    viewer: Viewer,
    *,
    limit: int = PAGE + 1,
    backwards: bool = False,
    needing_a_person: bool = False,
) -> list[Row]:
    """One page and, if there is more, the next page's first row."""
    values: dict[str, object] = asdict(listing) | viewer._asdict()
    if listing.q:
        test, terms = _search(db, listing.q)
        values |= terms
    elif listing.parent:
        test = "case_id IN (SELECT id FROM cases WHERE parent = :parent)"
    elif listing.shown_tab == "policy" and not db.execute(_MANY_BY_POLICY).fetchone():
        test = f"id IN (SELECT conversation FROM conversation_cases WHERE case_id IN ({_BY_POLICY}))"
    else:
        test = viewer.applied(_TABS[listing.shown_tab])
    tests = [test, *_filters(listing, viewer), *([f"+{IN_QUEUE}"] if needing_a_person else [])]
    floods = _floods(db, listing, tests, values)
    if floods:
        values |= {
            "senders": json.dumps([one.sender for one in floods.values()]),
            "firsts": json.dumps([*floods]),
        }
        tests.append(
            """(person NOT IN (SELECT value FROM json_each(:senders))
                 OR id IN (SELECT value FROM json_each(:firsts)))"""
        )
    columns, descending = (*listing.columns, "id"), (listing.order == "newest") != backwards
    if (cursor := _CURSOR.fullmatch(listing.after)) and cursor[1].count("~") == len(listing.columns):
        key = {f"key{n}": one for n, one in enumerate([*map(float, cursor[1][:-1].split("~")), cursor[2]])}
        tests.append(f"({', '.join(columns)}) {'<' if descending else '>'} (:{', :'.join(key)})")
        values |= key
    order = ", ".join(f"{column} DESC" if descending else column for column in columns)
    query = f"SELECT * FROM conversations WHERE {' AND '.join(tests)} ORDER BY {order} LIMIT {limit}"
    return [
        _row(db, found, listing, floods.get(found["id"])) for found in db.execute(query, values).fetchall()
    ]


def _floods(
    db: sqlite3.Connection, listing: Listing, tests: list[str], values: dict[str, object]
) -> dict[str, Flood]:
    """Finds the senders who flood the list, keyed by the conversation that stands for each."""
    if listing.sender or listing.shown_tab not in _FOLDED:
        return {}
    listed = f"FROM conversations WHERE {' AND '.join(tests)} AND person != ''"
    flooding = f"SELECT person {listed} GROUP BY 1 HAVING count(*) > {_FLOOD}"
    if not db.execute(flooding, values).fetchone():
        return {}
    order = ", ".join(f"{one} DESC" if listing.order == "newest" else one for one in (*listing.columns, "id"))
    query = f"""
        SELECT id, sender, size FROM (
            SELECT id, person AS sender, count(*) OVER (PARTITION BY person) AS size,
                   row_number() OVER (PARTITION BY person ORDER BY {order}) AS place
            {listed} AND person IN ({flooding}))
        WHERE place = 1"""
    return {first: Flood(sender, size - 1) for first, sender, size in db.execute(query, values)}


def _row(db: sqlite3.Connection, conversation: sqlite3.Row, listing: Listing, flood: Flood | None) -> Row:
    query = "SELECT queue.*, summary FROM queue JOIN cases ON id = case_id WHERE case_id = ?"
    case = db.execute(query, (conversation["case_id"],)).fetchone()
    return Row(
        Conversation.from_row(conversation),
        CaseSummary.model_validate_json(case["summary"]),
        case["name"],
        case["preview"],
        case["flags"].split(),
        case["code"],
        _cursor(conversation, listing),
        flood,
    )


def beyond(db: sqlite3.Connection, listing: Listing, conversation: str) -> Listing:
    """The same list, from just past this conversation's place in it."""
    row = db.execute("SELECT * FROM conversations WHERE id = ?", (conversation,)).fetchone()
    return replace(listing, after=_cursor(row, listing)) if row else listing


def tags_in_use(db: sqlite3.Connection, mailboxes: Mailboxes) -> list[str]:
    seen = "" if mailboxes is None else f"JOIN conversations ON id = conversation AND {among(mailboxes)}"
    return [
        row[0]
        for row in db.execute(f"SELECT DISTINCT tag FROM conversation_tags {seen} ORDER BY tag LIMIT 200")
    ]
