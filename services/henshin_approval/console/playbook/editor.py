"""Previews, tries, saves and removes what the editor's form holds. A refusal gives the typed text back."""

from dataclasses import dataclass, field, replace

from starlette.responses import Response

from henshin_approval.console.playbook.comparison import Difference, compared
from henshin_approval.console.playbook.mails import mails_of, recently_ended_with
from henshin_approval.console.playbook.saving import latest, latest_for_editor, previews, require_editor, save
from henshin_approval.console.playbook.sheet import Sheet
from henshin_approval.console.playbook.suggestions import suggested
from henshin_approval.console.site import Site, Visit, status_of
from henshin_contracts import Snapshot
from henshin_contracts.playbook_edits import TemplatePreview, TriedCase, TryEdit
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.bus.requests import replies
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.editing import edited, part_name
from henshin_runtime.playbook.history import Published
from henshin_runtime.playbook.parts import (
    Parts,
    action_of,
    differences,
    is_simple,
    kind_of,
    parts_of,
    rebased,
)

_LARGEST_FORM = 8_000_000


@dataclass
class Form:
    sheet: Sheet
    base: Snapshot
    """What the person started from."""
    values: dict[str, str]
    refused: Refused | None = None
    theirs: list[Difference] = field(default_factory=list)
    """What somebody else changed meanwhile."""
    previews: list[TemplatePreview] = field(default_factory=list)
    trial: list[TriedCase] | None = None
    reworded: frozenset[str] = frozenset()


def add_to(site: Site) -> None:
    @site.page("/playbook/edit")
    async def show(visit: Visit) -> Response:
        _, query, sheet = visit.formatter, visit.request.query_params, Sheet.of(visit)
        _published, current = await latest_for_editor(visit)
        parts = parts_of(current)
        if not sheet.new and not sheet.exists_in(parts):
            raise Refused("file_missing", _("The playbook has no such action or page."))
        values = sheet.shown(current.playbook, parts)
        offered = await suggested(visit, query["suggestion"]) if "suggestion" in query else {}
        sheet = replace(sheet, name=offered.get("name", sheet.name))
        if "cases" in values:
            cases = f"{values['cases']} {offered.pop('cases', '')} {query.get('case', '')}".split()
            values["cases"] = "\n".join(dict.fromkeys(cases))
        values |= {name: text for name, text in offered.items() if name in values}
        return await _page(visit, Form(sheet, current, values))

    @site.form("/playbook/edit", _LARGEST_FORM)
    async def submit(visit: Visit) -> Response:
        sheet, held = Sheet.of(visit), site.service.playbooks.snapshot
        as_typed = {name: "\n".join(visit.texts(name)) for name in sheet.fields(held.playbook)}
        form = Form(sheet, held, as_typed)
        try:
            form.base = await site.service.playbooks.get(visit.text("base"))
            if await _act(visit, form):
                return visit.redirect("/playbook", saved=visit.text("draft") or "1")
        except Refused as refused:
            form.refused = refused
        except BusError as error:
            form.refused = Refused("unavailable", str(error))
        if visit.text("fragment"):
            return await _page(visit, form, "playbook/result.html")
        return await _page(visit, form)


async def _act(visit: Visit, form: Form) -> bool:
    """Whether the change was saved."""
    do = visit.text("do")
    while True:
        published, current = await latest(visit)
        require_editor(visit, current.playbook)
        changes, conflicts = _changes(visit, form, current, removing=do == "remove")
        if do not in ("save", "remove"):
            await _look(visit, form, published, current, changes, trial=do == "trial")
            return False
        if conflicts:
            _start_over(visit, form, current, {} if do == "remove" else changes, conflicts)
        if await save(visit, published, changes):
            return True


def _changes(visit: Visit, form: Form, current: Snapshot, *, removing: bool) -> tuple[Parts, list[str]]:
    """What the form changes in the current snapshot, and the parts that somebody else changed too."""
    _, sheet, base, now = visit.formatter, form.sheet, parts_of(form.base), parts_of(current)
    own = sheet.fields(current.playbook).values()
    moved = [part for part in differences(base, now) if part in own]
    if removing:
        return {part: "" for part in own if part in now}, moved
    if sheet.new and sheet.exists_in(now):
        raise Refused("bad_request", _("The name {name} is taken. Choose another.", name=sheet.name))
    typed = sheet.typed(visit, current.playbook)
    if not any(typed.values()) and (sheet.new or sheet.kind == "page" or "description" in form.values):
        raise Refused("bad_request", _("There is no text to save."))
    added = set(typed.get(f"cases/{sheet.name}", "").split()) - set(
        base.get(f"cases/{sheet.name}", "").split()
    )
    if not all(mails_of(visit.site.view, added).values()):
        raise Refused("bad_request", _("One of the cases holds no customer's mail any more. Untick it."))
    if not sheet.exists_in(now):
        return differences(now, now | typed), [] if sheet.new else moved
    return rebased(differences(base, base | typed), base, now)


def _start_over(visit: Visit, form: Form, current: Snapshot, changes: Parts, conflicts: list[str]) -> None:
    """Puts the person's changes on top of the other's, so that saving again is a choice with both in view."""
    _, base, now = visit.formatter, parts_of(form.base), parts_of(current)
    form.theirs = compared(base, base | {part: now.get(part, "") for part in conflicts}, _)
    form.base, form.values = current, form.sheet.shown(current.playbook, now | changes)
    raise Refused(
        "stale",
        _("Somebody else changed this meanwhile, so nothing was saved. Saving again replaces their change."),
    )


async def _look(
    visit: Visit, form: Form, published: Published, current: Snapshot, changes: Parts, *, trial: bool
) -> None:
    service, sheet = visit.site.service, form.sheet
    snapshot = await edited(service.playbooks, published, changes, visit.formatter)
    actions = snapshot.playbook.actions
    if sheet.kind == "shared":
        using = (
            part for part, text in parts_of(snapshot).items() if "greeting" in text or "signature" in text
        )
        shown = [action_of(part) for part in using if kind_of(part) == "template"][:1]
    else:
        shown = [sheet.name] if sheet.kind == "action" and sheet.name in actions else []
    if shown or sheet.kind == "shared":
        form.previews = await previews(visit, changes, shown)
    if trial:
        form.trial = [case async for case in replies(service.bus, TryEdit(changes=changes))]
        worded = {action_of(part) for part in changes if kind_of(part) == "template"}
        form.reworded = frozenset(actions if sheet.kind == "shared" and changes else worded)


async def _page(visit: Visit, form: Form, template: str = "playbook/editor.html") -> Response:
    sheet, view, query = form.sheet, visit.site.view, visit.request.query_params
    ticked = form.values.get("cases", "").split()
    offered = recently_ended_with(view, sheet.name) if "cases" in form.values and not sheet.new else []
    tried = [case.case for case in form.trial or ()]
    return await visit.render(
        template,
        status_of(form.refused) if form.refused else 200,
        form=form,
        sheet=sheet,
        action=None if sheet.new else form.base.playbook.actions.get(sheet.name),
        fields=sheet.fields(form.base.playbook),
        part_name=lambda part: part_name(part, visit.formatter),
        ticked=ticked,
        offered=[case for case in offered if case not in ticked],
        mails=mails_of(view, (*ticked, *offered, *tried)),
        removable=not sheet.new and (sheet.kind == "page" or is_simple(form.base, sheet.name)),
        draft=visit.text("draft") or f"{visit.ticket.approver}?{query}",
    )
