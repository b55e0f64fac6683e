"""Posts notices to the team's own endpoint, at least once each."""

import httpx

from henshin_notifier.notices import Notice
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Later, Refused
from henshin_runtime.telemetry.logs import log

LONGEST_WAIT = 300


class Webhook:
    def __init__(self, url: str) -> None:
        self._url = url
        self._http = httpx.AsyncClient(timeout=10)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def post(self, notice: Notice) -> None:
        """Waits out an outage. An endpoint that says no parks the notice."""
        headers = {"Idempotency-Key": f"{notice.case}.{notice.what}".lstrip(".")}
        wait = max(1, (utc_now() - notice.at).total_seconds() / 2)
        # httpx's own errors quote the URL, which may hold a secret.
        try:
            response = await self._http.post(
                self._url, json=notice.model_dump(mode="json", exclude_none=True), headers=headers
            )
        except httpx.HTTPError as error:
            trouble = f"HENSHIN_NOTIFY_URL did not answer ({type(error).__name__})."
        else:
            if response.is_success:
                return
            trouble = f"HENSHIN_NOTIFY_URL answered {response.status_code}."
            if not response.is_server_error and response.status_code not in (408, 429):
                raise Refused("webhook_refused", trouble)
            if (asked := response.headers.get("Retry-After", "")).isdecimal():
                wait = max(1, int(asked))
        log.warning(trouble, extra={"case": notice.case})
        raise Later(min(wait, LONGEST_WAIT))
