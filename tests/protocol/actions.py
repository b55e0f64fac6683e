"""What customers, approvers, operators and servers can do. A new feature adds its actions here.

An action returns what it did, or None where it does not apply just now.
"""

import asyncio
from datetime import timedelta

from henshin_cli.backup import back_up
from henshin_cli.restore import restore
from henshin_contracts import Answer, Command
from henshin_contracts.requests import Cancel, Erase, GiveVerdict, Resolve, Retry, ShowProposal
from henshin_contracts.subjects import SERVICES
from henshin_runtime.bus.provision import rewind
from henshin_runtime.signing.verdicts import create_keys
from henshin_runtime.stores.send_controls import StopSwitch
from tests.protocol.promises import NEVER, Letter
from tests.support.harness import mail
from tests.support.standins.smtp import DROP, HANG

GROUPS = {}
"""Each run draws on the group `desk` and on some of the others, so that rare sequences do come up."""


def action(group, weight=1):
    def register(function):
        GROUPS.setdefault(group, []).extend([function] * weight)
        return function

    return register


def _pick(chance, options):
    return chance.choice(options) if options else (None, None)


async def arrive(world, letter):
    world.promises.stored.cases[letter.number] = await world.henshin.submit(letter.raw)


async def _write(world, chance, address=None, **headers):
    number = len(world.promises.letters)
    address, by_policy = address or f"customer{number}@example.org", chance.random() < 0.3
    order = 2000 + int(address.removeprefix("customer").partition("@")[0])
    text = "What are your opening hours?" if by_policy else f"Where is my order A-{order}?"
    message_id = f"<letter{number}@example.org>"
    raw = mail(text, f"Question {number}", address, Message_ID=message_id, **headers)
    # A second mail carries the first one's question along, so either action may answer it.
    by_policy = by_policy or "References" in headers
    letter = Letter(number, address, raw, message_id, by_policy, automatic="Auto_Submitted" in headers)
    world.promises.letters.append(letter)
    await arrive(world, letter)
    return letter


async def _judge(world, letter, case, verdict, **fields):
    proposal = await world.ask(ShowProposal(case=case.id))
    if proposal is None:
        return None
    if verdict == "approved" and isinstance(proposal.prepared.outcome, Command):
        world.promises.stored.approved[letter.number] = proposal.prepared
    request = GiveVerdict(
        case=case.id, digest=proposal.prepared.digest, verdict=verdict, user="ann", **fields
    )
    return f"{verdict} for {letter}{'' if await world.ask(request) else ', refused'}"


@action("desk", 3)
async def write(world, chance):
    # With few open cases, many things happen to each.
    if len(world.having("awaiting_approval", "escalated")) > 1:
        return None
    letter = await _write(world, chance)
    return f"{letter} arrives{', for policy' * letter.by_policy}"


@action("desk", 3)
async def approve(world, chance):
    letter, case = _pick(chance, world.having("awaiting_approval"))
    return letter and await _judge(world, letter, case, "approved")


@action("desk", 2)
async def answer_an_escalation(world, chance):
    letter, case = _pick(chance, world.having("escalated"))
    if letter and chance.random() < 0.5:
        return await _judge(world, letter, case, "taken_over")
    return letter and await _judge(world, letter, case, "edited", answer=Answer(text="I typed this."))


@action("desk", 2)
async def resolve(world, chance):
    letter, case = _pick(chance, world.having("delivery_unknown", "failed"))
    if letter is None:
        return None
    resolution = chance.choice(["send_again", "send_again", "abandon", *["was_sent"] * letter.copies])
    hidden = any(one.message["In-Reply-To"] == letter.message_id for one in world.unfiled)
    if resolution == "send_again" and (hidden or world.smtp.hanging):
        letter.repeats_allowed += 1
    done = await world.ask(Resolve(case=case.id, resolution=resolution, user="ann"))
    return f"{resolution} for {letter}{'' if done else ', refused'}"


@action("verdicts", 3)
async def deny_or_edit(world, chance):
    letter, case = _pick(chance, world.having("awaiting_approval"))
    verdict, fields = chance.choice(
        [
            ("denied", {}),
            ("denied", {"by_hand": True}),
            ("revise", {"note": "Shorter."}),
            ("edited", {"answer": Answer(text="I typed that.")}),
        ]
    )
    return letter and await _judge(world, letter, case, verdict, **fields)


@action("verdicts")
async def retry_what_is_parked(world, chance):
    letter, case = _pick(chance, world.having("parked"))
    dismiss = chance.random() < 0.5
    return letter and await world.ask(Retry(case=case.id, user="ann", dismiss=dismiss)) and f"retry {letter}"


@action("mail", 2)
async def write_again(world, chance):
    promises = world.promises
    known = [one for one in promises.letters if one.number in promises.stored.cases and not one.automatic]
    if not known:
        return None
    address = chance.choice(known).address
    thread = [one for one in promises.letters if one.address == address]
    references = " ".join(one.message_id for one in thread)
    letter = await _write(world, chance, address, References=references, In_Reply_To=thread[-1].message_id)
    for earlier in thread:
        if earlier.number in promises.stored.cases:
            promises.forbid(earlier, "the customer wrote again (P8)")
    return f"{letter} follows {thread[-1]}"


@action("mail")
async def auto_reply(world, chance):
    return f"automatic {await _write(world, chance, Auto_Submitted='auto-replied')} arrives"


@action("mail")
async def arrive_twice(world, chance):
    known = [one for one in world.promises.letters if one.number in world.promises.stored.cases]
    if known:
        await arrive(world, letter := chance.choice(known))
        return f"{letter} arrives again"
    return None


@action("smtp", 3)
async def upset_smtp(world, chance):
    step, fault = chance.choice(
        [
            ("mail", DROP),
            ("data", "451 4.3.0 Try later"),
            ("end", "554 5.7.1 Refused"),
            ("end", DROP),
            ("accepted", DROP),
            ("accepted", DROP),
            ("accepted", HANG),
        ]
    )
    world.smtp.script(step, fault)
    world.files_late = chance.random() < 0.5
    return f"SMTP will meet {step} with {fault}{', and files copies late' * world.files_late}"


@action("smtp", 2)
async def smtp_catches_up(world, chance):
    if not (world.unfiled or world.smtp.hanging):
        return None
    world.file_copies()
    world.smtp.release()
    return "SMTP answers, and files its copies"


@action("crashes", 2)
async def crash(world, chance):
    name = chance.choice(["executor", "executor", *SERVICES])
    await world.crash(name)
    return f"{name} crashes"


@action("crashes", 2)
async def crash_while_sending(world, chance):
    letter, case = _pick(chance, world.having("awaiting_approval"))
    did = letter and await _judge(world, letter, case, "approved")
    if did:
        await asyncio.sleep(chance.random() * 0.03)
        await world.crash("executor")
    return did and f"{did}, and the executor crashes"


@action("pause", 2)
async def pause(world, chance):
    if world.promises.paused_since != NEVER:
        return None
    await StopSwitch(world.henshin.bus).set(paused=True, by="ann")
    world.promises.paused_since = world.promises.tick()
    return "pause"


@action("desk", 2)
async def resume(world, chance):
    if world.promises.paused_since == NEVER:
        return None
    world.promises.paused_since = NEVER
    await StopSwitch(world.henshin.bus).set(paused=False, by="ann")
    return "resume"


@action("pause")
async def cancel(world, chance):
    letter, case = _pick(chance, world.having("scheduled"))
    if letter and await world.ask(Cancel(case=case.id, user="ann")):
        world.promises.forbid(letter, "it was cancelled")
        return f"cancel {letter}"
    return None


@action("time", 2)
async def wait(world, chance):
    passed = chance.choice([timedelta(minutes=2), timedelta(hours=3), timedelta(days=9)])
    world.henshin.clock.ahead += passed
    # Expiry looks at the clock twice a second.
    await asyncio.sleep(0.6)
    return f"{passed} pass"


@action("keys", 2)
async def rotate_the_key(world, chance):
    if world.untrusted:
        return None
    before = set(world.keys.glob("trusted/*.pem"))
    (world.keys / "signing/verdicts.pem").unlink()
    create_keys(world.keys.parent)
    for path in set(world.keys.glob("trusted/*.pem")) - before:
        world.untrusted[path] = path.read_bytes()
        path.unlink()
    await world.crash("approval")
    return "the signing key is rotated, and the executor lacks the new one"


@action("keys", 3)
async def copy_the_key(world, chance):
    if not (world.untrusted and world.having("escalated")):
        return None
    return await trust_the_new_key(world, chance)


async def trust_the_new_key(world, chance):
    if not world.untrusted:
        return None
    retire = chance.random() < 0.3
    for path in world.keys.glob("trusted/*.pem") if retire else ():
        path.unlink()
    while world.untrusted:
        path, key = world.untrusted.popitem()
        path.write_bytes(key)
    if retire:
        await world.crash("executor")
    return f"the executor gets the new key{', and the old ones are retired' * retire}"


@action("replay", 2)
async def replay(world, chance):
    if not world.cases:
        return None
    name = chance.choice(["executor", "executor", "executor", "approval", "decision-agent"])
    await rewind(world.henshin.bus, name)
    # A service that runs may need seconds to notice, which a restart spares most runs.
    if chance.random() < 0.8:
        await world.crash(name)
    return f"replay to {name}"


@action("restore")
async def take_a_backup(world, chance):
    # A live backup may or may not hold what happens during it, and the promises need to know.
    if world.backup or world.having("working"):
        return None
    await back_up(world.henshin.bus, world.keys.parent / "backup.gz")
    world.backup, world.sent_at_backup = world.promises.snapshot(), len(world.smtp.accepted)
    return "backup"


@action("restore")
async def restore_the_backup(world, chance):
    if world.backup is None or (len(world.smtp.accepted) == world.sent_at_backup and chance.random() < 0.9):
        return None
    henshin, promises = world.henshin, world.promises
    await henshin.close()
    world.smtp.disconnect()
    world.file_copies()
    promises.stored, world.backup = world.backup, None
    promises.paused_since = promises.tick()
    henshin.env["HENSHIN_PREFIX"] += "r"
    await henshin.connect()
    await restore(henshin.bus, world.keys.parent / "backup.gz", 1)
    await henshin.start()
    return "restore"


@action("restore", 3)
async def reread_the_inbox(world, chance):
    promises = world.promises
    missing = [one for one in promises.letters if one.number not in promises.stored.cases]
    for letter in missing:
        await arrive(world, letter)
    return f"{', '.join(map(str, missing))} arrive again" if missing else None


@action("erasure")
async def erase(world, chance):
    promises = world.promises
    if not promises.stored.cases:
        return None
    address = promises.letters[chance.choice(list(promises.stored.cases))].address
    erased = await world.ask(Erase(address=address))
    for case in erased.cases if erased else ():
        promises.forbid(promises.letter_of(case), "it was erased")
    return f"erase {address}"
