"""Memory and event-loop delay while a large export is written: `python -m tests.bench.export`."""

import asyncio
import json
import resource
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from henshin_approval.cases.index import CaseList, write_case
from henshin_approval.conversations.projection import ConversationList
from henshin_approval.export import write
from henshin_contracts import CaseSummary
from henshin_contracts.exports import ExportFilter
from henshin_runtime.views import file as view_file
from henshin_runtime.views.statistics import Statistics

AT = datetime(2026, 11, 15, tzinfo=UTC)


def fill(path, cases):
    """A view that holds these cases, each given as the fields in which it is unusual."""
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(view_file.SCHEMA + CaseList.schema + ConversationList.schema + Statistics.schema)
        for number, unusual in enumerate(cases):
            address = f"customer{number}@example.org"
            usual = {
                **{"id": f"{number:016x}", "trace_id": f"{number:032x}", "digest": None, "parent": None},
                **{
                    "state": "sent",
                    "reason": "Sent.",
                    "round": 1,
                    "action": "send_order_status",
                    "owner": "",
                },
                **{"sender": address, "address": address, "subject": f"ご注文 {number} について"},
                **{"language": "ja", "received_at": AT, "updated_at": AT},
            }
            case = CaseSummary(**usual | unusual)
            write_case(db, case)
    return path


async def measure(path, format):
    began, cpu, longest = time.monotonic(), time.process_time(), 0
    work = asyncio.create_task(asyncio.to_thread(write, path, ExportFilter(format=format), ZoneInfo("UTC")))
    while not work.done():
        before = time.monotonic()
        await asyncio.sleep(0.01)
        longest = max(longest, time.monotonic() - before - 0.01)
    made = work.result()
    async for _ in made.pieces():
        pass
    return {
        "format": format,
        "rows": made.rows,
        "file_mb": round(made.size / 1e6, 1),
        "seconds": round(time.monotonic() - began, 1),
        "cpu_seconds": round(time.process_time() - cpu, 1),
        "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, 1),
        "longest_loop_delay_ms": round(longest * 1000),
    }


if __name__ == "__main__" and sys.argv[1:]:
    print(json.dumps(asyncio.run(measure(Path(sys.argv[1]), sys.argv[2]))))
elif __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for rows in (10_000, 100_000):
            view = fill(Path(folder) / str(rows), ({} for _ in range(rows)))
            for format in ("csv", "xlsx"):
                subprocess.run([sys.executable, "-m", "tests.bench.export", view, format], check=True)
