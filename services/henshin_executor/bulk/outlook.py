"""Tells before a verdict how long a send will take, and whether its decision stays valid until then."""

from datetime import datetime
from math import ceil

from henshin_contracts import Command, Manifest, Playbook
from henshin_executor.bulk.manifests import counted
from henshin_runtime.i18n import stored_reason
from henshin_runtime.playbook.hours import next_open


def hours_to_send(count: int, per_hour: int, per_day: int | None) -> float:
    """At best: closed hours, and replies on the same account, add to it."""
    if per_day is None or count <= per_day:
        return count / per_hour
    days, rest = divmod(count - 1, per_day)
    return max(24 * days + (rest + 1) / per_hour, count / per_hour)


def with_outlook(reason: str, manifest: Manifest, hours: float) -> str:
    if manifest.left_out:
        reason = stored_reason(
            "{reason} Left out: {causes}.", reason=reason, causes=counted(manifest.left_out)
        )
    if hours >= 2:
        return stored_reason("{reason} Sending takes about {n} hours.", reason=reason, n=round(hours))
    return stored_reason("{reason} Sending takes about {n} min.", reason=reason, n=ceil(60 * hours))


def never_leaves(outcome: Command | Manifest, playbook: Playbook, now: datetime) -> tuple[str, ...]:
    """The flag of a mail whose sending hours next open when its decision has run out."""
    action = playbook.actions.get(outcome.action)
    opens = next_open(action.hours if action else None, playbook.mailbox.timezone, now)
    return ("expires_before_opening",) if opens >= outcome.window.not_after else ()


def ends_too_late(manifest: Manifest, ends_at: datetime) -> tuple[str, ...]:
    return ("expires_before_the_end",) if ends_at >= manifest.window.not_after else ()
