"""Decides on a pasted mail, without opening a case."""

from pydantic import ValidationError
from starlette.responses import Response

from henshin_approval.console.site import Site, Visit, status_of
from henshin_contracts.requests import TryMail
from henshin_runtime.bus.requests import ask
from henshin_runtime.errors import Refused


def _pasted(visit: Visit) -> TryMail:
    _ = visit.formatter
    if not visit.text("text").strip():
        raise Refused("bad_request", _("Paste the text of a mail."))
    try:
        sender = visit.text("sender").strip().lower()
        return TryMail(sender=sender, subject=visit.text("subject"), text=visit.text("text"))
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        raise Refused("too_long", f"{fault['loc'][0]}: {fault['msg']}.") from None


def add_to(site: Site) -> None:
    @site.page("/try")
    async def blank(visit: Visit) -> Response:
        return await visit.render("try.html", typed=visit.text, trial=None, refused=None)

    @site.form("/try")
    async def trial(visit: Visit) -> Response:
        try:
            trial = await ask(site.service.bus, _pasted(visit))
        except Refused as refused:
            return await visit.render(
                "try.html", status_of(refused), typed=visit.text, trial=None, refused=refused
            )
        return await visit.render("try.html", typed=visit.text, trial=trial, refused=None)
