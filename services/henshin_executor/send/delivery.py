"""The claim protocol: an approved mail goes out at most once, and a doubt goes to a person.

Every attempt first wins its `claimed` slot. A claim that outlives its deadline with no result is never
retried, because the mail may be out.
"""

import asyncio
import secrets
from datetime import timedelta
from itertools import count

from prometheus_client import Counter

from henshin_contracts import Claimed, Command, Observed, Resolved, Settled
from henshin_contracts.requests import SentMessage
from henshin_executor.send.holds import Approved, AttemptResult, Gate
from henshin_executor.send.mime import compose
from henshin_executor.send.smtp import Smtp
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import timings, utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.mailboxes import Folder
from henshin_runtime.signing.verdicts import Verifier
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import event_envelope, span

INTERRUPTED = AttemptResult("deferred", "interrupted", "The bus did not answer before the send.")

ATTEMPTS = Counter("henshin_send_attempts", "Attempts to send, by result", ["result"])


class Delivery:
    def __init__(self, bus: Bus, gate: Gate, smtp: Smtp, sent: Folder | None, verifier: Verifier) -> None:
        self._journal = bus.journal
        self._files = bus.files
        self._gate = gate
        self._smtp = smtp
        self._sent = sent
        self._verifier = verifier

    async def deliver(self, approved: Approved, refusal: AttemptResult | None = None) -> None:
        """Takes a command as far as it can go now. Safe to call again at any time.

        With `refusal` nothing is sent: each new attempt ends so, before a person.
        """
        forced = None
        for attempt in count(1):
            settled = await self._attempt(approved, attempt, forced or refusal)
            forced = None
            if settled.result == "sent":
                return
            if settled.result == "deferred":
                await self._wait(settled, approved)
                continue
            resolved = await self._journal.read(Resolved, approved.case, attempt)
            if resolved and not self._verifier.trusts(resolved):
                reason = "An answer to this delivery was not signed by the approval service. Answer it again."
                forced = AttemptResult(settled.result, "resolution_not_signed", reason)
            elif resolved is None or resolved.resolution != "send_again":
                return

    async def read_back(self, case_id: str) -> SentMessage:
        case = await self._journal.load(case_id)
        command = case.command if case else None
        attempts = [s for s in case.all(Settled) if s.result in ("sent", "unknown")] if case else []
        if command and attempts:
            source, mime = "sent_mailbox", await self._find(command)
            if copy := not mime and next((s.own_copy for s in reversed(attempts) if s.own_copy), ""):
                source, mime = "own_copy", await self._files.get(case_id, copy)
            if mime:
                text = mime.decode(errors="replace")
                return SentMessage.model_validate(
                    {"source": source, "message_id": command.message_id, "mime": text}
                )
        raise Refused(
            "no_message", "No copy of a sent message was found." if attempts else "Nothing was sent."
        )

    async def _attempt(self, approved: Approved, attempt: int, forced: AttemptResult | None) -> Settled:
        case, round, command, _ = approved
        now = event_envelope(case)
        ours = Claimed(
            **now,
            attempt=attempt,
            round=round,
            nonce=secrets.token_hex(16),
            deadline=now["at"] + timedelta(seconds=timings().claim),
        )
        claim = await self._journal.append(ours)
        if claim.nonce == ours.nonce:
            with span("send", {"henshin.attempt": attempt}, case=case) as current:
                ending, copy = (forced, "") if forced else await self._send(claim, approved)
                current.set_attributes({"henshin.result": ending.result, "henshin.code": ending.code})
                settled = await self._settle(claim, ending, copy)
            if settled.result != ending.result:
                # The claim ran out meanwhile, and another executor has already put the doubt to a person.
                detail = {"result": ending.result}
                await self._journal.append(
                    Observed(
                        **event_envelope(case), effect="late_result", key=str(attempt), detail={**detail}
                    )
                )
            return settled
        if earlier := await self._journal.read(Settled, case, attempt):
            return earlier
        if now["at"] < claim.deadline:
            raise Later(claim.deadline)
        return await self._settle(
            claim, await self._reconcile(command, "The executor stopped while sending.")
        )

    async def _send(self, claim: Claimed, approved: Approved) -> tuple[AttemptResult, str]:
        """Always ends in a result: an error before DATA means that nothing was sent."""
        command, copy = approved.command, ""
        # DATA starts only in the first half of a claim, so that its answer can come before the deadline.
        last_moment = claim.at + (claim.deadline - claim.at) / 2

        async def last_look() -> AttemptResult | None:
            try:
                held = await self._gate.hold(claim.case, command, approved.parent)
                return held or await self._gate.reserve(approved)
            except BusError:
                return INTERRUPTED

        try:
            async with asyncio.timeout((last_moment - utc_now()).total_seconds()):
                if held := await self._gate.first_look(approved, retry=claim.attempt > 1):
                    return held, ""
                contents = [await self._files.get(claim.case, one.file) for one in command.attachments]
                mime = compose(command, contents, claim.at)
                copy = await self._files.put(claim.case, mime)
        except (BusError, TimeoutError):
            ending = INTERRUPTED
        except Exception as error:
            log.exception("A mail could not be composed")
            ending = AttemptResult("failed", "not_composed", f"The mail could not be put together: {error}")
        else:
            ending = await self._smtp.send(command, mime, last_look, last_moment, claim.deadline)
        if ending.result == "unknown":
            ending = await self._reconcile(command, ending.reason)
        elif ending.result == "deferred" and ending.retry_at is None:
            backoff = timings().send_backoff
            delay = timedelta(seconds=backoff[min(claim.attempt, len(backoff)) - 1])
            ending = ending._replace(retry_at=utc_now() + delay)
        return ending, copy

    async def _settle(self, claim: Claimed, ending: AttemptResult, copy: str = "") -> Settled:
        event = Settled(
            **event_envelope(claim.case),
            attempt=claim.attempt,
            round=claim.round,
            own_copy=copy,
            **ending._asdict(),
        )
        while True:
            try:
                settled = await self._journal.append(event)
                break
            except BusError:
                # Only this process knows the result, so it outwaits the outage.
                await asyncio.sleep(0.5)
        if settled == event:
            ATTEMPTS.labels(ending.result).inc()
        return settled

    async def _wait(self, deferred: Settled, approved: Approved) -> None:
        """Returns when the next attempt is due. While the same hold lasts, no attempt is spent on it."""
        if await self._journal.read(Claimed, deferred.case, deferred.attempt + 1):
            return
        now, command = utc_now(), approved.command
        held = await self._gate.hold(deferred.case, command, approved.parent) or self._gate.capped(approved)
        if held and held.result == "withheld":
            return
        due = held.retry_at if held and held.code == deferred.code else deferred.retry_at
        if deferred.code in ("outside_hours", "capped") and held is None:
            return
        if due and due > now:
            # Waking now and then notices a withdrawal, a closed window or a changed playbook.
            raise Later(min(due, command.window.not_after, now + timedelta(minutes=1)))

    async def _reconcile(self, command: Command, doubt: str) -> AttemptResult:
        if await self._find(command):
            return AttemptResult("sent", "reconciled", "Sent: the mail was found in the sent mailbox.")
        return AttemptResult(
            "unknown", "unconfirmed", f"{doubt} It may or may not have gone out, so it is not sent again."
        )

    async def _find(self, command: Command) -> bytes | None:
        try:
            return await self._sent.find(command.message_id) if self._sent else None
        except Refused as error:
            log.warning("The sent mailbox could not be searched: %s", error)
            return None
