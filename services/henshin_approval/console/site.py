"""Gives every page its sign-in check, form token, security headers, rendering and error page.

@site.page("/hello")
async def hello(visit: Visit) -> Response:
    return await visit.render("hello.html", name=visit.ticket.approver)
"""

import asyncio
import hmac
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from pydantic import Field
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles

from henshin_approval.cases.drafts import Drafts
from henshin_approval.console.downloads import file_name
from henshin_approval.console.formatter import Formatter
from henshin_approval.console.sessions import Access, Ticket
from henshin_approval.conversations.actions import ConversationActions
from henshin_approval.conversations.rows import mentioned_in
from henshin_approval.verdicts.recorder import VerdictRecorder
from henshin_contracts import Case, Unreadable
from henshin_contracts.message import digest
from henshin_runtime.app.service import Service
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import browser_language, languages
from henshin_runtime.settings import BaseUrl, SettingsGroup
from henshin_runtime.stores.send_controls import StopSwitch
from henshin_runtime.stores.smtp_health import SmtpHealth, SmtpOutage
from henshin_runtime.views.view import View

Handler = Callable[["Visit"], Awaitable[Response]]
Endpoint = Callable[[Request], Awaitable[Response]]

LARGEST_FORM = 1_000_000

_HERE = Path(__file__).parent
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATUS = {
    "signed_out": 401,
    "forbidden": 403,
    "unknown_case": 404,
    "ambiguous_case": 404,
    "file_missing": 404,
    "too_large": 413,
    "bad_request": 422,
    "rebuilding": 503,
    "unavailable": 503,
}


class ConsoleSettings(SettingsGroup):
    jaeger_url: BaseUrl | None = Field(default=None, description="Write it like http://127.0.0.1:16686.")


def status_of(refused: Refused) -> int:
    return _STATUS.get(refused.code, 409)


def with_pictures(response: Response) -> Response:
    """For a page that shows pictures from the team's own sources. No mail or model supplies their address."""
    name = "Content-Security-Policy"
    response.headers[name] = _HEADERS[name].replace("img-src 'self'", "img-src 'self' https:")
    return response


async def read_form(request: Request, largest: int) -> FormData:
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise Refused("forbidden", "The form came from another site.")
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > largest:
        raise Refused("too_large", f"A form must state its length, and can have {largest // 10**6} MB.")
    try:
        return await request.form()
    except HTTPException as error:
        raise Refused("bad_request", f"The form cannot be read: {error.detail}") from None


class Site:
    def __init__(self, service: Service, view: View, recorder: VerdictRecorder) -> None:
        self.service, self.view, self.recorder = service, view, recorder
        self.access = Access(service)
        self.switch = StopSwitch(service.bus)
        self.conversations = ConversationActions(service, view)
        self.smtp = SmtpHealth(service.bus)
        self.drafts = Drafts(service.bus)
        self.base = urlsplit(service.settings.console_url).path
        # Browsers share cookies between ports, so two consoles on one host need two names.
        self.cookie = f"henshin-{digest(service.settings.console_url)[:8]}"
        self._templates = Environment(
            loader=FileSystemLoader(_HERE / "templates"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters |= {
            "file_name": file_name,
            "number": "{:,}".format,
            "json": partial(json.dumps, indent=2, ensure_ascii=False),
        }
        # In the path and not the query, so that it also holds for what a script imports.
        release = digest(*(path.read_bytes() for path in sorted((_HERE / "static").iterdir())))[:8]
        self._templates.globals |= {
            "url": self.url,
            "jaeger": ConsoleSettings.read(service.environment).jaeger_url,
            "release": release,
        }
        service.http.mount(f"/static/{release}", StaticFiles(directory=_HERE / "static"))
        service.http.mount("/static", StaticFiles(directory=_HERE / "static"))
        for status in (404, 405):
            service.http.add_exception_handler(status, self._no_such_page)

    def _no_such_page(self, request: Request, error: Exception) -> Response:
        _ = self.formatter(request)
        response = self._error(request, Refused("file_missing", _("There is no such page.")))
        response.headers.update(_HEADERS)
        return response

    def url(self, path: str, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value})
        return f"{self.base}{path}{'?' if given else ''}{given}"

    def page(self, path: str) -> Callable[[Handler], Handler]:
        """A GET route for signed-in approvers. A `Refused` becomes an error page."""
        return self._guarded("GET", path, 0)

    def form(self, path: str, largest: int = LARGEST_FORM) -> Callable[[Handler], Handler]:
        """A POST route for signed-in approvers. Write its form with `post` from parts.html."""
        return self._guarded("POST", path, largest)

    def public(self, method: str, path: str) -> Callable[[Endpoint], Endpoint]:
        def register(endpoint: Endpoint) -> Endpoint:
            async def respond(request: Request) -> Response:
                try:
                    if not hasattr(self.service.playbooks, "snapshot"):
                        raise Refused("unavailable", "Henshin is starting. Try again shortly.")
                    response = await endpoint(request)
                except Refused as refused:
                    response = self._error(request, refused)
                except (BusError, Unreadable) as error:
                    response = self._error(request, Refused("unavailable", str(error)))
                finally:
                    await request.close()
                for name, value in _HEADERS.items():
                    response.headers.setdefault(name, value)
                return response

            self.service.http.add_route(path, respond, [method], include_in_schema=False)
            return endpoint

        return register

    def render(self, template: str, formatter: Formatter, status: int = 200, /, **values: object) -> Response:
        return HTMLResponse(self._templates.get_template(template).render(values, _=formatter), status)

    def formatter(self, request: Request, ticket: Ticket | None = None) -> Formatter:
        playbook = self.service.playbooks.current if ticket else None
        approver = playbook.approvers.get(ticket.approver) if playbook and ticket else None
        chosen = approver.language if approver and approver.language in languages() else None
        return Formatter(chosen or browser_language(request.headers.get("accept-language", "")), playbook)

    async def ticket(self, request: Request) -> Ticket | None:
        return await self.access.signed_in(request.cookies.get(self.cookie, ""))

    async def smtp_outages(self) -> list[tuple[str, SmtpOutage, str]]:
        """Each mailbox that cannot send, with the reason."""
        names = self.service.playbooks.current.all_mailboxes
        found = [(name, await SmtpHealth(self.service.bus, name).outage()) for name in names]
        return [(name, outage, await self.smtp.reason(outage)) for name, outage in found if outage]

    async def until(self, case: str, ready: Callable[[Case], object]) -> None:
        """Gives other services a moment. If they need longer, the live page takes over."""
        with suppress(TimeoutError):
            async with asyncio.timeout(5):
                while not ((seen := self.view.case(case)) and ready(seen)):
                    await self.view.changed()

    def _guarded(self, method: str, path: str, largest: int) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            @self.public(method, path)
            async def endpoint(request: Request) -> Response:
                ticket = request.state.ticket = await self.ticket(request)
                if ticket is None:
                    raise Refused("signed_out", "")
                visit = Visit(self, request, ticket, self.formatter(request, ticket))
                if method == "POST":
                    visit.form = await read_form(request, largest)
                    expected = self.access.signer.form_token(ticket)
                    if not hmac.compare_digest(visit.text("token").encode(), expected.encode()):
                        raise Refused("forbidden", "The form is from another session. Reload the page.")
                return await handler(visit)

            return handler

        return register

    def _error(self, request: Request, refused: Refused) -> Response:
        formatter = self.formatter(request, getattr(request.state, "ticket", None))
        if refused.code == "signed_out":
            return self.render("sign_in.html", formatter, 401, invited=None, spent=False)
        return self.render("error.html", formatter, status_of(refused), refused=refused)


@dataclass
class Visit:
    """One request of a signed-in approver."""

    site: Site
    request: Request
    ticket: Ticket
    formatter: Formatter
    form: FormData = field(default_factory=FormData)

    @property
    def by(self) -> str:
        return f"console:{self.ticket.approver}"

    @property
    def mailboxes(self) -> tuple[str, ...] | None:
        """Those that the approver sees, or None for all."""
        return self.site.service.playbooks.current.mailboxes_of(self.by)

    def sees(self, mailbox: str) -> bool:
        return self.site.service.playbooks.current.may_see(self.by, mailbox)

    def text(self, name: str) -> str:
        value = self.form.get(name)
        return value.replace("\r\n", "\n") if isinstance(value, str) else ""

    def texts(self, name: str) -> list[str]:
        return [value for value in self.form.getlist(name) if isinstance(value, str)]

    def given(self, name: str) -> str:
        """From the form or the query."""
        return self.text(name) or self.request.query_params.get(name, "")

    def number(self, name: str) -> int:
        """From the form or the query; 0 where there is none."""
        value = self.given(name)
        return int(value) if value.isdecimal() and len(value) < 16 else 0

    def redirect(self, path: str, **query: object) -> Response:
        return RedirectResponse(self.site.url(path, **query), 303)

    def back(self) -> Response:
        """To the page that held the form."""
        path = self.text("back")
        return self.redirect(path if re.fullmatch(r"/(?![/\\])[!-~]*", path) else "/")

    def to_case(self, case: str, /, **query: object) -> Response:
        """Keeps the list from which the person came."""
        return self.redirect(f"/cases/{case}", list=self.given("list"), **query)

    async def refuse(self, template: str, refused: Refused, /, **values: object) -> Response:
        """The form's page again, with the reason above it."""
        refusal = self.formatter.reason(refused.code, refused.reason)
        return await self.render(template, status_of(refused), refusal=refusal, **values)

    async def render(self, template: str, status: int = 200, /, **values: object) -> Response:
        """For a template that extends page.html."""
        playbook = self.site.service.playbooks.current
        approver = playbook.approvers.get(self.ticket.approver)
        return self.site.render(
            template,
            self.formatter,
            status,
            me=self.ticket.approver,
            token=self.site.access.signer.form_token(self.ticket),
            playbook=playbook,
            edits_playbook=bool(approver and approver.edits_playbook),
            path=self.request.url.path,
            posted=self.request.method == "POST",
            back=f"{self.request.url.path}?{self.request.url.query}" if self.request.method == "GET" else "/",
            listed=self.given("list"),
            mentions=sum(
                self.sees(one.mailbox) for one in mentioned_in(self.site.view.db, self.ticket.approver)
            ),
            smtp_outages=[one for one in await self.site.smtp_outages() if self.sees(one[0])],
            paused=await self.site.switch.paused(),
            **values,
        )
