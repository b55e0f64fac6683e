"""The short form of `make chaos`. Claims are shorter here, and the bounds in seconds are not judged."""

import random
import time

import pytest

from henshin_contracts import Case, Reviewed, Settled
from tests.chaos.faults import (
    CRASHES,
    EVERY_KIND,
    FREEZES,
    FULL_STORE,
    KILLS,
    OUTAGES,
    OUTSIDE,
    STALLS,
    Fault,
    Outage,
    Restart,
    plan,
)
from tests.chaos.judge import Findings, own_seconds
from tests.chaos.stack import Stack
from tests.chaos.trial import trial

pytestmark = pytest.mark.timeout(400)


def test_a_seed_fixes_a_plan_that_holds_every_kind_of_fault():
    assert plan(1, 100) == plan(1, 100) != plan(2, 100)
    assert len(plan(1, 100)) == 100
    assert set(plan(1, 100)) == set(EVERY_KIND)


@pytest.mark.parametrize(
    ("ready", "outages", "seconds"),
    [
        (2, [({FULL_STORE}, 0, 90), ({FULL_STORE}, 150, 180)], 40),
        (2, [({FULL_STORE}, 90, 135)], 5),
        (2, [({FULL_STORE}, 103, 133)], 10),
        (2, [({FULL_STORE}, 138, 170)], 38),
        (2, [({FULL_STORE}, 103, 133), ({OUTAGES[0]}, 110, 135)], 8),
        (2, [({KILLS[0], FREEZES[0]}, 100, 135)], 40),
        (36, [({FULL_STORE}, 100, 135)], 5),
        (36, [({OUTAGES[0]}, 100, 135)], 36),
    ],
)
def test_a_restart_is_excused_only_for_the_time_of_another_faults_outage(ready, outages, seconds):
    restart = Restart(KILLS[0], ready=ready, flowing=40, number=1, since=100)
    assert own_seconds(restart, [Outage(*one) for one in outages]) == seconds


async def test_each_approved_mail_arrives_once_through_every_kind_of_fault(tmp_path):
    faults = [*CRASHES, *KILLS, *OUTSIDE, *FREEZES[:2], STALLS[2], FULL_STORE]
    random.Random(1).shuffle(faults)
    async with Stack(tmp_path, short=True).running() as stack:
        evidence = await trial(stack, faults, seed=1, mails=40, rate=5)
    findings = Findings(evidence)
    print(findings)
    assert not findings.broken
    assert findings.states["sent"] - 1 == findings.copies.total() >= 32 + len(stack.members)
    assert "shown as unknown" in {how for _, how, _ in findings.doubts}

    # The judge notices each other kind of harm, when it is put into the evidence.
    def without(kind):
        cases = [Case(c.id, tuple(e for e in c.events if not isinstance(e, kind))) for c in evidence.cases]
        return Findings(evidence._replace(cases=cases)).broken.keys()

    assert "sent without a verdict" in without(Reviewed)
    assert {"stuck", "doubt never shown", "listed wrongly"} <= without(Settled)
    assert "lost" in Findings(evidence._replace(cases=[c for c in evidence.cases if not c.mail])).broken
    assert (
        "called sent, but never arrived" in Findings(evidence._replace(arrivals=evidence.arrivals[1:])).broken
    )
    evidence.striker.restarts[:] = [Restart(KILLS[0], ready=1, flowing=16, number=1, since=0)]
    assert Findings(evidence).slow["slow restart"] == [str(KILLS[0])]
    evidence.people.shown_unknown.update(dict.fromkeys(evidence.people.shown_unknown, time.time() + 120))
    assert "doubt shown late" in Findings(evidence).slow
    evidence.people.shown_unknown.clear()
    assert "doubt never shown" in Findings(evidence).broken


async def test_without_the_claim_the_same_judge_finds_a_duplicate(tmp_path):
    async with Stack(tmp_path, short=True).running(claim=False, replicas=1) as stack:
        evidence = await trial(stack, [Fault("crash", "after_data")], seed=1, mails=3, rate=5)
    assert "duplicate" in Findings(evidence).broken
