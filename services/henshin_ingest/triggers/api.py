"""The routes that the team's application calls."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import AfterValidator, Field, SecretStr
from starlette.requests import ClientDisconnect

from henshin_contracts import Signal
from henshin_contracts.playbook import TriggerField
from henshin_contracts.playbook.values import NAME_PATTERN
from henshin_ingest.effects.recorder import EffectRecorder
from henshin_ingest.triggers import openapi, payload
from henshin_ingest.triggers.credentials import SHORTEST_SECRET, Credentials
from henshin_ingest.triggers.payload import BadField
from henshin_ingest.triggers.signals import Signals
from henshin_ingest.web.deadline import bus_deadline, current_playbook
from henshin_ingest.web.pages import page
from henshin_runtime.app.service import Service
from henshin_runtime.clock import unix_time
from henshin_runtime.errors import Refused
from henshin_runtime.settings import SettingsGroup

LARGEST_BODY = 1_000_000
_BODY_SECONDS = 30
_STATUS = {"unauthorized": 401, "off": 404, "unknown_trigger": 404, "unknown_case": 404, "incomplete": 408}
_STATUS |= {"conflict": 409, "too_large": 413, "invalid": 422, "unavailable": 503}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}
_EFFECT_FIELDS = {"name": TriggerField(), "reference": TriggerField(required=False)}

Handler = Callable[[Request], Awaitable[Response]]


def _long_enough(secret: SecretStr) -> SecretStr:
    """Checks the secret's length, without the line break that one read from a file often ends in."""
    text = secret.get_secret_value().strip()
    if len(text) < SHORTEST_SECRET:
        raise ValueError("it is too short")
    return SecretStr(text)


class WebhookSettings(SettingsGroup):
    webhook_secret: Annotated[SecretStr, AfterValidator(_long_enough)] | None = Field(
        default=None,
        description=f"Use {SHORTEST_SECRET} characters or more, such as from `openssl rand -base64 32`.",
    )


def add_api(service: Service) -> None:
    secret = WebhookSettings.read(service.environment).webhook_secret
    credentials = Credentials(secret.get_secret_value() if secret else "")
    signals, effects = Signals(service.bus), EffectRecorder(service.bus)

    def route(method: str, path: str) -> Callable[[Handler], None]:
        def register(handler: Handler) -> None:
            async def respond(request: Request) -> Response:
                try:
                    if secret is None:
                        raise Refused("off", "This route is off. Set HENSHIN_WEBHOOK_SECRET on ingest.")
                    return await handler(request)
                except Refused as refused:
                    return _refusal(refused)

            service.http.add_route(path, respond, [method])

        return register

    @route("POST", "/v1/events/{trigger}")
    async def event(request: Request) -> Response:
        body = await _body(request)
        header = credentials.check(request.headers, body, unix_time())
        name = request.path_params["trigger"]
        trigger = current_playbook(service).triggers.get(name)
        if trigger is None or trigger.cron:
            raise Refused("unknown_trigger", "The playbook has no such webhook trigger. /docs lists them.")
        document = payload.parse(body)
        if reason := payload.unmet(trigger, document):
            return JSONResponse({"case": None, "new": False, "reason": reason})
        signal = Signal(
            name=name,
            fields=payload.pick(trigger.fields, document),
            customer_ids=payload.customer_ids(trigger, document),
            event_id=payload.event_id(trigger, document, header),
        )
        async with bus_deadline(service.bus):
            accepted = await signals.event(signal, trigger.once_per)
        return JSONResponse({"case": accepted.case, "new": accepted.new}, 202)

    @route("POST", "/v1/cases/{case}/effects")
    async def effect(request: Request) -> Response:
        body = await _body(request)
        credentials.check(request.headers, body, unix_time())
        detail = payload.pick(_EFFECT_FIELDS, payload.parse(body))
        if not re.fullmatch(NAME_PATTERN, str(detail["name"])):
            raise BadField("name", "name must be up to 60 of a-z, 0-9 and _, such as order_paid.")
        case = request.path_params["case"]
        async with bus_deadline(service.bus):
            return JSONResponse({"case": case, "new": await effects.confirm(case, detail)}, 202)

    @route("GET", "/openapi.json")
    async def description(request: Request) -> Response:
        return JSONResponse(openapi.describe(current_playbook(service), service.settings.public_url))

    @route("GET", "/docs")
    async def documentation(request: Request) -> HTMLResponse:
        return page("api.html", api=openapi.describe(current_playbook(service), service.settings.public_url))


async def _body(request: Request) -> bytes:
    too_large = Refused("too_large", "The body is larger than 1 MB. Send only the fields that are needed.")
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > LARGEST_BODY:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Refused("incomplete", f"The body did not arrive within {_BODY_SECONDS} seconds.") from None
    return bytes(body)


def _refusal(refused: Refused) -> Response:
    status = _STATUS.get(refused.code, 503)
    field = {"field": refused.field} if isinstance(refused, BadField) else {}
    return JSONResponse(
        {"code": refused.code, "reason": refused.reason, **field}, status, _HEADERS.get(status)
    )
