"""The routes that links in mail lead to."""

from contextlib import suppress
from functools import cache

from fastapi import Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import RedirectResponse
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException

from henshin_ingest.effects.clicks import with_case
from henshin_ingest.effects.notices import notices, other_languages
from henshin_ingest.effects.recorder import EffectRecorder
from henshin_ingest.web.deadline import bus_deadline, current_playbook
from henshin_ingest.web.pages import PRIVATE, page
from henshin_runtime.app.service import Service
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import Translator, browser_language
from henshin_runtime.signing.links import ACTION_PATH, UNSUBSCRIBE_PATH, Links
from henshin_runtime.telemetry.logs import log


def add_link_routes(service: Service) -> None:
    effects = EffectRecorder(service.bus)

    @cache
    def links() -> Links:
        """Reads the secret at its first use, since ingest may start before `henshin setup` has made it."""
        return Links(service.settings)

    async def has_secret() -> None:
        links()

    def notice(request: Request, name: str, status: int = 200) -> Response:
        mailbox = None
        with suppress(Refused):
            mailbox = current_playbook(service).mailbox
        asked = request.query_params.get("lang") or request.headers.get("accept-language", "")
        language = browser_language(asked, mailbox.languages if mailbox else ())
        # A link to the other language is a GET, which would lead back from a result to the question.
        switch = other_languages(language) if request.method != "POST" else {}
        words = notices(Translator(language))[name]
        return page("notice.html", status, notice=words, language=language, mailbox=mailbox, switch=switch)

    async def follow(request: Request) -> Response:
        try:
            link = links().read_action(request.path_params["token"])
        except Refused:
            return notice(request, "unavailable", 503)
        if link is None:
            return notice(request, "invalid", 404)
        expired = link.expires <= utc_now()

        async def record() -> None:
            try:
                async with bus_deadline(service.bus):
                    await effects.click(link.case, request.method, request.headers, expired=expired)
            except Refused:
                log.warning("A click was not recorded: the bus is not available", extra={"case": link.case})

        target = with_case(link.target, link.case)
        response = notice(request, "expired", 410) if expired else RedirectResponse(target, 302, PRIVATE)
        # After the response, so that the customer never waits for the bus.
        response.background = BackgroundTask(record)
        return response

    async def unsubscribe(request: Request) -> Response:
        try:
            link = links().read_unsubscribe(request.path_params["token"])
            if link is None:
                return notice(request, "invalid", 404)
            if request.method != "POST":
                async with bus_deadline(service.bus):
                    return notice(
                        request, "unsubscribed" if await effects.has_unsubscribed(link) else "confirm"
                    )
            async with bus_deadline(service.bus):
                await effects.unsubscribe(link)
        except Refused:
            return notice(request, "unavailable", 503)
        return notice(request, "unsubscribed")

    async def not_found(request: Request, error: Exception) -> Response:
        """Answers 404 with a page, or with JSON under /v1/. A customer may open a link that was cut short."""
        if request.url.path.startswith("/v1/") and isinstance(error, HTTPException):
            return await http_exception_handler(request, error)
        return notice(request, "invalid", 404)

    service.http.add_exception_handler(404, not_found)
    service.health.checks["links"] = has_secret
    service.http.add_route(f"{ACTION_PATH}/{{token}}", follow, ["GET"])
    service.http.add_route(f"{UNSUBSCRIBE_PATH}/{{token}}", unsubscribe, ["GET", "POST"])
