"""Takes a pasted or uploaded mail through ingest, the decider and the executor, without opening a case."""

from starlette.datastructures import UploadFile
from starlette.responses import Response

from henshin_approval.console.site import Site, Visit
from henshin_contracts import Mail
from henshin_contracts.previews import PreviewDecision
from henshin_contracts.requests import MailReading, ReadMail, TryMail
from henshin_runtime.bus.connection import Bus
from henshin_runtime.bus.files import CHUNK, UPLOADS
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused

_LARGEST = 26_000_000
_SOMEBODY = "customer@example.org"


async def _raw(visit: Visit) -> bytes:
    _, file = visit.formatter, visit.form.get("file")
    if isinstance(file, UploadFile) and (content := await file.read()):
        return content
    if not visit.text("text").strip():
        raise Refused("bad_request", _("Paste the text of a mail, or choose an .eml file."))
    to = visit.site.service.playbooks.current.at(visit.text("mailbox")).mailbox.address
    fields = {"From": visit.text("sender").strip() or _SOMEBODY, "To": to, "Subject": visit.text("subject")}
    headers = "".join(f"{name}: {' '.join(value.split())}\r\n" for name, value in fields.items())
    return f"{headers}Content-Type: text/plain; charset=utf-8\r\n\r\n{visit.text('text')}".encode()


async def _read(bus: Bus, raw: bytes) -> MailReading:
    if len(raw) <= CHUNK:
        return await ask(bus, ReadMail(raw=raw))
    upload = await bus.files.put(UPLOADS, raw)
    try:
        return await ask(bus, ReadMail(upload=upload))
    finally:
        await bus.files.delete(UPLOADS, upload)


async def _result(visit: Visit) -> dict[str, object]:
    bus = visit.site.service.bus
    reading = await _read(bus, await _raw(visit))
    received = reading.received
    if not visit.sees(received.mailbox):
        raise Refused("forbidden", visit.formatter("That mail is for a mailbox that is not one of yours."))
    if isinstance(received.trigger, Mail) and received.trigger.kind != "human":
        return {"mail": received.trigger}
    trial = await ask(bus, TryMail(text="", reading=reading))
    preview = (
        await ask(bus, PreviewDecision(received=received, decided=trial.decided)) if trial.decided else None
    )
    return {"mail": received.trigger, "trial": trial, "outcome": preview and preview.outcome}


def add_to(site: Site) -> None:
    blank = dict.fromkeys(("mail", "trial", "outcome"))

    @site.page("/try")
    async def form(visit: Visit) -> Response:
        return await visit.render("try.html", typed=visit.text, **blank)

    @site.form("/try", _LARGEST)
    async def trial(visit: Visit) -> Response:
        try:
            return await visit.render("try.html", typed=visit.text, **blank | await _result(visit))
        except Refused as refused:
            return await visit.refuse("try.html", refused, typed=visit.text, **blank)
