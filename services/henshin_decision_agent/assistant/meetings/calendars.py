"""Loads a calendar, and finds the open hours that it leaves free."""

import asyncio
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx

from henshin_contracts.playbook import Hours
from henshin_runtime.clock import timings
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.hours import open_spans
from henshin_runtime.settings import Environment

Span = tuple[datetime, datetime]

MEGABYTES = 5

# Outlook is reported to refuse a client whose name does not begin like a browser's.
_HEADERS = {"Accept-Encoding": "identity", "User-Agent": "Mozilla/5.0 (compatible; Henshin)"}
FETCH_SECONDS = 10.0
_STEP = timedelta(minutes=30)


def _failed(calendar: str, problem: str) -> Refused:
    # The path of a calendar's address is often its password.
    name = f"at {calendar.split('/')[2].partition('?')[0]}" if "://" in calendar else calendar
    return Refused("calendar_unreadable", f"The calendar {name} {problem}.")


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read((MEGABYTES << 20) + 1)


async def _fetch(calendar: str, url: str) -> bytes:
    body = bytearray()
    try:
        async with (
            asyncio.timeout(FETCH_SECONDS),
            httpx.AsyncClient(timeout=None, headers=_HEADERS) as client,
            client.stream("GET", url.replace("webcal://", "https://", 1)) as response,
        ):
            if response.status_code != 200:
                raise _failed(calendar, f"answered {response.status_code}. Give the .ics file's own address")
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MEGABYTES << 20:
                    break
    except TimeoutError:
        raise _failed(calendar, f"did not answer within {FETCH_SECONDS:g} seconds") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _failed(calendar, f"could not be reached ({type(error).__name__})") from None
    return bytes(body)


async def _load(calendar: str, folder: Path, environment: Environment) -> bytes:
    if calendar.startswith("HENSHIN_SOURCE_"):
        if not (url := environment.get(calendar, "").strip()):
            raise _failed(calendar, "is not set. Set this variable to the calendar's address")
        return await _fetch(calendar, url)
    if "://" in calendar:
        return await _fetch(calendar, calendar)
    try:
        return await asyncio.to_thread(_read, folder / calendar)
    except OSError as error:
        raise _failed(calendar, f"cannot be read: {error.strerror}") from None


async def read_busy(
    calendar: str, folder: Path, environment: Environment, period: Span, zone: str
) -> list[Span]:
    """Reads a calendar's busy times, and nothing else of it: no title, place or guest."""
    data = await _load(calendar, folder, environment)
    if len(data) > MEGABYTES << 20:
        raise _failed(calendar, f"is larger than {MEGABYTES} MB. Export a shorter period")
    process = await asyncio.create_subprocess_exec(
        *(
            sys.executable,
            "-P",
            "-m",
            "henshin_decision_agent.assistant.meetings.busy_times",
            *map(str, (*period, zone, timings().calendar_cpu)),
        ),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        output, _ = await process.communicate(data)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        limits = f"{timings().calendar_cpu} seconds and 1 GB"
        raise _failed(calendar, f"could not be worked out within {limits}. Check its RRULE lines")
    if isinstance(found := json.loads(output), str):
        raise _failed(calendar, found)
    return [(datetime.fromisoformat(start), datetime.fromisoformat(end)) for start, end in found]


def free_slots(
    busy: Sequence[Span], hours: Hours, zone: str, period: Span, length: timedelta
) -> Iterator[datetime]:
    """Each start, every half hour from opening, at which `length` is open and free."""
    start, end = period
    # From the opening before `start`, so that a period which starts at 10:07 offers 10:30.
    spans = open_spans(hours, zone, start.astimezone(UTC) - timedelta(days=2))
    for slot, closes in takewhile(lambda span: span[0] < end, spans):
        taken = [(first, last) for first, last in busy if first < closes and last > slot]
        while slot + length <= closes and slot < end:
            if slot >= start and not any(first < slot + length and last > slot for first, last in taken):
                yield slot.astimezone(ZoneInfo(zone))
            slot += _STEP
