"""Previews attachments. A browser gets only plain text and pixels that we drew, never the file."""

import asyncio

from starlette.responses import Response

from henshin_approval.console.pages.case import case_of
from henshin_approval.console.site import Site, Visit
from henshin_contracts import Attachment
from henshin_runtime.documents import Unread, preview
from henshin_runtime.errors import Refused

_CHILDREN = 2


async def _attachment(visit: Visit) -> tuple[str, Attachment]:
    case, wanted = await case_of(visit), visit.request.path_params["file"]
    for attachment in case.mail.attachments if case.mail else ():
        if attachment.file == wanted:
            return case.id, attachment
    raise Refused("file_missing", "The case has no such file.")


def add_to(site: Site) -> None:
    files, children = site.service.bus.files, asyncio.Semaphore(_CHILDREN)

    @site.page("/cases/{case}/files/{file}/preview")
    async def show(visit: Visit) -> Response:
        case, attachment = await _attachment(visit)
        text = await files.get(case, attachment.text_file) if attachment.text_file else b""
        return await visit.render("case/file_preview.html", case_id=case, file=attachment, text=text.decode())

    @site.page("/cases/{case}/files/{file}/pages/{page:int}")
    async def page(visit: Visit) -> Response:
        (case, attachment), number = await _attachment(visit), visit.request.path_params["page"]
        if not 1 <= number <= attachment.pages:
            raise Refused("file_missing", "The case has no such file.")
        try:
            async with children:
                jpeg = await asyncio.to_thread(preview, await files.get(case, attachment.file), number)
        except Unread:
            raise Refused("file_missing", visit.formatter("This page could not be drawn.")) from None
        return Response(jpeg, media_type="image/jpeg")
