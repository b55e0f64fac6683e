"""Serves attachments as downloads, since their content and names are untrusted."""

import re
from urllib.parse import quote

from starlette.responses import Response

# They reorder what is shown, so that a name ending in .exe can look like one ending in .pdf.
_INVISIBLE = re.compile("[\x00-\x1f\x7f\u202a-\u202e\u2066-\u2069]")


def file_name(name: str) -> str:
    return _INVISIBLE.sub("_", re.split(r"[/\\]", name)[-1])[-200:] or "attachment"


def download(content: bytes, name: str) -> Response:
    """Never shown by the browser, whatever type the sender claimed."""
    disposition = f"attachment; filename*=UTF-8''{quote(file_name(name), safe='')}"
    return Response(
        content, media_type="application/octet-stream", headers={"Content-Disposition": disposition}
    )
