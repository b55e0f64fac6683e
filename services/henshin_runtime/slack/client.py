"""Calls Slack's Web API. An outage, a rate limit or a fault of set-up raises `Later`, and parks nothing."""

import time
from collections.abc import Iterable
from typing import Any, Self

from pydantic import Field, model_validator

from henshin_runtime.clock import timings
from henshin_runtime.errors import Later, Refused
from henshin_runtime.settings import BaseUrl, Environment, SettingsGroup
from henshin_runtime.telemetry.logs import log

TIMEOUT = 10

_PASSING = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_MIGRATING = "The workspace is moving into an Enterprise organization. Posts resume when that is done."
_BAD_TOKEN = "Copy the token from the app's settings again."
_REMEDIES = {
    "invalid_auth": _BAD_TOKEN,
    "not_authed": _BAD_TOKEN,
    "token_revoked": _BAD_TOKEN,
    "token_expired": _BAD_TOKEN,
    "account_inactive": "Install the app again.",
    "missing_scope": "Update the app from slack-manifest.yaml, and install it again.",
    "channel_not_found": "Check HENSHIN_SLACK_CHANNEL, and invite the app to the channel.",
    "not_in_channel": "Invite the app to the channel with /invite.",
    "is_archived": "The channel is archived. Change HENSHIN_SLACK_CHANNEL.",
    "restricted_action": "A setting of the workspace or channel keeps the app from posting. Ask an admin.",
    "team_added_to_org": _MIGRATING,
    "org_login_required": _MIGRATING,
}


class SlackSettings(SettingsGroup):
    bot_token: str = Field(
        default="", alias="SLACK_BOT_TOKEN", pattern=r"^xoxb-\S+$", description="It starts with xoxb-."
    )
    app_token: str = Field(
        default="", alias="SLACK_APP_TOKEN", pattern=r"^xapp-\S+$", description="It starts with xapp-."
    )
    slack_channel: str = Field(
        default="",
        pattern=r"^[CG][A-Z0-9]+$",
        description="Give the channel's id, such as C012AB3CD, not its name.",
    )
    slack_url: BaseUrl = "https://slack.com/api"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.bot_token and not self.slack_channel:
            raise ValueError("SLACK_BOT_TOKEN is set, so set HENSHIN_SLACK_CHANNEL to the channel's id too.")
        if not self.bot_token and (self.app_token or self.slack_channel):
            raise ValueError("SLACK_BOT_TOKEN is not set, but another Slack setting is. Set all, or none.")
        return self


NO_APP_TOKEN = "SLACK_APP_TOKEN is not set, so no click would arrive. Make one with connections:write."


class SlackUnavailable(Later):
    def __init__(self, seconds: float, reason: str, *, doubtful: bool = False) -> None:
        super().__init__(seconds)
        self.reason = reason
        self.doubtful = doubtful
        """The call may have taken effect."""


class RateLimited(SlackUnavailable):
    pass


class Slack:
    def __init__(self, settings: SlackSettings) -> None:
        from slack_sdk.web.async_client import AsyncWebClient

        self.settings = settings
        self.channel = settings.slack_channel
        # The default handler posts again after a dropped connection.
        self.client = AsyncWebClient(
            settings.bot_token, f"{settings.slack_url}/", timeout=TIMEOUT, retry_handlers=[]
        )
        self._backoffs: dict[str, tuple[float, int, str]] = {}

    def ready_for(self, method: str, channel: str) -> None:
        """Raises during a method's backoff, so a backlog costs Slack one call, not one for each message."""
        until, _, reason = self._backoffs.get(self._key(method, channel), (0, 0, ""))
        if until > time.monotonic():
            raise SlackUnavailable(until - time.monotonic(), reason)

    async def call(self, method: str, **arguments: Any) -> dict[str, Any]:
        """`method` is the SDK's, such as `chat_postMessage`. Slack's own no is `Refused` with its code."""
        import aiohttp
        from slack_sdk.errors import SlackApiError, SlackRequestError

        channel = arguments.get("channel") or self.channel
        key = self._key(method, channel)
        self.ready_for(method, channel)
        try:
            data: dict[str, Any] = (await getattr(self.client, method)(**arguments)).data
        except SlackApiError as error:
            raise self._failure(key, error.response) from None
        except (aiohttp.ClientError, SlackRequestError, TimeoutError) as error:
            reached = not isinstance(error, aiohttp.ClientConnectorError)
            raise self._back_off(key, f"Slack did not answer ({type(error).__name__}).", reached) from None
        self._backoffs.pop(key, None)
        return data

    def _key(self, method: str, channel: str) -> str:
        """One channel's fault must not hold up the cards of another."""
        return method if channel == self.channel else f"{method} in {channel}"

    def _failure(self, method: str, response: Any) -> Exception:
        # For a body that is not JSON, the SDK hands over aiohttp's response in place of its own.
        status, data = getattr(response, "status_code", 0), getattr(response, "data", None)
        code = str(data.get("error", "")) if isinstance(data, dict) else ""
        if status == 429:
            wait = str(response.headers.get("Retry-After", ""))
            seconds, reason = int(wait) if wait.isdecimal() else 30, "Slack asks to slow down."
            self._back_off(method, reason, False, seconds)
            return RateLimited(seconds, reason)
        if remedy := _REMEDIES.get("restricted_action" if code.startswith("restricted_action") else code):
            return self._back_off(method, f"Slack answered {code}. {remedy}", False)
        if status != 200 or not code or code in _PASSING:
            return self._back_off(method, f"Slack failed ({code or status}).", True)
        return Refused(code, f"Slack refused {method.replace('_', '.')}: {code}.")

    def _back_off(self, method: str, reason: str, doubtful: bool, seconds: float = 0) -> SlackUnavailable:
        until, failures, _ = self._backoffs.get(method, (0, 0, ""))
        backoff = timings().slack_backoff
        seconds = max(seconds or backoff[min(failures, len(backoff) - 1)], until - time.monotonic())
        self._backoffs[method] = (time.monotonic() + seconds, failures + 1, reason)
        log.warning(reason, extra={"method": method, "retry_in": round(seconds)})
        return SlackUnavailable(seconds, reason, doubtful=doubtful)


async def check_slack(environment: Environment, channels: Iterable[str] = ()) -> str | None:
    """None without Slack, else a line on what works. Raises `Refused` with the remedy. Posts nothing."""
    settings = SlackSettings.read(environment)
    if not settings.bot_token:
        return None
    if not settings.app_token:
        raise Refused("slack", NO_APP_TOKEN)
    slack = Slack(settings)

    async def attempt(setting: str, method: str, **arguments: Any) -> dict[str, Any]:
        try:
            return await slack.call(method, **arguments)
        except (SlackUnavailable, Refused) as error:
            raise Refused("slack", f"{setting}: {error.reason}") from None

    who = await attempt("SLACK_BOT_TOKEN", "auth_test")
    await attempt("HENSHIN_SLACK_CHANNEL", "conversations_history", channel=slack.channel, limit=1)
    for channel in channels:
        await attempt(f"slack_channel {channel}", "conversations_history", channel=channel, limit=1)
    await attempt("SLACK_APP_TOKEN", "apps_connections_open", app_token=settings.app_token)
    return f"Signed in to {who['team']} as {who['user']}, and a member of {slack.channel}."
