"""The claim protocol: an approved mail goes out at most once, and a doubt goes to a person.

Every attempt first wins its `claimed` slot. A claim that outlives its deadline with no result is never
retried, because the mail may be out.
"""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count

from prometheus_client import Counter

from henshin_contracts import Claimed, Command, Observed, Resolved, Settled
from henshin_contracts.requests import SentMessage
from henshin_contracts.transitions import ANSWERED_BEFORE_RESTORE, WITHDRAWALS
from henshin_executor.send.attempts import Approved, AttemptResult
from henshin_executor.send.doubts import FOUND, Doubts
from henshin_executor.send.holds import Gate
from henshin_executor.send.lost_replies import MAYBE_ANSWERED, LostReplies
from henshin_executor.send.mime import compose
from henshin_executor.send.outlets import Outlets
from henshin_executor.send.waits import Waits
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.clock import timings, utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.signing.verdicts import Verifier
from henshin_runtime.telemetry.logs import log
from henshin_runtime.telemetry.tracing import event_envelope, in_trace, span

INTERRUPTED = AttemptResult("deferred", "interrupted", "The bus did not answer before the send.")
ANSWERED = AttemptResult("withheld", "answered", ANSWERED_BEFORE_RESTORE)

ATTEMPTS = Counter("henshin_send_attempts", "Attempts to send, by result", ["result"])


@dataclass
class History:
    """What a case's earlier attempts mean for the next."""

    doubt: Settled | None = None
    """The latest attempt that may have sent this very mail."""
    confirmed: list[Settled] = field(default_factory=list)
    """The results to which a person answered that the mail is to be sent."""

    def person_knows(self, restored_at: datetime) -> bool:
        """Whether somebody wants it sent although it may have gone out before that restore."""
        return any(
            one.at > restored_at and (one.result == "unknown" or one.code == MAYBE_ANSWERED)
            for one in self.confirmed
        )


class Delivery:
    def __init__(self, bus: Bus, gate: Gate, waits: Waits, outlets: Outlets, verifier: Verifier) -> None:
        self._journal, self._files = bus.journal, bus.files
        self._gate, self._waits, self._outlets, self._verifier = gate, waits, outlets, verifier
        self._doubts, self._lost_replies = Doubts(bus.journal, outlets), LostReplies(bus, outlets)

    async def deliver(self, approved: Approved, refusal: AttemptResult | None = None) -> None:
        """Takes a command as far as it can go now. Safe to call again at any time.

        With `refusal` nothing is sent: each new attempt ends so, before a person.
        """
        forced, history = None, History()
        for attempt in count(1):
            settled = await self._attempt(approved, attempt, forced or refusal, history)
            forced = None
            if settled.result == "sent" or settled.round > approved.round:
                return
            if settled.round < approved.round and settled.result != "unknown":
                continue
            if settled.result == "unknown" and settled.round == approved.round:
                history.doubt = settled
            resolved, followed = await asyncio.gather(
                self._journal.read(Resolved, approved.case, attempt),
                self._journal.read(Claimed, approved.case, attempt + 1),
            )
            if settled.result == "deferred":
                if not (followed or refusal):
                    await self._waits.until_due(settled, approved)
            elif resolved and not self._verifier.trusts(resolved):
                reason = "An answer to this delivery was not signed by the approval service. Answer it again."
                forced = AttemptResult(settled.result, "resolution_not_signed", reason)
            elif resolved and resolved.resolution == "send_again":
                history.confirmed.append(settled)
                approved = approved._replace(policy=None)
            elif resolved:
                return
            elif not followed:
                late = await self._doubts.late_result(settled) if settled.result == "unknown" else ""
                if late in ("deferred", "withheld", "failed"):
                    continue
                if late == "sent" or not (forced := await self._look_again(settled, approved.command)):
                    return

    async def read_back(self, case_id: str) -> SentMessage:
        """Finds the mail as it was sent. Finding the mail also ends a doubt about it."""
        case = await self._journal.load(case_id)
        command = case.command if case else None
        attempts = [s for s in case.all(Settled) if s.result in ("sent", "unknown")] if case else []
        if case and command and attempts:
            source, mime = "sent_mailbox", await self._doubts.find(command)
            if mime and case.state == "delivery_unknown":
                doubt = attempts[-1]
                with in_trace(doubt.traceparent), suppress(Later):
                    approved = Approved(case_id, doubt.round, command)
                    await self._attempt(approved, doubt.attempt + 1, FOUND, History())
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

    async def _look_again(self, settled: Settled, command: Command) -> AttemptResult | None:
        """How the sent mailbox ends an attempt that waits for a person. Raises `Later` while it still may."""
        restored_at = None if settled.code in WITHDRAWALS else await self._lost_replies.restored_at()
        unknown = settled.result == "unknown"
        since = max(settled.at, restored_at or settled.at)
        if not (unknown or settled.code == MAYBE_ANSWERED or since > settled.at):
            return None
        with self._doubts.repeated_search(command, since=since):
            if unknown and await self._doubts.find(command):
                return FOUND
            finding = await self._lost_replies.search(settled.case, restored_at) if restored_at else None
        if finding and finding.reply:
            return FOUND if unknown and finding.reply == command.message_id else ANSWERED
        if unknown or finding is None or finding.doubt:
            self._doubts.keep_looking(command, since)
        return None

    async def _already_out(self, approved: Approved, history: History) -> AttemptResult | None:
        """Asks the sent mailbox before a repeat, and before any send after a restore."""
        if doubt := history.doubt:
            asked = any(one.attempt >= doubt.attempt for one in history.confirmed)
            if ending := await self._doubts.before_repeat(doubt, approved.command, asked=asked):
                return ending
        if restored_at := await self._lost_replies.restored_at():
            finding = await self._lost_replies.search(approved.case, restored_at)
            if finding.reply:
                return ANSWERED
            if finding.doubt and not history.person_knows(restored_at):
                return AttemptResult("withheld", MAYBE_ANSWERED, finding.doubt)
        return None

    async def _attempt(
        self, approved: Approved, attempt: int, forced: AttemptResult | None, history: History
    ) -> Settled:
        case, round, command = approved.case, approved.round, approved.command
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
                ending, copy = (forced, "") if forced else await self._send(claim, approved, history)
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
            await self._waits.note_result(ending, self._outlets.of(command))
            return settled
        if earlier := await self._journal.read(Settled, case, attempt):
            return earlier
        if now["at"] < claim.deadline:
            raise Later(claim.deadline)
        return await self._settle(
            claim, await self._doubts.reconcile(command, "The executor stopped while sending.")
        )

    async def _send(self, claim: Claimed, approved: Approved, history: History) -> tuple[AttemptResult, str]:
        """Makes one attempt to send.

        Always ends in a result: an error before DATA means that nothing was sent.
        """
        command, copy, outlet = approved.command, "", self._outlets.of(approved.command)
        # DATA starts only in the first half of a claim, so that its answer can come before the deadline.
        last_moment = claim.at + (claim.deadline - claim.at) / 2

        reserved_at: datetime | None = None

        async def last_look() -> AttemptResult | None:
            nonlocal reserved_at
            try:
                now = utc_now()
                held = await self._gate.check(approved) or await self._gate.caps.reserve(approved, now)
                reserved_at = None if held else now
                return held
            except BusError:
                return INTERRUPTED

        try:
            async with asyncio.timeout((last_moment - utc_now()).total_seconds()):
                held = await self._gate.first_look(approved, retry=claim.attempt > 1)
                if held := held or await self._waits.account_hold(outlet):
                    return held, ""
                if out := await self._already_out(approved, history):
                    return out, ""
                contents = [await self._files.get(claim.case, one.file) for one in command.attachments]
                mime = compose(
                    command, contents, claim.at, id_is_replaced=outlet.smtp.provider.replaces_message_id
                )
                copy = await self._files.put(claim.case, mime)
        except (BusError, TimeoutError):
            ending = INTERRUPTED
        except Exception as error:
            log.exception("A mail could not be composed")
            ending = AttemptResult("failed", "not_composed", f"The mail could not be put together: {error}")
        else:
            ending = await outlet.smtp.send(command, mime, last_look, last_moment, claim.deadline)
        if ending.result == "unknown":
            ending = await self._doubts.reconcile(command, ending.reason)
        elif reserved_at and ending.result != "sent":
            with suppress(BusError):
                await self._gate.caps.refund(approved, reserved_at)
        return await self._waits.with_retry_time(ending, claim, outlet), copy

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
