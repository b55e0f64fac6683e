"""Freezes a send to several people.

Each recipient's mail is a file of that person's own case, so erasing that case removes it. The
manifest's file lists only case ids and digests.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence

from henshin_contracts import Command, Manifest, Refusal, outcome_digest
from henshin_contracts.identity import member_id
from henshin_contracts.message import digest
from henshin_contracts.outcomes import Entry, Frozen
from henshin_executor.prepare.commands import CommandBuilder, RenderRequest
from henshin_executor.prepare.recipients import Recipient
from henshin_runtime.bus.connection import Bus
from henshin_runtime.i18n import stored_reason
from henshin_runtime.stores.send_controls import Suppressions

SAMPLES = 3
# A gap in one person's data leaves that person out. Any other refusal stops the whole send.
_PERSONAL = ("not_found", "missing_field", "invalid_field")
_AT_ONCE = 16


def distinct(recipients: Sequence[Recipient]) -> tuple[list[Recipient], Counter[str]]:
    """Each address once, with its first row, and how many were left out."""
    first: dict[str, Recipient] = {}
    left_out: Counter[str] = Counter()
    for one in recipients:
        if not one.address:
            left_out["no_address"] += 1
        elif first.setdefault(one.address, one) is not one:
            left_out["duplicate"] += 1
    return list(first.values()), left_out


def counted(causes: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {cause.replace('_', ' ')}" for cause, count in causes.items())


class Manifests:
    def __init__(self, bus: Bus, builder: CommandBuilder) -> None:
        self._files = bus.files
        self._suppressions = Suppressions(bus)
        self._builder = builder

    async def freeze(
        self, request: RenderRequest, round: int, recipients: Sequence[Recipient], limit: int
    ) -> Manifest | Refusal:
        people, left_out = distinct(recipients)
        if len(people) > limit:
            reason = f"The scope has {len(people):,} people, and limits.recipients allows {limit:,}."
            return Refusal(code="scope_too_large", reason=reason)
        parent = request.received.case
        kept: list[tuple[str, bytes, str]] = []
        samples: dict[str, list[Command]] = {}
        for start in range(0, len(people), _AT_ONCE):
            batch = {member_id(parent, round, to.address): to for to in people[start : start + _AT_ONCE]}
            filled = await asyncio.gather(*(self.fill(request, to, case) for case, to in batch.items()))
            for case, one in zip(batch, filled, strict=True):
                if isinstance(one, Command):
                    kept.append((case, one.model_dump_json().encode(), outcome_digest(case, 1, one)))
                    if len(samples.setdefault(one.template, [])) < SAMPLES:
                        samples[one.template].append(one)
                elif one.code in (*_PERSONAL, "suppressed"):
                    left_out[one.code] += 1
                else:
                    return one
        if not kept:
            return Refusal(
                code="empty_scope",
                reason=stored_reason("Everybody is left out: {causes}.", causes=counted(left_out)),
            )
        # Stored only now, so that a refusal leaves nobody's mail behind.
        for start in range(0, len(kept), _AT_ONCE):
            await asyncio.gather(*(self._files.put(*one[:2]) for one in kept[start : start + _AT_ONCE]))
        frozen = Frozen(entries=tuple(Entry(case, content, digest(data)) for case, data, content in kept))
        each = max(1, SAMPLES // len(samples))
        return Manifest(
            action=request.choice.action,
            count=len(kept),
            left_out=dict(left_out),
            samples=tuple(sample for group in samples.values() for sample in group[:each]),
            file=await self._files.put(parent, frozen.model_dump_json().encode()),
            window=request.window,
        )

    async def entries(self, parent: str, manifest: Manifest) -> tuple[Entry, ...]:
        """A file is checked against its name, so the verdict on the manifest covers these."""
        return Frozen.model_validate_json(await self._files.get(parent, manifest.file)).entries

    async def discard(self, entries: Sequence[Entry]) -> None:
        """Deletes mails that will never get a case."""
        for entry in entries:
            await self._files.delete(entry.case, entry.file)

    async def fill(self, request: RenderRequest, to: Recipient, case: str) -> Command | Refusal:
        command = await self._builder.from_template(request, to, case, 1)
        return command if isinstance(command, Refusal) else await self.unless_suppressed(command)

    async def unless_suppressed(self, command: Command) -> Command | Refusal:
        if cause := await self._suppressions.cause(command.to, promotional=command.promotional):
            return Refusal(code="suppressed", reason=f"The recipient's address is suppressed ({cause}).")
        return command
