"""Lists who gets a send to several people, and who is left out.

The manifest holds no addresses, so that erasure need not rewrite it. They come from the source again.
"""

from collections.abc import AsyncIterator
from contextlib import suppress

from henshin_contracts import Command, Decided, Manifest, Prepared, Received, Refusal
from henshin_contracts.identity import member_id
from henshin_contracts.previews import ListedRecipient, RecipientPage
from henshin_executor.prepare.commands import RenderRequest
from henshin_executor.prepare.recipients import resolve
from henshin_executor.prepare.rounds import RoundPreparer
from henshin_runtime.app.service import Service
from henshin_runtime.errors import Refused

_PAGE = 1000


async def recipient_pages(
    service: Service, preparer: RoundPreparer, case_id: str
) -> AsyncIterator[RecipientPage]:
    case = await service.journal.load(case_id)
    received, decided, prepared = (
        (case.latest(Received), case.latest(Decided), case.latest(Prepared)) if case else (None, None, None)
    )
    if not (received and decided and prepared and isinstance(manifest := prepared.outcome, Manifest)):
        raise Refused("no_manifest", "The case is not a send to several people.")
    snapshot = await service.playbooks.get(decided.playbook)
    request = RenderRequest(
        received, snapshot, decided.choice, decided.template_version or 0, manifest.window
    )
    entries = {entry.case: entry for entry in await preparer.manifests.entries(case_id, manifest)}
    addresses: dict[str, str] = {}
    listed = []
    with suppress(Refused):
        people = await resolve(
            decided.scope, received, snapshot.playbook, preparer.sources, manifest.window.not_before
        )
        for one in () if isinstance(people, Refusal) else people:
            member = member_id(case_id, prepared.round, one.address)
            if not one.address or member in addresses:
                cause = "duplicate" if one.address else "no_address"
            elif member in entries:
                cause = ""
            else:
                filled = await preparer.manifests.fill(request, one, member)
                cause = filled.code if isinstance(filled, Refusal) else "added_since"
            addresses[member] = one.address
            listed += [ListedRecipient(address=one.address, left_out=cause)] if cause else []
    for member, entry in entries.items():
        # Their row has changed since. The mail itself says who they are, unless it has been deleted.
        if member not in addresses:
            with suppress(Refused):
                addresses[member] = Command.model_validate_json(
                    await service.bus.files.get(member, entry.file)
                ).to
        listed.append(ListedRecipient(address=addresses.get(member, ""), case=member))
    for start in range(0, len(listed), _PAGE):
        yield RecipientPage(recipients=tuple(listed[start : start + _PAGE]))
