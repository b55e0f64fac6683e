"""Serves an export, and the form that asks for one."""

from starlette.responses import Response, StreamingResponse

from henshin_approval.console.site import Site, Visit
from henshin_approval.export import export
from henshin_approval.export.filters import read_filter
from henshin_contracts.transitions import STATES
from henshin_runtime.errors import Refused

_TYPES = {
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "csv": "text/csv; charset=utf-8",
}


def add_to(site: Site) -> None:
    @site.page("/export")
    async def cases(visit: Visit) -> Response:
        if not (query := visit.request.query_params.multi_items()):
            return await visit.render("export.html", states=STATES, typed=visit.given)
        try:
            wanted = read_filter(query)
            made = await export(site.view, wanted, site.service.playbooks.current, visit.mailboxes)
        except Refused as refused:
            return await visit.refuse("export.html", refused, states=STATES, typed=visit.given)
        headers = {
            "Content-Disposition": f'attachment; filename="{wanted.file_name}"',
            "Content-Length": str(made.size),
        }
        return StreamingResponse(made.pieces(), headers=headers, media_type=_TYPES[wanted.format])
