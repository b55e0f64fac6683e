"""The export route. With no query it shows the form that leads to it."""

from starlette.responses import Response, StreamingResponse

from henshin_approval.console.site import Site, Visit
from henshin_approval.export import export
from henshin_approval.export.filters import read_filter
from henshin_contracts.transitions import STATES

_TYPES = {
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "csv": "text/csv; charset=utf-8",
}


def add_to(site: Site) -> None:
    @site.page("/export")
    async def cases(visit: Visit) -> Response:
        if not (query := visit.request.query_params.multi_items()):
            return await visit.render("export.html", states=STATES)
        wanted = read_filter(query)
        made = await export(site.view, wanted, site.service.playbooks.current, visit.mailboxes)
        headers = {
            "Content-Disposition": f'attachment; filename="{wanted.file_name}"',
            "Content-Length": str(made.size),
        }
        return StreamingResponse(made.pieces(), headers=headers, media_type=_TYPES[wanted.format])
