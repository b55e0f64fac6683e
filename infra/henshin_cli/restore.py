"""Fills an empty bus from a backup, and puts in doubt each send that may have gone out since."""

from contextlib import suppress
from pathlib import Path

from henshin_cli.backup import read_backup, stores_of
from henshin_contracts import (
    Claimed,
    Command,
    Event,
    Manifest,
    Notified,
    Observed,
    Parked,
    Prepared,
    Resolved,
    Retried,
    Reviewed,
    Settled,
    Unreadable,
    decode,
)
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.provision import provision
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.stores.send_controls import RESTORE, Restores, StopSwitch
from henshin_runtime.telemetry.tracing import event_envelope


async def restore(bus: Bus, path: Path, replicas: int | None) -> int:
    """Fills an empty bus and leaves it paused. Returns how many sends were put in doubt."""
    stores = stores_of(bus)
    if unknown := {line.store for line in read_backup(path)} - stores.keys():
        raise Misconfigured(f"{path} is from a newer release, which has the store {min(unknown)}.")
    await provision(bus, replicas)
    for store in ("journal", "playbook"):
        if (await stores[store][0].api("STREAM.INFO"))["state"]["messages"]:
            raise Refused("not_empty", "This bus is already set up. Restore into an empty one, before setup.")
    await StopSwitch(bus).set(paused=True, by=RESTORE)
    await Restores(bus).note()
    unsent, sequences = _Unsent(), _ParkedSequences(bus)
    playbook = []
    for line in read_backup(path):
        stream, root = stores[line.store]
        if line.store == "playbook":
            playbook.append(line)
            continue
        moved = None
        if line.store == "journal":
            with suppress(Unreadable):
                event = decode(root + line.key, line.data)
                unsent.note(event)
                moved = await sequences.moved(event)
        await (bus.journal.append(moved) if moved else stream.put(root + line.key, line.data))
    for case, (round, attempt) in unsent.due.items():
        now = event_envelope(case)
        now["traceparent"] = unsent.traces.get(case, now["traceparent"])
        # A claim that has run out: the executor looks in the sent mailbox, and else asks a person.
        await bus.journal.append(
            Claimed(**now, round=round, attempt=attempt, nonce="restore", deadline=now["at"])
        )
    for case, traceparent in unsent.manifests.items():
        # Nothing tells how far it got after the backup.
        now = event_envelope(case)
        now["traceparent"] = traceparent
        await bus.journal.append(Observed(**now, effect="cancelled", detail={"by": RESTORE}))
    # Services wait for the playbook, so none starts on half a restore.
    stream, root = stores["playbook"]
    for line in playbook:
        await stream.put(root + line.key, line.data)
    return len(unsent.due)


class _Unsent:
    """Collects approved mail that had not gone out at the backup, and so may have gone out since."""

    def __init__(self) -> None:
        self.due: dict[str, tuple[int, int]] = {}
        self.traces: dict[str, str] = {}
        self.manifests: dict[str, str] = {}
        """Those under way, with their traces."""
        self._proposed: set[str] = set()
        self._blocking: set[str] = set()

    def note(self, event: Event) -> None:
        match event:
            case Prepared(outcome=Command()):
                self.due.pop(event.case, None)
                self.traces[event.case] = event.traceparent
                if event.approved_in:
                    self.due[event.case] = (event.round, 1)
            case Prepared(outcome=Manifest()):
                self._proposed.add(event.case)
            case Reviewed(verdict="approved") if event.case in self._proposed:
                self.manifests[event.case] = event.traceparent
            case Settled() if event.case in self._proposed:
                if event.result == "sent":
                    self.manifests.pop(event.case, None)
            case Resolved() if event.case in self._proposed:
                pass
            case Prepared():
                self.due.pop(event.case, None)
                self.traces.pop(event.case, None)
            case Reviewed(verdict="approved") if event.case in self.traces:
                self.due[event.case] = (event.round, 1)
            case Settled(result="deferred") | Resolved(resolution="send_again"):
                self.due[event.case] = (event.round, event.attempt + 1)
            case Claimed():
                self.due.pop(event.case, None)
            case Parked(blocking=True):
                self._blocking.add(event.slot)
            case Retried(dismissed=True) if event.slot in self._blocking:
                self.due.pop(event.case, None)


class _ParkedSequences:
    """Updates the sequences of parked messages, since a restore closes the gaps that erasure left."""

    def __init__(self, bus: Bus) -> None:
        self._journal = bus.journal
        self._parked: dict[str, Parked] = {}
        """By the slot that each had in the backup."""

    async def moved(self, event: Event) -> Event | None:
        """The event as it must read in the new journal, if it names a sequence."""
        match event:
            case Parked():
                subject = f"{self._journal.prefix}.{event.subject.split('.', 1)[-1]}"
                if stored := await self._journal.stream.get(subject):
                    place = {"subject": subject, "sequence": stored.sequence}
                    self._parked[event.slot] = event.model_copy(update=place)
                return self._parked.get(event.slot)
            case Retried() if parked := self._parked.get(event.slot):
                return event.model_copy(update={"sequence": parked.sequence})
            case Notified() if parked := self._parked.get(event.what.removeprefix("parked-")):
                return event.model_copy(update={"what": f"parked-{parked.slot}"})
        return None
