"""Reads a person's answer from the case page's forms."""

from collections.abc import Collection, Iterable
from mimetypes import guess_type

from starlette.datastructures import UploadFile

from henshin_approval.console.downloads import file_name
from henshin_approval.console.editor import quotes_by_default
from henshin_approval.console.site import Visit
from henshin_approval.menu import menu_for, picked
from henshin_contracts import Answer, Attachment, Case
from henshin_contracts.message import digest
from henshin_runtime.errors import Refused

MOST_FILES = 10
MOST_BYTES = 10_000_000
_LONGEST_SUBJECT = 500


def read_action(visit: Visit, case: Case, name: str) -> Answer:
    """An action from the menu, with the arguments that the form holds for it."""
    menu = menu_for(case, visit.site.service.playbooks.current)
    return picked(name, menu, lambda field: visit.text(f"{name}.{field}"), visit.formatter)


async def read_attachments(
    visit: Visit, earlier: Iterable[Attachment]
) -> tuple[tuple[Attachment, ...], list[bytes]]:
    """The earlier attachments that are kept and the new ones, and the contents of the new ones."""
    _ = visit.formatter
    attachments = {one.file: one for one in earlier if one.file in visit.texts("keep")}
    contents = []
    for upload in visit.form.getlist("files"):
        if isinstance(upload, UploadFile) and upload.filename:
            contents.append(content := await upload.read())
            kind = guess_type(upload.filename)
            # A mail cannot carry message/* encoded as it carries other files.
            plain = kind[0] and not kind[1] and not kind[0].startswith("message/")
            attachments[digest(content)] = Attachment(
                name=file_name(upload.filename),
                content_type=str(kind[0]) if plain else "application/octet-stream",
                size=len(content),
                file=digest(content),
            )
    if len(attachments) > MOST_FILES or sum(one.size for one in attachments.values()) > MOST_BYTES:
        raise Refused("too_large", _("Up to 10 files and 10 MB in all."))
    return tuple(attachments.values()), contents


def _quote(given: Collection[str], case: Case) -> bool | None:
    """None for the default, which an older executor understands too."""
    wanted = "yes" in given
    return wanted if given and wanted != quotes_by_default(case) else None


def read_answer(visit: Visit, case: Case, attachments: tuple[Attachment, ...]) -> Answer:
    _ = visit.formatter
    if len(visit.text("subject")) > _LONGEST_SUBJECT:
        raise Refused("bad_request", _("A subject can have {n} characters.", n=_LONGEST_SUBJECT))
    own = {
        "subject": visit.text("subject"),
        "text": visit.text("text").strip(),
        "cc": tuple(dict.fromkeys(visit.texts("cc"))),
        "attachments": attachments,
        "quote": _quote(visit.texts("quote"), case),
    }
    return read_action(visit, case, visit.text("action")).model_copy(update=own)
