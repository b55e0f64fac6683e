"""How far each template has come towards approval by policy, from people's verdicts on it."""

import math
import sqlite3
from dataclasses import dataclass

from henshin_contracts import WRITE_REPLY, Case, Command, Objected, Observed, Playbook, Prepared, Reviewed
from henshin_contracts.playbook import template_name
from henshin_runtime.views.view import View

# For a 95% interval, of which only the lower end is used.
Z = 1.96


def lower_bound(unchanged: int, verdicts: int) -> float:
    """Wilson's lower bound on the share of replies that people approve unchanged."""
    if not verdicts:
        return 0.0
    spread = Z * math.sqrt(unchanged * (verdicts - unchanged) / verdicts + Z * Z / 4)
    return max(0.0, (unchanged + Z * Z / 2 - spread) / (verdicts + Z * Z))


def approvals_to_go(unchanged: int, verdicts: int, threshold: float) -> int:
    """The fewest further unchanged approvals in a row with which the bound reaches the threshold."""

    def enough(more: int) -> bool:
        return lower_bound(unchanged + more, verdicts + more) >= threshold

    low, high = 0, 1
    while not enough(high):
        high *= 2
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle + 1, high)
    return low


def sampled(digest: str, share: float) -> bool:
    """Whether the round is in the sample that a person checks, which is the same on every replica.

    The digest covers the trace id, so a sender cannot foresee it.
    """
    return int(digest[:12], 16) < share * 16**12


@dataclass(frozen=True)
class Standing:
    action: str
    version: int
    language: str
    decider: str
    """Empty while no person has judged the template."""
    ask: str
    """`always`, `earned` or `never`, as in the playbook."""
    unchanged: int
    verdicts: int
    """Since the last denial or complaint."""
    threshold: float

    @property
    def bound(self) -> float:
        return lower_bound(self.unchanged, self.verdicts)

    @property
    def to_go(self) -> int:
        return approvals_to_go(self.unchanged, self.verdicts, self.threshold)

    @property
    def earned(self) -> bool:
        return self.ask == "earned" and self.bound >= self.threshold


def _person(name: str) -> bool:
    return name.startswith(("cli:", "console:", "slack:"))


class TrackRecord:
    """Keeps people's verdicts on each template.

    `setbacks` names no case and outlives erasure, which must not give a lost right back.
    """

    schema = """
    CREATE TABLE track_record (
        case_id TEXT PRIMARY KEY, template TEXT, decider TEXT, at REAL, unchanged INTEGER);
    CREATE INDEX track_record_by_template ON track_record (template, decider, at, unchanged);
    CREATE TABLE setbacks (template TEXT, decider TEXT, at REAL, PRIMARY KEY (template, decider));
    """

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        db.execute("DELETE FROM track_record WHERE case_id = ?", (case.id,))
        verdicts = {reviewed.round: reviewed for reviewed in case.all(Reviewed)}
        complaints = [seen.at for seen in case.all(Observed) if seen.effect == "complained"]
        complaints += (objected.at for objected in case.all(Objected))
        for prepared in case.all(Prepared):
            command, reviewed = prepared.outcome, verdicts.get(prepared.round)
            if not isinstance(command, Command) or _person(prepared.author):
                continue
            key = (command.template, prepared.author)
            if complaints and prepared is case.latest(Prepared):
                set_back(db, *key, max(complaints).timestamp())
            if reviewed is None or not _person(reviewed.by) or reviewed.readdresses:
                continue
            if reviewed.verdict == "denied":
                set_back(db, *key, reviewed.at.timestamp())
            # Only what policy itself could have approved says how well it would do.
            elif prepared.round == 1 and not prepared.flags:
                row = (case.id, *key, reviewed.at.timestamp(), reviewed.verdict == "approved")
                db.execute("INSERT INTO track_record VALUES (?, ?, ?, ?, ?)", row)


def set_back(db: sqlite3.Connection, template: str, decider: str, at: float) -> None:
    db.execute(
        """INSERT INTO setbacks VALUES (?, ?, ?)
           ON CONFLICT (template, decider) DO UPDATE SET at = max(at, excluded.at)""",
        (template, decider, at),
    )


def record_of(db: sqlite3.Connection, template: str, decider: str) -> tuple[int, int]:
    """Unchanged approvals and all verdicts, since the last setback."""
    unchanged, verdicts = db.execute(
        """SELECT total(unchanged), count(*) FROM track_record WHERE template = ?1 AND decider = ?2
           AND at > coalesce((SELECT at FROM setbacks WHERE template = ?1 AND decider = ?2), 0)""",
        (template, decider),
    ).fetchone()
    return int(unchanged), verdicts


def standings(view: View, playbook: Playbook) -> list[Standing]:
    """Lists a standing for each action's current version, language and decider. Free text has none."""
    found = []
    for name, action in playbook.actions.items():
        for language in playbook.languages_of(name) if name != WRITE_REPLY else ():
            template = template_name(name, action.version, language)
            rows = view.db.execute(
                "SELECT DISTINCT decider FROM track_record WHERE template = ? ORDER BY 1", (template,)
            )
            for decider in [row[0] for row in rows] or [""]:
                unchanged, verdicts = record_of(view.db, template, decider)
                found.append(
                    Standing(
                        action=name,
                        version=action.version,
                        language=language,
                        decider=decider,
                        ask=action.ask,
                        unchanged=unchanged,
                        verdicts=verdicts,
                        threshold=playbook.autonomy.threshold,
                    )
                )
    return found
