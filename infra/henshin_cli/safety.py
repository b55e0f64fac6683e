"""What is not safe about an installation that has a real mailbox."""

import asyncio
import json
import stat
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from henshin_cli.local import bus
from henshin_contracts import Playbook
from henshin_runtime.settings import BUS_PASSWORD, Environment, Settings

_POWER_CUT = "after a power cut a reply could go out twice"
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


async def _greeting(url: str) -> dict[str, Any]:
    """What a nats-server says of itself before any login. Empty where none answers."""
    place = urlsplit(url)
    with suppress(OSError, ValueError):
        async with asyncio.timeout(3):
            reader, writer = await asyncio.open_connection(place.hostname, place.port or 4222)
            try:
                return dict(json.loads((await reader.readline()).removeprefix(b"INFO")))
            finally:
                writer.close()
    return {}


async def risks(environment: Environment, playbook: Playbook | None) -> AsyncIterator[tuple[str, str]]:
    """Each risk's name, and what to do about it."""
    if not bus.has_real_mailbox(environment):
        return
    settings, local = Settings.read(environment), not environment.get("HENSHIN_NATS_URL")
    if server := await _greeting(settings.bus_servers[0]):
        if not server.get("auth_required"):
            remedy = f"Create the empty file {settings.data / BUS_PASSWORD}, and restart `henshin up`."
            yield (
                "bus login",
                "The bus has no password, so any program that reaches it can read mail and approve. "
                + (remedy if local else "infra/deploy/nats.conf gives each service a login."),
            )
        if bus.knows_sync(server["version"]):
            if not local:
                unknown = "A client cannot tell whether the bus has `sync_interval: always`. Make sure of it"
                yield "bus sync", f"{unknown}, or {_POWER_CUT}."
        elif not (local and bus.store_syncs(settings.data)):
            yield (
                "bus sync",
                f"nats-server {server['version']} syncs every two minutes, so {_POWER_CUT}. Use 2.10 or "
                "newer with `sync_interval: always`, or run `chattr -R +S` on its store.",
            )
    if settings.data.exists() and settings.data.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        yield "data", f"Other users of this machine can read mail in {settings.data}. Run `chmod 700` on it."
    console = urlsplit(settings.console_url)
    if console.scheme == "http" and console.hostname not in _LOOPBACK:
        yield "console", "HENSHIN_CONSOLE_URL is not HTTPS, so others on the network can take over a session."
    if playbook and not playbook.mailbox.authserv_id:
        yield (
            "senders",
            "Without authserv_id in [mailbox], a forged sender may pass. See docs/reading-mail.md.",
        )
