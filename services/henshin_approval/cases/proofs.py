"""A case's four proofs: the decision, the command, the message and the effects."""

from pydantic import JsonValue

from henshin_approval.cases.members import members_effects
from henshin_contracts import (
    Case,
    Command,
    Decided,
    Erased,
    Event,
    Manifest,
    Member,
    Observed,
    Prepared,
    Received,
    Settled,
)
from henshin_contracts.requests import ReadBack, Trace
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import stored_reason
from henshin_runtime.views.view import View


def _plain(event: Event) -> dict[str, JsonValue]:
    return {"event": event.name, **event.model_dump(mode="json")}


async def _decision(bus: Bus, case: Case) -> Decided | None:
    """Finds the decision behind the case.

    One recipient of a manifest was decided for in the parent's case.
    """
    received = case.latest(Received)
    if received and isinstance(member := received.trigger, Member):
        for round in range(member.round, 0, -1):
            if decided := await bus.journal.read(Decided, member.parent, round):
                return decided
    return case.latest(Decided)


async def trace(bus: Bus, view: View, case: Case) -> Trace:
    decided, effects = await _decision(bus, case), case.all(Observed)
    commands = [p.outcome for p in case.all(Prepared) if isinstance(p.outcome, Command | Manifest)]
    missing, message = {}, None
    if decided is None:
        missing["decision"] = "No decision was made in this case."
    if not commands:
        missing["command"] = "No mail was prepared."
    if commands and isinstance(commands[-1], Manifest):
        missing["message"] = stored_reason(
            "Each recipient's message is in that person's own case. Trace the address."
        )
    elif any(settled.result in ("sent", "unknown") for settled in case.all(Settled)):
        try:
            message = await ask(bus, ReadBack(case=case.id), patience=3)
        except Refused as refused:
            missing["message"] = refused.reason
        if message and message.source == "sent_mailbox" and case.state == "delivery_unknown":
            # Finding the mail has ended the doubt.
            case = await bus.journal.load(case.id) or case
    else:
        missing["message"] = "Nothing was sent."
    theirs = members_effects(view.db, case.id) if case.summary().recipients else {}
    counts: list[dict[str, JsonValue]] = [{"effect": name, "recipients": n} for name, n in theirs.items()]
    if not (effects or counts):
        missing["effects"] = "No click, confirmation, bounce or other effect was observed."
    if case.latest(Erased):
        missing = dict.fromkeys(missing, "The case was erased.")
    return Trace(
        case=case.id,
        trace_id=case.events[0].trace_id,
        state=case.state,
        reason=case.reason,
        events=tuple(map(_plain, case.events)),
        decision=_plain(decided) if decided else None,
        command=commands[-1].model_dump(mode="json") if commands else None,
        message=message,
        effects=(*map(_plain, effects), *counts),
        missing=missing,
    )
