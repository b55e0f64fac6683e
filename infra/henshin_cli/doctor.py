"""What `henshin doctor` checks. Nothing here sends mail, posts, or moves a cursor."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

from henshin_cli.local.stack import check_outbox
from henshin_cli.playbook.folder import read_playbook
from henshin_cli.playbook.pull import last_pull
from henshin_decision_agent.model import check_model
from henshin_executor.send.smtp import Smtp
from henshin_runtime.bus.connection import operator
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.errors import Refused
from henshin_runtime.mailboxes import Folder, inbox_folder, sent_folder
from henshin_runtime.playbook.history import is_news
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.settings import Environment, Settings
from henshin_runtime.slack.client import check_slack

_PATIENCE = 60


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "failed", "not_set"]
    detail: str


class _NotSet(Exception):
    """An optional part is off. The text says what follows from that."""


async def examine(environment: Environment) -> list[Finding]:
    """Every check runs, whatever the others find."""
    settings = Settings.read(environment)
    # First and alone, because it is CPU work, which would eat into the others' time limits.
    try:
        snapshot = read_playbook(settings.playbook)
        mailbox, actions = snapshot.playbook.mailbox.address, len(snapshot.playbook.actions)
        playbook = Finding(
            "playbook",
            "ok",
            f"{settings.playbook} is valid: {actions} action{'s' * (actions != 1)} for {mailbox}.",
        )
    except Refused as refused:
        snapshot, mailbox = None, ""
        playbook = Finding("playbook", "failed", refused.reason)

    async def bus() -> str:
        async with operator(settings) as connected:
            published = Playbooks(connected)
            try:
                await connected.journal.stream.api("STREAM.INFO")
                await published.refresh()
            except (BusError, Refused) as error:
                raise Refused(
                    "not_set_up",
                    f"{connected.address} answers, but is not set up ({str(error).rstrip('.')}). "
                    "Start nats-server with JetStream (-js), and run `henshin setup`.",
                ) from None
            usage = await connected.room.usage(server_limit=await connected.room.server_limit())
            if usage.level != "ok":
                raise Refused("store_low", usage.warning)
            if snapshot and snapshot.digest != published.snapshot.digest:
                if is_news(await published.published(), snapshot, last_pull(settings.playbook)):
                    return f"{connected.address} has another playbook. `henshin setup` publishes this one."
                return f"{connected.address} has a later playbook. `henshin playbook pull` fetches it."
            return f"{connected.address} is set up, and holds {usage}."

    async def inbox() -> str:
        return await _folder(
            inbox_folder(environment),
            "Set HENSHIN_INBOX_URL to read your mailbox. Without it, `henshin up` starts a local one.",
        )

    async def sent() -> str:
        return await _folder(
            sent_folder(environment),
            "Set HENSHIN_SENT_URL to file copies, see colleagues' answers and settle doubtful deliveries.",
        )

    async def smtp() -> str:
        check_outbox(environment)
        if not environment.get("HENSHIN_SMTP_URL"):
            raise _NotSet(
                "Set HENSHIN_SMTP_URL to send. Without it, `henshin up` keeps replies on this machine."
            )
        return await Smtp(environment).check(mailbox)

    async def model() -> str:
        return await check_model(environment)

    async def slack() -> str:
        if found := await check_slack(environment):
            return found
        raise _NotSet("Approvals are in the console and on the command line. docs/slack.md adds Slack.")

    first, *rest = await asyncio.gather(*map(_run, (bus, inbox, sent, smtp, model, slack)))
    return [first, playbook, *rest]


async def _folder(folder: Folder | None, without: str) -> str:
    if folder is None:
        raise _NotSet(without)
    try:
        return f"{await folder.check()} can be read."
    finally:
        await folder.close()


async def _run(check: Callable[[], Awaitable[str]]) -> Finding:
    name = check.__name__
    try:
        async with asyncio.timeout(_PATIENCE):
            return Finding(name, "ok", await check())
    except _NotSet as off:
        return Finding(name, "not_set", str(off))
    except Refused as refused:
        return Finding(name, "failed", refused.reason)
    except TimeoutError:
        return Finding(name, "failed", f"No answer in {_PATIENCE} s. Check its address, and any firewall.")
