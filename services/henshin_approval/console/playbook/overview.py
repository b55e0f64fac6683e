"""Lists the actions and knowledge pages, each leading to the editor."""

from starlette.responses import Response

from henshin_approval.console.playbook.mails import mails_of
from henshin_approval.console.playbook.saving import latest_for_editor
from henshin_approval.console.site import Site, Visit
from henshin_contracts import WRITE_REPLY
from henshin_runtime.playbook.parts import BUILT_IN, LISTS, kind_of, parts_of


def add_to(site: Site) -> None:
    @site.page("/playbook")
    async def overview(visit: Visit) -> Response:
        _published, current = await latest_for_editor(visit)
        parts, query = parts_of(current), visit.request.query_params
        taught = [*(name for name in current.playbook.menu if name != WRITE_REPLY), *BUILT_IN]
        example = query.get("case", "")
        return await visit.render(
            "playbook/overview.html",
            snapshot=current,
            examples={
                name: sum(len(parts.get(f"{kind}/{name}", "").splitlines()) for kind in LISTS)
                for name in taught
            },
            pages={
                part.removeprefix("knowledge/").removesuffix(".md"): text
                for part, text in sorted(parts.items())
                if kind_of(part) == "knowledge"
            },
            saved=query.get("saved", ""),
            example=example,
            mail=mails_of(site.view, [example])[example],
        )
