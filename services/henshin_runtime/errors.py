"""The ways in which work stops on purpose."""

from datetime import datetime, timedelta

from henshin_runtime.clock import utc_now


class Refused(Exception):
    """A named no. The reason is for a person: it says the cause and what to do."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code
        self.reason = reason


class Misconfigured(Refused):
    """A setting, file or server is not as it must be."""

    def __init__(self, reason: str) -> None:
        super().__init__("misconfigured", reason)


class Later(Exception):
    """Raised by a handler to get its message again at a later time. It is no failure."""

    def __init__(
        self, until: datetime | float, *, or_when: tuple[str, ...] = (), background: bool = False
    ) -> None:
        """`until` is a time, or a number of seconds from now.

        `or_when` names conditions in `service.timers.conditions`, any of which ends the wait sooner.
        `background` work may be late: a consumer gives it one worker, and no other timer waits for that.
        """
        self.or_when, self.background = or_when, background
        self.until = until if isinstance(until, datetime) else utc_now() + timedelta(seconds=until)


class NotReady(Refused):
    """Raised where something is not ready yet.

    A person is told to try again. A subscriber's message waits, and is not parked.
    """
