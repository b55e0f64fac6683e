"""Whether a mailbox's SMTP server takes its mail. The executor writes it; anybody may ask for a try now."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta

from pydantic import AwareDatetime

from henshin_contracts import Settled
from henshin_contracts.message import Message
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_runtime.bus.connection import Bus
from henshin_runtime.clock import timings, utc_now
from henshin_runtime.stores.mailbox_keys import key_for
from henshin_runtime.stores.send_controls import StopSwitch

ACCOUNT_FAULTS = ("smtp_quota", "smtp_account")
"""The server refuses the sending account, whoever the recipient is."""

# Past its time by this much, an outage has no mail that waits for it, and nothing says that it lasts.
_ABANDONED = timedelta(minutes=2)


class SmtpOutage(Message):
    """Only names the attempt that holds the server's words, since they may quote an address."""

    since: AwareDatetime
    failed_at: AwareDatetime
    retry_at: AwareDatetime
    tries: int
    code: str
    case: str
    attempt: int
    requests: str
    """As `SmtpHealth.requests` was at the last failure."""


class _Health(Message):
    outage: SmtpOutage | None = None
    recovered_at: AwareDatetime | None = None


class _TryNow(Message):
    at: AwareDatetime


def backoff(tries: int, steps: Sequence[float]) -> timedelta:
    return timedelta(seconds=steps[min(tries, len(steps)) - 1])


class SmtpHealth:
    def __init__(self, bus: Bus, mailbox: str = MAIN_MAILBOX) -> None:
        self._key = key_for("smtp", mailbox)
        self._journal = bus.journal
        self._health = bus.bucket("cursors", _Health)
        self._requests = bus.bucket("controls", _TryNow)
        self._switch = StopSwitch(bus)

    async def outage(self) -> SmtpOutage | None:
        """The server's current outage. None while the server works, as far as is known."""
        return _lasting(await self._health.get(self._key), utc_now())

    async def reason(self, outage: SmtpOutage) -> str:
        """What the last try ended with, as a stored reason. Empty once that case is erased."""
        settled = await self._journal.read(Settled, outage.case, outage.attempt)
        return settled.reason if settled else ""

    async def try_now(self) -> None:
        """Wakes the mail that waits for the server."""
        await self._requests.put("smtp-try-now", _TryNow(at=utc_now()))

    async def requests(self) -> str:
        """A marker that changes with each request to try now, whatever the asker's clock says.

        A resume is one.
        """
        return "-".join(str(at.timestamp()) for at in await self._request_times())

    async def worth_trying(self, outage: SmtpOutage | None) -> bool:
        return outage is None or outage.retry_at <= utc_now() or await self.requests() != outage.requests

    async def news_since(self, moment: datetime) -> bool:
        """Whether the server has come back since then, or somebody has asked for a try."""
        health = await self._health.get(self._key)
        times = (health.recovered_at if health else None, *await self._request_times())
        return any(at and moment < at <= utc_now() for at in times)

    async def _request_times(self) -> list[datetime]:
        found = await asyncio.gather(self._requests.get("smtp-try-now"), self._switch.last_set())
        return [one.at for one in found if one]

    async def note_failure(self, code: str, case: str, attempt: int) -> datetime:
        """Records a failed try.

        Returns when to try again. Failures before that time do not lengthen the wait.
        """
        requests, now = await self.requests(), utc_now()
        steps = timings().account_backoff if code in ACCOUNT_FAULTS else timings().send_backoff

        def rule(health: _Health | None) -> _Health:
            old = _lasting(health, now)
            # A refusal of the account is news, also after another kind of fault.
            old = None if old and code in ACCOUNT_FAULTS and old.code not in ACCOUNT_FAULTS else old
            early = old if old and now < old.retry_at else None
            tries = (old.tries if old else 0) + (early is None)
            outage = SmtpOutage(
                since=old.since if old else now,
                failed_at=now,
                retry_at=early.retry_at if early else now + backoff(tries, steps),
                tries=tries,
                code=code,
                case=case,
                attempt=attempt,
                requests=requests,
            )
            return _Health(outage=outage, recovered_at=health.recovered_at if health else None)

        noted = await self._health.change(self._key, rule)
        assert noted and noted.outage
        return noted.outage.retry_at

    async def note_answer(self, took_mail: bool) -> None:
        """Records that the server works. That it takes this account's mail again shows only when it does."""

        def rule(old: _Health | None) -> _Health | None:
            over = old and old.outage and (took_mail or old.outage.code not in ACCOUNT_FAULTS)
            return _Health(recovered_at=utc_now()) if over else None

        await self._health.change(self._key, rule)


def _lasting(health: _Health | None, now: datetime) -> SmtpOutage | None:
    outage = health.outage if health else None
    return outage if outage and now < outage.retry_at + _ABANDONED else None


async def next_try(bus: Bus, deferred: Settled, mailbox: str) -> datetime | None:
    """When a held mail is tried next. Where many wait for one thing, only the first learn each new time."""
    now = utc_now()
    if deferred.code == "capped":
        return now.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
    outage = await SmtpHealth(bus, mailbox).outage() if deferred.code.startswith("smtp_") else None
    at = outage.retry_at if outage else deferred.retry_at
    return at if at and at > now and deferred.code != "paused" else None
