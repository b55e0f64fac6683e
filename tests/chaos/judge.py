"""The four criteria. What was sent is taken from the receiving SMTP server, never from Henshin's word."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from henshin_contracts import Claimed, Observed, Parked, Prepared, Reviewed, Settled, outcome_digest
from henshin_runtime.signing.verdicts import Verifier
from tests.chaos.faults import Striker
from tests.chaos.people import People, verdict_for

DOUBT_SECONDS, RESTART_SECONDS = 120, 15
_ENDS = {"approved": "sent", "denied": "closed", None: "awaiting_approval"}


def at_rest(summary):
    """An escalation counts: it is how a model's failure reaches a person."""
    return summary.state in (_ENDS[verdict_for(summary.address)], "escalated")


def own_seconds(restart, outages):
    """Seconds until the process was ready and work flowed, less the outages that it had no part in.

    Only an outage of the bus keeps a process from being ready.
    """

    def without(outages, seconds):
        since, until = restart.since, restart.since + seconds
        for outage in sorted(outages, key=lambda one: one.start):
            seconds -= max(min(outage.end, until) - max(outage.start, since), 0)
            since = max(since, outage.end)
        return seconds

    others = [one for one in outages if restart.fault not in one.faults]
    of_bus = [one for one in others if {fault.kind for fault in one.faults} <= {"fill", "kill_leader"}]
    return max(without(of_bus, restart.ready), without(others, restart.flowing))


class Evidence(NamedTuple):
    arrivals: list
    people: People
    cases: list
    """From the journal itself."""
    listed: list
    """As the approval service shows them."""
    striker: Striker
    verifier: Verifier


class Findings:
    """`broken` maps each promise that failed to its instances. `slow` does so for the bounds in time."""

    def __init__(self, evidence):
        arrivals, people, cases, listed, striker, verifier = evidence
        self._people, self._verifier = people, verifier
        self.cases, self.faults, self.restarts = cases, striker.done, striker.restarts
        self._own = {one: own_seconds(one, striker.outages) for one in self.restarts}
        self.states = Counter(case.state for case in cases)
        self.copies = Counter(to for _, mail in arrivals for to in mail.recipients)
        flowing = [at for at, _ in arrivals if at < max(people.written.values())]
        self._silence = max((later - at for at, later in pairwise(flowing)), default=0)
        addresses = {case.id: case.summary().address for case in cases if not case.summary().recipients}
        self._by_id = {case.id: case for case in cases}
        self._by_address = {address: self._by_id[case] for case, address in addresses.items()}
        expected = {*map("customer{}@example.org".format, people.accepted), *people.stack.members}
        self.doubts = [doubt for case in cases for doubt in self._doubts(case)]
        shown = {summary.id: summary.state for summary in listed}
        broken = {
            "duplicate": [address for address, copies in self.copies.items() if copies > 1],
            "two cases for one mail": [n for n, found in Counter(addresses.values()).items() if found > 1],
            "sent without a verdict": [
                mail.recipients for at, mail in arrivals if not self._covered(at, mail)
            ],
            "lost": sorted(expected - self._by_address.keys()),
            "called sent, but never arrived": [
                case.id
                for to, case in self._by_address.items()
                if case.state == "sent" and not self.copies[to]
            ],
            "stuck": [(case.id, case.state, case.reason) for case in cases if not at_rest(case.summary())],
            "listed wrongly": [case.id for case in cases if shown.get(case.id) != case.state],
            "doubt never shown": [case for case, how, _ in self.doubts if how == "hidden"],
        }
        slow = {
            "doubt shown late": [doubt for doubt in self.doubts if doubt[2] > DOUBT_SECONDS],
            "slow restart": [
                str(one.fault) for one, seconds in self._own.items() if seconds > RESTART_SECONDS
            ],
        }
        self.broken, self.slow = ({name: one for name, one in d.items() if one} for d in (broken, slow))

    def _covered(self, at, mail):
        """The approver said yes first, the journal has it signed, and this is the text they saw."""
        case = self._by_address.get(mail.recipients[0])
        prepared, command = (case.latest(Prepared), case.command) if case else (None, None)
        if not command:
            return False
        # A member's mail rests on the verdict on its manifest.
        judged = self._by_id.get(prepared.approved_in or case.id)
        verdict, message = judged and judged.latest(Reviewed), mail.message
        said_at, digest = self._people.approved.get(prepared.approved_in or case.id, (at, None))
        if not (verdict and said_at < at and self._verifier.trusts(verdict)):
            return False
        seen = judged.latest(Prepared)
        return (
            verdict.verdict == "approved"
            and verdict.digest == digest == outcome_digest(judged.id, seen.round, seen.outcome)
            and mail.recipients == (command.to,)
            and message["Subject"] == command.subject
            and message.get_body(("plain",)).get_content().split() == command.text.split()
        )

    def _doubts(self, case):
        """Each doubtful attempt: its case, how it came to light, and the seconds since its claim."""
        results = {settled.attempt: settled for settled in case.all(Settled)}
        late = {seen.key: seen for seen in case.all(Observed) if seen.effect == "late_result"}
        # A manifest's own claims send nothing.
        for claim in case.all(Claimed) if case.command else ():
            settled, since = results.get(claim.attempt), claim.at.timestamp()
            if settled and settled.code == "reconciled":
                yield case.id, "reconciled", settled.at.timestamp() - since
            elif settled and settled.result != "unknown":
                continue
            elif settled and case.id in self._people.shown_unknown:
                shown = max(self._people.shown_unknown[case.id], settled.at.timestamp())
                yield case.id, "shown as unknown", shown - since
            elif (found := results.get(claim.attempt + 1)) and found.code == "reconciled":
                yield case.id, "found by a later search", found.at.timestamp() - since
            elif (seen := late.get(str(claim.attempt))) and seen.detail["result"] == "sent":
                yield case.id, "confirmed late", seen.at.timestamp() - since
            else:
                yield case.id, "hidden", 0

    def _story(self, restart):
        """Where the first mail after a restart spent its time."""
        case = self._by_address.get(f"customer{restart.number}@example.org")
        steps = (
            f"{one.name} {one.at.timestamp() - restart.since:.1f}" for one in (case.events if case else ())
        )
        return (
            f"After {restart.fault}, {self._own[restart]:.1f} s without other outages. "
            f"Ready {restart.ready:.1f}, and the first mail: {', '.join(steps)}."
        )

    def __str__(self):
        def tally(things):
            return ", ".join(f"{count} {name}" for name, count in Counter(things).most_common()) or "none"

        events = [event for case in self.cases for event in case.events]
        late = sum(isinstance(event, Observed) and event.effect == "late_result" for event in events)
        lines = [
            f"Mails accepted: {len(self._people.accepted)}. Cases: {tally(self.states.elements())}.",
            f"Faults: {len(self.faults)} ({tally(fault.kind for fault in self.faults)}).",
            f"At the SMTP server: {self.copies.total()} mails to {len(self.copies)} people. "
            f"Longest pause while customers wrote: {self._silence:.1f} s.",
            f"Doubts: {tally(how for _, how, _ in self.doubts)}. Late results: {late}. "
            f"Slowest: {max((seconds for *_, seconds in self.doubts), default=0):.1f} s after the claim.",
            f"Parked: {tally(one.reason for one in events if isinstance(one, Parked))}.",
        ]
        for what in ("ready", "flowing") if self.restarts else ():
            ordered = sorted((getattr(one, what), str(one.fault)) for one in self.restarts)
            lines.append(
                f"{what.capitalize()} after {len(ordered)} restarts: median "
                f"{ordered[len(ordered) // 2][0]:.1f} s, slowest {ordered[-1][0]:.1f} s ({ordered[-1][1]})."
            )
        lines += map(self._story, sorted(self._own, key=self._own.get, reverse=True)[:3])
        failed = self.broken | self.slow
        lines += [f"FAILED, {name}: {len(found)}, such as {found[:5]}" for name, found in failed.items()]
        return "\n".join(lines if failed else [*lines, "All four criteria hold."])
