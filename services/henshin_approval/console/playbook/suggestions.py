"""Offers what people keep writing by hand as new actions and wordings. Nothing changes until one is saved."""

from starlette.responses import Response

from henshin_approval.console.playbook.comparison import compared
from henshin_approval.console.playbook.mails import mails_of
from henshin_approval.console.playbook.saving import latest_for_editor
from henshin_approval.console.site import Site, Visit, status_of
from henshin_contracts.playbook_edits import Suggest, Suggestion
from henshin_runtime.bus.requests import replies
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.parts import parts_of

_SHOWN_MAILS = 3
_MOST_EXAMPLES = 40


def add_to(site: Site) -> None:
    @site.page("/playbook/suggestions")
    async def suggestions(visit: Visit) -> Response:
        _published, current = await latest_for_editor(visit)
        parts, found, refused = parts_of(current), [], None
        try:
            found = await _all(visit)
        except Refused as error:
            refused = error

        def rewording(one: Suggestion) -> object:
            new = {f"template/{one.action}/{language}": text for language, text in one.templates.items()}
            return compared(parts, parts | new, visit.formatter)

        return await visit.render(
            "playbook/suggestions.html",
            status_of(refused) if refused else 200,
            snapshot=current,
            suggestions=[(one, mails_of(site.view, one.cases[:_SHOWN_MAILS])) for one in found],
            rewording=rewording,
            refused=refused,
        )


async def suggested(visit: Visit, case: str) -> dict[str, str]:
    """The editor's fields, from the suggestion that holds this case."""
    _ = visit.formatter
    one = next((one for one in await _all(visit) if case in one.cases), None)
    if one is None:
        raise Refused("file_missing", _("This suggestion was taken up, or no longer holds."))
    fields = {f"template.{language}": text for language, text in one.templates.items()}
    if one.new:
        cases = "\n".join(one.cases[:_MOST_EXAMPLES])
        fields |= {"name": one.action, "description": one.description, "cases": cases}
    return fields


async def _all(visit: Visit) -> list[Suggestion]:
    return [one async for one in replies(visit.site.service.bus, Suggest())]
