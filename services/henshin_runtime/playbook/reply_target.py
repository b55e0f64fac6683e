"""Works out by when, in business hours, a mail should be answered."""

from datetime import datetime, timedelta

from henshin_contracts import Playbook
from henshin_runtime.playbook.hours import after_open_time


def reply_due(playbook: Playbook, waiting_since: datetime) -> datetime | None:
    """When a mail that waits should be answered. None without a target."""
    if (hours := playbook.limits.reply_hours) is None:
        return None
    return after_open_time(playbook.hours, playbook.mailbox.timezone, waiting_since, timedelta(hours=hours))


def overdue_before(playbook: Playbook, now: datetime) -> float:
    """The Unix time up to which a mail that still waits is overdue, to the second. 0 without a target."""

    def overdue(seconds_ago: int) -> bool:
        due = reply_due(playbook, now - timedelta(seconds=seconds_ago))
        return due is None or due <= now

    if playbook.limits.reply_hours is None:
        return 0
    recent, old = 0, 3600
    while not overdue(old):
        recent, old = old, old * 2
    while old - recent > 1:
        middle = (recent + old) // 2
        recent, old = (recent, middle) if overdue(middle) else (middle, old)
    return now.timestamp() - old
