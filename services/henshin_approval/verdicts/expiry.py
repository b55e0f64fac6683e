"""Verdicts that time or a withdrawal brings about. Due times live in events; the view only indexes them."""

import sqlite3
from contextlib import suppress

from henshin_approval.verdicts.recorder import VerdictRecorder
from henshin_contracts import Case, Unreadable
from henshin_contracts.transitions import withdrawal_reason
from henshin_runtime.clock import unix_time
from henshin_runtime.errors import Refused
from henshin_runtime.views.view import View


class Due:
    schema = """
    CREATE TABLE due (case_id TEXT PRIMARY KEY, at REAL NOT NULL);
    CREATE INDEX due_by_time ON due (at);
    """

    def update(self, db: sqlite3.Connection, case: Case) -> None:
        prepared = case.open_round
        at = prepared and (case.withdrawal.at if case.withdrawal else prepared.expires_at)
        if at:
            db.execute("INSERT OR REPLACE INTO due VALUES (?, ?)", (case.id, at.timestamp()))
        else:
            db.execute("DELETE FROM due WHERE case_id = ?", (case.id,))


class Expiry:
    def __init__(self, view: View, recorder: VerdictRecorder) -> None:
        self._view, self._recorder = view, recorder

    async def expire_due(self) -> None:
        """Closes the open rounds that have expired or been withdrawn.

        A view that lags does no harm: a slot that is already filled refuses the verdict.
        """
        view, recorder = self._view, self._recorder
        for row in view.db.execute("SELECT case_id FROM due WHERE at <= ?", (unix_time(),)).fetchall():
            case = view.case(row["case_id"])
            if case is None or case.open_round is None or view.behind:
                continue
            # A slot that holds something unreadable is parked by the executor, and must not stop the rest.
            with suppress(Unreadable, Refused):
                # Just after a restore, the view may still hold rounds that the journal does not.
                case = await recorder.load(case.id)
                if case.open_round is None:
                    continue
                if case.withdrawal:
                    await recorder.by_system(
                        case.open_round, "superseded", withdrawal_reason(case.withdrawal)
                    )
                elif (expiry := case.open_round.expires_at) and expiry.timestamp() <= unix_time():
                    await recorder.by_system(case.open_round, "expired")
