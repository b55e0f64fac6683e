"""Records verdicts and resolutions: load the case, apply the rules, sign, append. The first one wins."""

from contextlib import suppress
from typing import TypeVar

from henshin_approval.cases.access import require_access
from henshin_approval.cases.index import resolve_id_prefix
from henshin_approval.conversations import warnings
from henshin_approval.conversations.rows import with_conversation
from henshin_approval.verdicts import rules
from henshin_approval.verdicts.policy import Policy
from henshin_approval.verdicts.recipient import new_recipient
from henshin_contracts import (
    Answer,
    Case,
    Command,
    Objected,
    Observed,
    Playbook,
    Prepared,
    Refusal,
    Resolved,
    Reviewed,
    Settled,
)
from henshin_contracts.events import Resolution, Verdict
from henshin_contracts.requests import NewerMail, Proposal
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.signing.verdicts import Signer
from henshin_runtime.stores.thread_heads import NEWER_MAIL, ThreadHeads
from henshin_runtime.telemetry.tracing import event_envelope, past_span, span
from henshin_runtime.views.view import View

T = TypeVar("T")


def raise_if_refused(result: T | Refusal) -> T:
    if isinstance(result, Refusal):
        raise Refused(result.code, result.reason)
    return result


class VerdictRecorder:
    """Records verdicts and resolutions.

    A case is named by its id or a unique start of it. Whatever does not count raises `Refused`.
    """

    def __init__(self, service: Service, view: View, signer: Signer, policy: Policy) -> None:
        self._journal, self._playbooks = service.journal, service.playbooks
        self._heads = ThreadHeads(service.bus)
        self._view = view
        self._signer = signer
        self._policy = policy

    async def load(self, name: str, by: str = "") -> Case:
        """Loads a case by its id or a unique start of it. Refuses a case that `by` may not see."""
        case = await self._journal.load(name) if name.isascii() and name.isalnum() else None
        if case is None:
            await self._view.caught_up()
            case_id = resolve_id_prefix(self._view, name)
            case = await self._journal.load(case_id) or self._view.case(case_id)
        assert case
        return require_access(self._playbooks.current, by, case)

    async def proposal(self, name: str) -> Proposal:
        case = await self.load(name)
        await self._view.caught_up()
        return Proposal(
            case=with_conversation(self._view.db, case.summary()),
            prepared=raise_if_refused(rules.open_round(case)),
            newer_mail=await self.newer_mail(case),
            recalled=warnings.recalled(self._view, case),
        )

    async def newer_mail(self, case: Case) -> NewerMail | None:
        """What makes the case's reply stale. Show it, and pass its id as `seen` to approve or send again."""
        return await warnings.newer_mail(self._heads, self._view, case)

    async def _confirmed(self, case: str, seen: str) -> str:
        """What to record as seen. Refuses where there is newer mail that the person has not seen."""
        news = await self._heads.newer_mail(case)
        return raise_if_refused(news if news in ("", seen) else NEWER_MAIL)

    async def give(
        self,
        name: str,
        digest: str,
        verdict: Verdict,
        by: str,
        *,
        note: str = "",
        answer: Answer | None = None,
        by_hand: bool = False,
        seen: str = "",
    ) -> Reviewed:
        """Records a person's verdict. The caller has made sure that `by` is an approver."""
        case = await self.load(name, by)
        prepared: Prepared = raise_if_refused(rules.judge(case, digest, verdict, note, answer, utc_now()))
        sends = verdict == "approved" and isinstance(prepared.outcome, Command)
        seen = await self._confirmed(case.id, seen) if sends else ""
        first, ours = await self._record(prepared, verdict, by, note, answer, by_hand, seen)
        if verdict != "approved" and isinstance(prepared.outcome, Command):
            await self._policy.after_objection(prepared.outcome)
        return raise_if_refused(first if ours else rules.already_decided(first))

    async def set_recipient(
        self, name: str, digest: str, address: str, by: str, playbook: Playbook
    ) -> Reviewed:
        """Has the case decided again, for another address."""
        case = await self.load(name, by)
        prepared: Prepared = raise_if_refused(rules.judge(case, digest, "revise", address, None, utc_now()))
        recipient: str = raise_if_refused(new_recipient(case, address, playbook))
        first, ours = await self._record(prepared, "revise", by, recipient=recipient)
        return raise_if_refused(first if ours else rules.already_decided(first))

    async def prepare_anew(self, case: Case, by: str) -> None:
        """Has the open round prepared for the case's new mailbox. What a person decided stays."""
        prepared = case.open_round
        if prepared is None or case.withdrawal:
            return
        last = next((one for one in case.all(Reviewed) if one.round == prepared.round - 1), None)
        if last and last.answer:
            await self._record(prepared, "edited", by, answer=last.answer)
        elif last and last.by_hand:
            await self._record(prepared, "denied", by, last.note, by_hand=True)
        else:
            await self._record(prepared, "revise", by, last.note if last and last.verdict == "revise" else "")

    async def by_policy(self, prepared: Prepared, rule: str) -> None:
        if not await self._heads.newer_mail(prepared.case):
            await self._record(prepared, "approved", f"policy:{rule}")

    async def by_system(self, prepared: Prepared, verdict: Verdict, note: str = "") -> None:
        await self._record(prepared, verdict, "system", note)

    async def resolve(
        self, name: str, attempt: int | None, resolution: Resolution, by: str, *, seen: str = ""
    ) -> Resolved:
        case = await self.load(name, by)
        await self._view.caught_up()
        if case.summary().recipients and resolution != "was_sent":
            if (last := case.latest(Settled)) and attempt not in (None, last.attempt):
                raise_if_refused(rules.doubtful_attempt(case, attempt))
            if failed := self._failed_members(case):

                async def whole() -> Resolved | None:
                    # The send itself may have ended as sent, or have been counted again by now.
                    with suppress(Refused):
                        return await self._resolve(case, attempt, resolution, by, seen)
                    return None

                # No new count may overtake an abandonment. After "send again", it must find them under way.
                first = await whole() if resolution == "abandon" else None
                members = [await self._resolve(one, None, resolution, by, "") for one in failed]
                return first or await whole() or members[-1]
        return await self._resolve(case, attempt, resolution, by, seen)

    def _failed_members(self, case: Case) -> list[Case]:
        """Lists the members whose mail certainly failed.

        A doubtful delivery is not among them: each needs a person's own look.
        """
        rows = self._view.db.execute("SELECT id FROM cases WHERE parent = ? AND state = 'failed'", (case.id,))
        members = filter(None, (self._view.case(row[0]) for row in rows.fetchall()))
        return [one for one in members if not rules.may_have_gone_out(one)]

    async def _resolve(
        self, case: Case, attempt: int | None, resolution: Resolution, by: str, seen: str
    ) -> Resolved:
        # Only the view knows of a late result, which ends the doubt.
        settled = raise_if_refused(rules.doubtful_attempt(self._view.case(case.id) or case, attempt))
        if resolution == "was_sent" and not rules.may_have_gone_out(case):
            raise Refused("not_sent", stored_reason("It is certain that this mail did not go out."))
        seen = await self._confirmed(case.id, seen) if resolution == "send_again" else ""
        with span("resolve", {"henshin.resolution": resolution}, parent=settled.traceparent):
            event = self._signer.sign(
                Resolved(
                    **event_envelope(case.id),
                    attempt=settled.attempt,
                    round=settled.round,
                    resolution=resolution,
                    seen=seen,
                    by=by,
                )
            )
            first = await self._journal.append(event)
        if first != event:
            raise Refused("already_decided", f"Already resolved by {first.by}.")
        return first

    async def object_to(self, name: str, by: str, note: str) -> Objected:
        """Says that a reply which policy sent was wrong. Repeating it changes nothing."""
        case = await self.load(name, by)
        if not (case.command and case.state == "sent" and case.approved_by.startswith("policy:")):
            raise Refused("not_by_policy", "Only a reply that policy has sent can be marked as wrong.")
        with span("object", parent=case.traceparent):
            objected = await self._journal.append(
                Objected(**event_envelope(case.id), by=by, note=note[: rules.LONGEST_NOTE])
            )
        await self._policy.after_objection(case.command)
        return objected

    async def cancel(self, name: str, by: str) -> Observed:
        """Stops whatever part of an approved send has not gone out yet. Repeating it changes nothing."""
        case = await self.load(name, by)
        if case.withdrawal and case.withdrawal.effect == "cancelled":
            return case.withdrawal
        if case.state not in ("working", "scheduled"):
            advice = " Deny it instead." if case.open_round else ""
            raise Refused("nothing_to_cancel", f"No send is under way: the case is {case.state}.{advice}")
        with span("cancel", parent=case.traceparent):
            return await self._journal.append(
                Observed(**event_envelope(case.id), effect="cancelled", detail={"by": by})
            )

    async def _record(
        self,
        prepared: Prepared,
        verdict: Verdict,
        by: str,
        note: str = "",
        answer: Answer | None = None,
        by_hand: bool = False,
        seen: str = "",
        recipient: str = "",
    ) -> tuple[Reviewed, bool]:
        # An older executor would prepare the next round for the mail's own address. This fails its check.
        recipient = recipient or (prepared.recipient if verdict in ("edited", "revise") else "")
        # Which person it was is in the journal, where erasure and retention reach it.
        about = {"henshin.verdict": verdict, "henshin.verdict.from": by.partition(":")[0]}
        with span("verdict", about, parent=prepared.traceparent, case=prepared.case):
            event = self._signer.sign(
                Reviewed(
                    **event_envelope(prepared.case),
                    round=prepared.round,
                    verdict=verdict,
                    digest=prepared.digest,
                    by=by,
                    note=note,
                    answer=answer if verdict == "edited" else None,
                    by_hand=by_hand and verdict == "denied",
                    recipient=recipient,
                    seen=seen,
                )
            )
            first = await self._journal.append(event)
        if first == event and not by.startswith("policy:"):
            past_span("wait for a person", prepared.traceparent, prepared.at, event.at)
        return first, first == event
