"""Starts cases at the executor, without ingest and the decision-agent."""

from henshin_cli.playbook.folder import read_playbook
from henshin_contracts import Choice, Decided, Deliberation, Mail, Received, Settled
from henshin_decision_agent.decide.stamping import decided_event
from henshin_runtime.clock import using_clock
from henshin_runtime.telemetry.tracing import event_envelope

HOURS = Choice(action="send_opening_hours", reason="Asked.")


async def decide(henshin, case, choice=HOURS, mail=None, snapshot=None, **changes):
    """Writes what ingest and the decision-agent would."""
    with using_clock(henshin.clock):
        now = event_envelope(case)
    received = Received(**now, trigger=mail or Mail(reply_to=f"{case}@example.org", subject="Hours"))
    snapshot = snapshot or read_playbook(henshin.playbook)
    decided = decided_event(choice, Deliberation(decider="rule"), received, 1, snapshot, now)
    await henshin.bus.journal.append(received)
    await henshin.bus.journal.append(Decided(**dict(decided) | changes))
    return case


async def waiting(henshin, case, **changes):
    return await henshin.reaches(await decide(henshin, case, **changes), "awaiting_approval")


async def last(henshin, case, kind=Settled):
    return (await henshin.bus.journal.load(case)).latest(kind)
