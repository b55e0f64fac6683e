"""One seeded run: random actions, with the promises checked after each, and then a return to calm."""

import random
import time
from datetime import timedelta
from itertools import combinations

from tests.protocol import actions
from tests.protocol.world import World

_UNDER_WAY = ("working", "scheduled")


class BrokenPromise(AssertionError):
    def __init__(self, seed, faults, steps):
        told = "\n".join(f"{number:4}. {step}" for number, step in enumerate(steps, 1))
        super().__init__(f"Seed {seed}: {'; '.join(faults)}\n{told}")


def groups_for(seed):
    """Three of the optional groups. Successive seeds go through every such choice."""
    choices = list(combinations(sorted(actions.GROUPS.keys() - {"desk"}), 3))
    random.Random(0).shuffle(choices)
    return choices[seed % len(choices)]


async def walk(henshin, seed, length, groups=None):
    """Returns the steps and the world, or raises `BrokenPromise` with the steps that led there."""
    chance, steps = random.Random(seed), []
    menu = [one for group in ("desk", *(groups or groups_for(seed))) for one in actions.GROUPS[group]]
    async with World(henshin).running() as world:

        async def took(step):
            steps.append(step)
            await world.settle()
            if world.promises.broken:
                raise BrokenPromise(seed, world.promises.broken, steps)

        while len(steps) < length:
            if step := await chance.choice(menu)(world, chance):
                await took(step)
        world.smtp.calm_down()
        world.files_late = False
        for repair in (
            actions.smtp_catches_up,
            actions.trust_the_new_key,
            actions.resume,
            actions.reread_the_inbox,
        ):
            if step := await repair(world, chance):
                await took(step)
        give_up = time.monotonic() + 90
        while world.having(*_UNDER_WAY) and time.monotonic() < give_up:
            henshin.clock.ahead += timedelta(seconds=1)
            await world.settle()
        world.promises.broken += _lost_or_stuck(world)
        await took("all is calm")
    return steps, world


def _lost_or_stuck(world):
    listed = {case.id: case for case in world.cases}
    for letter in world.promises.letters:
        case = listed.get(world.promises.stored.cases[letter.number])
        if case is None or case.state in _UNDER_WAY:
            yield f"P3: {letter} is {f'stuck: {case.reason}' if case else 'lost'}"
        elif not case.reason:
            yield f"P3: {letter} is {case.state} without a reason"
        elif case.state == "sent" and not letter.copies:
            yield f"P3: {letter} is called sent, and no reply arrived"
