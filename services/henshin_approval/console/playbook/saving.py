"""Checks a person's changes, and adds them to the playbook's history."""

from collections.abc import Collection
from typing import Literal

from henshin_approval.console.site import Visit
from henshin_contracts import Playbook, Snapshot
from henshin_contracts.playbook_edits import PreviewEdit, TemplatePreview
from henshin_runtime.bus.requests import replies
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.editing import at_line, edited
from henshin_runtime.playbook.history import Entry, Published
from henshin_runtime.playbook.parts import SHARED, Parts, kind_of


def require_editor(visit: Visit, playbook: Playbook) -> None:
    _, approver = visit.formatter, playbook.approvers.get(visit.ticket.approver)
    if approver is None or not approver.edits_playbook:
        raise Refused(
            "forbidden",
            _(
                "You may not change the playbook. That takes edits_playbook = true under [approvers.{name}].",
                name=visit.ticket.approver,
            ),
        )


async def latest(visit: Visit) -> tuple[Published, Snapshot]:
    """Read from the bus, since the service's own copy can be a second old."""
    playbooks = visit.site.service.playbooks
    published = await playbooks.published()
    return published, await playbooks.get(published.current)


async def latest_for_editor(visit: Visit) -> tuple[Published, Snapshot]:
    published, current = await latest(visit)
    require_editor(visit, current.playbook)
    return published, current


async def previews(visit: Visit, changes: Parts, actions: Collection[str]) -> list[TemplatePreview]:
    """Only the executor has the templates' data."""
    # Lists of examples can be long, and have no say in a template.
    worded = {
        part: text
        for part, text in changes.items()
        if not text or kind_of(part) in ("description", "template", *SHARED)
    }
    request = PreviewEdit(changes=worded, actions=tuple(actions))
    return [preview async for preview in replies(visit.site.service.bus, request)]


async def save(
    visit: Visit, published: Published, changes: Parts, how: Literal["edited", "restored"] = "edited"
) -> bool:
    """False where somebody else has added to the history since `published` was read."""
    _, playbooks = visit.formatter, visit.site.service.playbooks
    snapshot = await edited(playbooks, published, changes, _)
    if snapshot.digest == published.current:
        return True
    if any(kind_of(part) in ("template", *SHARED) for part in changes):
        for preview in await previews(visit, changes, ()):
            for line, problem in preview.faults:
                raise Refused("bad_request", at_line(preview.part, line, problem, _))
    entry = Entry(digest=snapshot.digest, how=how, at=utc_now(), by=visit.by, parts=tuple(changes))
    saved = await playbooks.add(snapshot, entry, published)
    await playbooks.refresh()
    return saved
