"""Carries out the step that `routing.next_step` names for a verdict, and for what follows one."""

import asyncio

from henshin_contracts import (
    Claimed,
    Command,
    Erased,
    Manifest,
    Observed,
    Prepared,
    Refusal,
    Resolved,
    Reviewed,
    Settled,
    Unreadable,
)
from henshin_contracts.transitions import WITHDRAWALS
from henshin_executor.bulk.fanout import Fanout
from henshin_executor.prepare.rounds import RoundPreparer
from henshin_executor.routing import Facts, next_step
from henshin_executor.send.attempts import Approved, AttemptResult, PolicyApproval
from henshin_executor.send.delivery import Delivery
from henshin_runtime.bus.journal import Journal
from henshin_runtime.errors import Refused
from henshin_runtime.signing.verdicts import Verifier
from henshin_runtime.stores.autonomy import right_key

FORGED = Refusal(
    code="verdict_not_signed",
    reason="A verdict was not signed by the approval service, or not for this text. Nothing was sent.",
)
UNTRUSTED = AttemptResult("withheld", FORGED.code, "The verdict's signature is no longer trusted.")
UNLISTED = AttemptResult(
    "withheld", "not_in_manifest", "No signed manifest holds this mail. Nothing was sent."
)


class Dispatcher:
    def __init__(
        self,
        journal: Journal,
        verifier: Verifier,
        preparer: RoundPreparer,
        delivery: Delivery,
        fanout: Fanout,
    ) -> None:
        self._journal, self._verifier = journal, verifier
        self._preparer, self._delivery, self._fanout = preparer, delivery, fanout

    async def verdict(self, reviewed: Reviewed) -> None:
        case, round = reviewed.case, reviewed.round
        prepared, claimed, later, erased = await asyncio.gather(
            self._journal.require(Prepared, case, round),
            self._journal.read(Claimed, case, 1),
            self._journal.read(Prepared, case, round + 1),
            self._journal.read(Erased, case),
        )
        facts = Facts(self._verifier.trusts(reviewed), *(one is not None for one in (claimed, later, erased)))
        step, outcome = next_step(prepared, reviewed, facts), prepared.outcome
        match step, outcome:
            case "send", Command() as command:
                policy = _by_policy(prepared, reviewed, command)
                await self._delivery.deliver(Approved(case, round, command, policy=policy))
            case "withhold", Command() as command:
                await self._delivery.deliver(Approved(case, round, command), UNTRUSTED)
            case "send_manifest", Manifest() as manifest:
                await self._fanout.advance(case, round, manifest)
            case "halt_manifest", _:
                await self._fanout.halt(case, round, UNTRUSTED)
            case "next_round", _:
                await self._preparer.after(prepared, reviewed)
            case "escalate", _:
                await self._preparer.reopen(prepared, FORGED)
        if isinstance(outcome, Manifest) and step != "send_manifest":
            manifests = self._preparer.manifests
            await manifests.discard(await manifests.entries(case, outcome))

    async def member(self, member: Prepared) -> None:
        """Sends one recipient's mail, if a signed verdict on its manifest covers it."""
        if not isinstance(member.outcome, Command):
            raise Refused(UNLISTED.code, UNLISTED.reason)
        parent = member.approved_in or ""
        approved = Approved(member.case, member.round, member.outcome, parent)
        await self._delivery.deliver(approved, None if await self._fanout.covers(member) else UNLISTED)
        if parent:
            await self._fanout.recount(parent)

    async def resolution(self, resolved: Resolved) -> None:
        """Goes on after a person's resolution.

        Can repeat a send, but never start one: the round is our own result's, and is checked again.
        """
        if settled := await self._journal.read(Settled, resolved.case, resolved.attempt):
            await self._go_on(settled)

    async def effect(self, observed: Observed) -> None:
        """Ends a held mail at its withdrawal, and a doubt at its late result, without waiting for a timer."""
        if observed.effect not in (*WITHDRAWALS, "late_result"):
            return
        try:
            case = await self._journal.load(observed.case)
        except Unreadable:
            # The consumer of that event has parked it.
            return
        settled = case.latest(Settled) if case else None
        # A manifest's own timer waits for its cancellation.
        if case and settled and case.command and case.state in ("scheduled", "working", "delivery_unknown"):
            await self._go_on(settled)
        elif case and (member := case.latest(Prepared)) and member.approved_in:
            await self._fanout.recount(member.approved_in)

    async def _go_on(self, settled: Settled) -> None:
        prepared = await self._journal.require(Prepared, settled.case, settled.round)
        if prepared.approved_in:
            await self.member(prepared)
        else:
            await self.verdict(await self._journal.require(Reviewed, settled.case, settled.round))


def _by_policy(prepared: Prepared, reviewed: Reviewed, command: Command) -> PolicyApproval | None:
    who, _, rule = reviewed.by.partition(":")
    right = right_key(command.template, prepared.author)
    return PolicyApproval(rule, right, prepared.at) if who == "policy" else None
