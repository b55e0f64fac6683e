"""Executor: renders decisions for a verdict, and sends what was approved, once."""

from henshin_contracts import (
    Claimed,
    Command,
    Decided,
    Manifest,
    Prepared,
    Refusal,
    Resolved,
    Reviewed,
    Settled,
    outcome_digest,
)
from henshin_contracts.requests import ReadBack, SentMessage
from henshin_executor.bulk.fanout import Fanout
from henshin_executor.prepare.rounds import RoundPreparer
from henshin_executor.send.delivery import Delivery
from henshin_executor.send.holds import Approved, AttemptResult, Gate
from henshin_executor.send.sent_folder import file_sent_mail
from henshin_executor.send.smtp import Smtp
from henshin_runtime.app.service import Service
from henshin_runtime.errors import Refused
from henshin_runtime.mailboxes import sent_folder
from henshin_runtime.signing.verdicts import Verifier

FORGED = Refusal(
    code="verdict_not_signed",
    reason="A verdict was not signed by the approval service, or not for this text. Nothing was sent.",
)
UNTRUSTED = AttemptResult("withheld", FORGED.code, "The verdict's signature is no longer trusted.")
UNLISTED = AttemptResult(
    "withheld", "not_in_manifest", "No signed manifest holds this mail. Nothing was sent."
)


def wire(service: Service) -> None:
    journal = service.journal
    smtp = Smtp(service.environment)
    verifier = Verifier(service.settings.data)
    sent = sent_folder(service.environment)
    service.resources.push_async_callback(smtp.close)
    if sent:
        service.resources.push_async_callback(sent.close)
    file_sent_mail(service, smtp, sent)
    preparer = RoundPreparer(service)
    gate = Gate(service.bus, service.playbooks)
    fanout = Fanout(service, gate, preparer.manifests, verifier)
    delivery = Delivery(service.bus, gate, smtp, sent, verifier)

    @service.on(Decided)
    async def on_decided(decided: Decided) -> None:
        await preparer.decision(decided)

    @service.on(Reviewed)
    async def on_reviewed(reviewed: Reviewed) -> None:
        prepared = await journal.require(Prepared, reviewed.case, reviewed.round)
        case, round, outcome = prepared.case, prepared.round, prepared.outcome
        trusted = reviewed.digest == outcome_digest(case, round, outcome) and verifier.trusts(reviewed)
        if trusted and reviewed.verdict == "approved":
            if isinstance(outcome, Command):
                await delivery.deliver(Approved(case, round, outcome))
            elif isinstance(outcome, Manifest):
                await fanout.advance(case, round, outcome)
            return
        if trusted:
            await preparer.after(prepared, reviewed)
        elif not await journal.read(Claimed, case, 1):
            await preparer.reopen(prepared, FORGED)
        elif isinstance(outcome, Command) and not await journal.read(Prepared, case, round + 1):
            # Its key was retired after sending began. A new round would invite a second mail.
            await delivery.deliver(Approved(case, round, outcome), UNTRUSTED)
        elif isinstance(outcome, Manifest):
            await fanout.halt(case, round, UNTRUSTED)
        if isinstance(outcome, Manifest):
            await preparer.manifests.discard(await preparer.manifests.entries(case, outcome))

    # Members have workers of their own, so a long list never stands in front of a reply.
    @service.on(Prepared, workers=4)
    async def on_member(member: Prepared) -> None:
        if member.approved_in:
            if not isinstance(member.outcome, Command):
                raise Refused(UNLISTED.code, UNLISTED.reason)
            approved = Approved(member.case, member.round, member.outcome, member.approved_in)
            await delivery.deliver(approved, None if await fanout.covers(member) else UNLISTED)

    @service.on(Resolved)
    async def on_resolved(resolved: Resolved) -> None:
        # The round comes from our own result, and its verdict is checked again: a resolution can repeat
        # a send, but never start one.
        if settled := await journal.read(Settled, resolved.case, resolved.attempt):
            prepared = await journal.require(Prepared, settled.case, settled.round)
            if prepared.approved_in:
                await on_member(prepared)
            else:
                await on_reviewed(await journal.require(Reviewed, settled.case, settled.round))

    @service.answers(ReadBack)
    async def read_back(request: ReadBack) -> SentMessage:
        return await delivery.read_back(request.case)
