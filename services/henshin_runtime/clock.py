"""Tells the time, and how long each kind of wait lasts.

A service's `create_app` takes a `Clock`. It reaches every task of that service through a context
variable, as the tracer does, so five services in one process can each have their own.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta


@dataclass(frozen=True)
class Timings:
    """How long each kind of wait lasts, in seconds."""

    ack_wait: float = 10
    """A message with no heartbeat for this long is delivered again."""
    retry_delays: tuple[float, ...] = (0.5, 2, 5, 15, 30)
    """After a handler's failures. One more failure parks the message."""
    shutdown_grace: float = 20
    fresh_message: float = 2
    """No person can have given up a message this young, which spares the usual one a read."""
    bus_timeout: float = 10
    """How long a command waits for the bus."""

    claim: float = 60
    send_backoff: tuple[float, ...] = (2, 10, 30, 120, 600, 1800)
    account_backoff: tuple[float, ...] = (300, 900, 1800, 3600)
    """After the server has refused the account, as at its daily limit."""
    smtp_stale: float = 5
    """A kept connection that a firewall has forgotten says nothing at all."""
    smtp_probe: float = 10
    """How often a server that cannot be reached is called, without mail."""

    imap_idle: float = 60
    """Renewing IDLE this often also finds a connection that died in silence."""
    imap_poll: float = 10
    imap_ask_again: float = 300
    """For a mail that the server lists but would not give."""
    token_margin: float = 120
    """An OAuth token is renewed this long before it expires."""
    inbox_alert_after: float = 120
    """A mail server's restart is no news."""
    inbox_alert_sweep: float = 10

    slack_post_interval: float = 1
    slack_post_lease: float = 40
    slack_settling: float = 10
    """Time for a call that ended in doubt to show in the channel's history."""
    slack_backoff: tuple[float, ...] = (2, 5, 10, 30)
    reminder_sweep: float = 30

    orphan_sweep: float = 3600
    """A file that no case owns at two such sweeps is deleted."""
    source_timeout: float = 10
    calendar_cpu: int = 20
    workflow_lease: float = 20


@dataclass
class Clock:
    timings: Timings = field(default_factory=Timings)
    ahead: timedelta = timedelta()
    """How far this clock is set ahead of the system's."""

    def now(self) -> datetime:
        return datetime.now(UTC) + self.ahead


SYSTEM_CLOCK = Clock()
_current = ContextVar("clock", default=SYSTEM_CLOCK)


def utc_now() -> datetime:
    return _current.get().now()


def unix_time() -> float:
    return utc_now().timestamp()


def until_beat(seconds: float) -> float:
    """Real seconds to the next multiple of `seconds`. Polls that wake together cost much less than apart."""
    # A timer can fire a little early, and that beat then counts as past.
    return seconds - (time.monotonic() + seconds / 10) % seconds + seconds / 10


def timings() -> Timings:
    return _current.get().timings


@contextmanager
def using_clock(clock: Clock) -> Iterator[None]:
    """Sets the clock for this task, and for those that it starts meanwhile."""
    token = _current.set(clock)
    try:
        yield
    finally:
        _current.reset(token)
