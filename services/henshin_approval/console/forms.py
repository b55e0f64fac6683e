"""Reads a person's answer from the case page's forms."""

from collections.abc import Callable, Collection, Iterable
from mimetypes import guess_type

from starlette.datastructures import UploadFile

from henshin_approval.console.downloads import file_name
from henshin_approval.console.editor import quotes_by_default
from henshin_approval.console.formatter import Formatter
from henshin_approval.console.site import Visit
from henshin_contracts import WRITE_REPLY, Answer, Attachment, Case, Playbook, Received, Signal
from henshin_contracts.message import Scalar, digest
from henshin_contracts.playbook import Action
from henshin_runtime.errors import Refused
from henshin_runtime.playbook.arguments import read_argument

MOST_FILES = 10
MOST_BYTES = 10_000_000
_LONGEST_LINE = 500


def menu_for(case: Case, playbook: Playbook) -> dict[str, Action]:
    """The actions that a person can pick. `write_reply` needs a model's draft."""
    received = case.latest(Received)
    menu = playbook.at(case.mailbox).menu if case.mail else {}
    if received and isinstance(signal := received.trigger, Signal) and signal.name in playbook.triggers:
        menu = {name: playbook.actions[name] for name in playbook.triggers[signal.name].actions}
    return {name: action for name, action in menu.items() if name != WRITE_REPLY}


def arguments_for(action: Action, typed: Callable[[str], str], _: Formatter) -> dict[str, Scalar]:
    arguments: dict[str, Scalar] = {}
    for name, argument in action.arguments.items():
        text = typed(name).strip()
        if not text and not argument.required:
            continue
        value = read_argument(argument, text) if 0 < len(text) <= _LONGEST_LINE else None
        if value is None:
            problem = _("{name} is missing or not valid.", name=name)
            raise Refused("bad_request", f"{problem} {argument.description}".strip())
        arguments[name] = value
    return arguments


def read_action(visit: Visit, case: Case, name: str) -> Answer:
    """An action from the menu, with the arguments that the form holds for it."""
    action = menu_for(case, visit.site.service.playbooks.current).get(name)
    typed = (
        arguments_for(action, lambda field: visit.text(f"{name}.{field}"), visit.formatter) if action else {}
    )
    return Answer(action=name, arguments=typed)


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
    if len(visit.text("subject")) > _LONGEST_LINE:
        raise Refused("bad_request", _("A subject can have {n} characters.", n=_LONGEST_LINE))
    own = {
        "subject": visit.text("subject"),
        "text": visit.text("text").strip(),
        "cc": tuple(dict.fromkeys(visit.texts("cc"))),
        "attachments": attachments,
        "quote": _quote(visit.texts("quote"), case),
    }
    return read_action(visit, case, visit.text("action")).model_copy(update=own)
