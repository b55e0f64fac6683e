"""Runs the demo: a throwaway stack, sample mail, and a check that all of it works."""

import asyncio
import email
import os
import secrets
import shutil
import smtplib
from collections.abc import Awaitable, Callable
from datetime import timedelta
from email.utils import format_datetime
from pathlib import Path
from typing import TypeVar

import httpx

from henshin_cli.case_list import all_cases
from henshin_cli.commands.submit import submit_mail
from henshin_cli.local.servers import HOST
from henshin_cli.local.stack import Stack
from henshin_cli.sample import SAMPLE
from henshin_cli.terminal import say, user
from henshin_contracts import CaseSummary
from henshin_contracts.requests import AddNote, Assign, GiveVerdict
from henshin_contracts.subjects import SERVICES
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.requests import ask
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused

T = TypeVar("T")

GEMINI = "google:gemini-3.8-flash"
_KEPT = ("HENSHIN_MODEL", "HENSHIN_HTTP_PORT")
_COLLEAGUES = '[mailbox]\nauthserv_id = "mx.example.com"\ncolleagues = ["naomi@example.com"]\n'


def demo_environment(folder: Path) -> dict[str, str]:
    """Leaves out the user's own bus, mailbox and Slack, so that sample mail can reach nobody."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_KEPT) or not name.startswith(("HENSHIN_", "SLACK_", "OTEL_"))
    }
    if environment.get("GEMINI_API_KEY"):
        environment.setdefault("HENSHIN_MODEL", GEMINI)
    shutil.copytree(SAMPLE / "playbook", folder / "playbook", copy_function=shutil.copyfile)
    settings = folder / "playbook/playbook.toml"
    settings.write_text(settings.read_text("utf-8").replace("[mailbox]\n", _COLLEAGUES, 1), "utf-8")
    return environment | {
        "HENSHIN_DATA": str(folder),
        "HENSHIN_PLAYBOOK": str(folder / "playbook"),
        "HENSHIN_WEBHOOK_SECRET": secrets.token_urlsafe(24),
    }


async def _until(what: str, probe: Callable[[], Awaitable[T | None]]) -> T:
    for _ in range(600):
        if found := await probe():
            return found
        await asyncio.sleep(0.2)
    raise Refused("demo_failed", f"Gave up waiting for {what}.")


async def _write_history(bus: Bus) -> int:
    """Submits a conversation with a colleague's reply, an owner and a note, and counts its cases."""
    cases = set()
    for sample, hours_ago in zip(sorted((SAMPLE / "history").glob("*.eml")), (26, 23, 0), strict=True):
        date = f"Date: {format_datetime(utc_now() - timedelta(hours=hours_ago))}\n"
        cases.add(case := (await submit_mail(bus, date.encode() + sample.read_bytes())).case)
    await ask(bus, Assign(case=case, owner="demo", user="naomi"))
    await ask(
        bus, AddNote(case=case, text="@demo I have put the two blue cups aside, on shelf 3.", user="naomi")
    )
    return len(cases)


async def deliver_samples(stack: Stack, bus: Bus) -> list[CaseSummary]:
    """Returns the cases once each has been decided."""
    samples = sorted((SAMPLE / "mail").glob("*.eml"))
    with smtplib.SMTP(HOST, stack.inbox_port, local_hostname="localhost") as smtp:
        for sample in samples:
            smtp.sendmail("", ["support@example.com"], sample.read_bytes().replace(b"\n", b"\r\n"))
    async with httpx.AsyncClient(trust_env=False, timeout=30) as http:
        response = await http.post(
            f"{stack.environment['HENSHIN_PUBLIC_URL']}/v1/events/payment_failed",
            json={"customer_id": "C-1001", "order_id": "A-1001"},
            headers={
                "Authorization": f"Bearer {stack.environment['HENSHIN_WEBHOOK_SECRET']}",
                "Idempotency-Key": "demo-1",
            },
        )
    if not response.is_success:
        raise Refused("demo_failed", f"The sample event was refused: {response.text}")

    expected = len(samples) + 1 + await _write_history(bus)

    async def decided() -> list[CaseSummary] | None:
        cases = [case async for case in all_cases(bus)]
        # The case that the colleague answered closes a moment after its proposal.
        settled = all(case.state != "working" for case in cases) and any(
            case.state == "closed" for case in cases
        )
        return cases if len(cases) >= expected and settled else None

    return await _until("the sample mail to be decided", decided)


async def check(stack: Stack, bus: Bus, cases: list[CaseSummary]) -> None:
    """Approves all that waits, and judges from Mailpit's and Jaeger's side."""
    waiting = [case for case in cases if case.state == "awaiting_approval" and case.action != "no_reply"]
    _expect(waiting, "a proposal waits for approval")
    async with httpx.AsyncClient(trust_env=False, timeout=30) as http:
        outbox = f"{stack.pages['Sent mail']}/api/v1"
        _expect(
            (await http.get(f"{outbox}/messages")).json()["total"] == 0, "nothing is sent before approval"
        )
        for case in waiting:
            await ask(
                bus, GiveVerdict(case=case.id, digest=case.digest or "", verdict="approved", user=user())
            )

        async def all_sent() -> bool:
            return len([case async for case in all_cases(bus, "sent")]) == len(waiting)

        await _until("the approved mail to be sent", all_sent)
        listed = (await http.get(f"{outbox}/messages")).json()["messages"]
        raws = [(await http.get(f"{outbox}/message/{one['ID']}/raw")).content for one in listed]
        sent = {mail["X-Henshin-Trace-Id"]: mail for mail in map(email.message_from_bytes, raws)}
        _expect(
            len(raws) == len(waiting)
            and all(sent.get(c.trace_id, {"To": ""})["To"] == c.address for c in waiting),
            f"each of the {len(waiting)} approved mails reached its recipient once",
        )
        _expect(
            all(sent[case.trace_id]["In-Reply-To"] for case in waiting if case.sender), "replies are threaded"
        )

        async def traced() -> bool:
            for case in waiting:
                found = (await http.get(f"{stack.pages['Traces']}/api/traces/{case.trace_id}")).json()["data"]
                if not found or {p["serviceName"] for p in found[0]["processes"].values()} != set(SERVICES):
                    return False
            return True

        _expect(await _until("the traces in Jaeger", traced), "each has one trace across the five services")


def _expect(holds: object, what: str) -> None:
    if not holds:
        raise Refused("demo_failed", f"FAILED  {what}")
    say(f"ok  {what}")
