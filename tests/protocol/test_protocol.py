"""The short form of the protocol's property test. `python -m tests.protocol` runs the long one."""

import pytest

from henshin_executor import dispatch, routing
from henshin_executor.send import holds
from tests.protocol.actions import GROUPS
from tests.protocol.walk import BrokenPromise, walk

pytestmark = pytest.mark.timeout(300)

RUNS = [
    (1, ("keys", "replay", "verdicts")),
    (1, ("restore", "erasure", "mail")),
    (2, ("smtp", "crashes", "pause", "time")),
]


def test_the_short_runs_draw_on_every_group_of_actions():
    assert {group for _, groups in RUNS for group in groups} | {"desk"} == GROUPS.keys()


@pytest.mark.parametrize(("seed", "groups"), RUNS, ids=["-".join(groups) for _, groups in RUNS])
async def test_the_promises_hold_whatever_people_and_servers_do(henshin, seed, groups):
    _, world = await walk(henshin, seed, 30, groups)
    assert world.smtp.accepted


async def test_it_finds_an_executor_that_ignores_a_later_round(henshin, monkeypatch):
    def careless(prepared, reviewed, facts):
        return routing.next_step(prepared, reviewed, facts._replace(later_round=False))

    monkeypatch.setattr(dispatch, "next_step", careless)
    monkeypatch.setattr(holds, "OVERTAKEN", None)
    with pytest.raises(BrokenPromise, match="no standing approval"):
        await walk(henshin, 0, 30, ("keys", "replay"))
