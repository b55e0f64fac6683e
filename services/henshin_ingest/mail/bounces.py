"""Ties a bounce or a complaint to the case whose reply it is about, and suppresses what must be."""

from henshin_contracts import Claimed, Command, Observed, Prepared
from henshin_contracts.events import Effect
from henshin_contracts.identity import case_of_message_id
from henshin_contracts.message import digest
from henshin_contracts.triggers import MailKind
from henshin_ingest.reading.reports import Failure, Report
from henshin_runtime.bus.connection import Bus
from henshin_runtime.stores.send_controls import Suppressions
from henshin_runtime.telemetry.tracing import event_envelope, span


def concerned(command: Command, failure: Failure, kind: MailKind) -> str | None:
    """Which of the mail's real recipients the failure is about. A report cannot name anybody else."""
    recipients = [address.lower() for address in (command.to, *command.cc)]
    if named := next((address for address in recipients if address in failure.addresses), None):
        return named
    # Providers blank or scramble the address in a complaint.
    return recipients[0] if kind == "complaint" or not (failure.addresses or command.cc) else None


class Bounces:
    def __init__(self, bus: Bus) -> None:
        self._journal = bus.journal
        self._suppressions = Suppressions(bus)

    async def link_to_case(self, notice: str, kind: MailKind, report: Report) -> None:
        """Records a report on the case that it is about. `notice` is the report's own case."""
        for message_id in report.about:
            claimed = case_of_message_id(message_id)
            case = await self._journal.load(claimed) if claimed else None
            if case is None:
                continue
            tried = {claim.round for claim in case.all(Claimed)}
            for prepared in case.all(Prepared):
                command = prepared.outcome
                if (
                    prepared.round in tried
                    and isinstance(command, Command)
                    and command.message_id == message_id
                ):
                    with span("observe report", parent=case.traceparent):
                        for failure in report.failures:
                            await self._observe(case.id, command, failure, kind, notice)

    async def _observe(
        self, case: str, command: Command, failure: Failure, kind: MailKind, notice: str
    ) -> None:
        address = concerned(command, failure, kind)
        if address is None:
            return
        effect: Effect = "complained" if kind == "complaint" else "delayed" if failure.delayed else "bounced"
        suppress = kind == "complaint" or failure.dead
        event = Observed(
            **event_envelope(case),
            effect=effect,
            key=digest(command.message_id, address, str(suppress))[:16],
            detail={"notice": notice, "recipient": address, "status": failure.status, "suppressed": suppress},
        )
        # The event is written last and marks the work as done, so a repeat cannot undo a lift.
        if await self._journal.read(Observed, case, event.slot):
            return
        if suppress:
            await self._suppressions.add(address, kind, case)
        await self._journal.append(event)
