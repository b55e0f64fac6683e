"""What `henshin doctor` checks. Nothing here posts or moves a cursor, or sends mail unless asked."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal, NamedTuple

from henshin_cli.local.stack import check_outbox
from henshin_cli.playbook.checks import unsubscribe_advice
from henshin_cli.playbook.folder import read_playbook
from henshin_cli.playbook.pull import last_pull
from henshin_cli.probe_mail import send_test_mail
from henshin_cli.safety import risks
from henshin_contracts import Playbook
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_decision_agent.model import check_model
from henshin_executor.send.smtp import Smtp
from henshin_runtime.bus.connection import operator
from henshin_runtime.bus.jetstream import BusError
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.mailboxes import Folder, inbox_folder, sent_folder
from henshin_runtime.mailboxes.server_settings import Role, mailbox_in, setting_name, with_own_server
from henshin_runtime.playbook.history import is_news
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.settings import Environment, Settings
from henshin_runtime.slack.client import check_slack

_PATIENCE = 60

Check = Callable[[], Awaitable[str]]


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "failed", "not_set", "warning"]
    detail: str


class _NotSet(Exception):
    """An optional part is off. The text says what follows from that."""


async def examine(environment: Environment, *, send_test: bool = False) -> list[Finding]:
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
        snapshot = None
        playbook = Finding("playbook", "failed", refused.reason)

    book = snapshot.playbook if snapshot else None
    further = book.mailboxes if book else {}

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

    async def slack() -> str:
        if found := await check_slack(
            environment, filter(None, (one.slack_channel for one in further.values()))
        ):
            return found
        raise _NotSet("Approvals are in the console and on the command line. docs/slack.md adds Slack.")

    checks = {"bus": bus, **_mail_checks(environment, book, send_test), "slack": slack}
    first, *mail, chat = await asyncio.gather(*(_run(name, check) for name, check in checks.items()))
    # Alone too, because loading a model's library blocks the others for seconds.
    decider = await _run("model", partial(check_model, environment))
    warnings = [Finding(name, "warning", advice) async for name, advice in risks(environment, book)]
    if book and (advice := unsubscribe_advice(book, settings.public_url)):
        warnings.append(Finding("links", "warning", advice))
    return [first, playbook, *mail, decider, chat, *warnings]


def _mail_checks(environment: Environment, playbook: Playbook | None, send_test: bool) -> dict[str, Check]:
    async def inbox(name: str) -> str:
        without = "Set HENSHIN_INBOX_URL to read your mailbox. Without it, `henshin up` starts a local one."
        return await _folder(inbox_folder(environment, name), without)

    async def sent(name: str) -> str:
        without = (
            "Set HENSHIN_SENT_URL to file copies, see colleagues' answers and settle doubtful deliveries."
        )
        return await _folder(sent_folder(environment, name), without)

    async def smtp(name: str) -> str:
        check_outbox(environment)
        account = name if name in with_own_server(environment, "SMTP") else MAIN_MAILBOX
        if not environment.get(setting_name("SMTP", account)):
            raise _NotSet(
                "Set HENSHIN_SMTP_URL to send. Without it, `henshin up` keeps replies on this machine."
            )
        server, mailbox = Smtp(environment, account), playbook.at(name).mailbox if playbook else None
        if send_test and mailbox:
            folder = inbox_folder(environment, name) or inbox_folder(environment)
            return await send_test_mail(mailbox, server, folder)
        ready = await server.check(mailbox.address if mailbox else "")
        return f"{ready} Only --send-test shows whether it takes a whole mail."

    async def stray(setting: str) -> str:
        raise Misconfigured(f"{setting} is set, but the playbook has no [mailboxes.{mailbox_in(setting)}].")

    known = playbook.all_mailboxes if playbook else {MAIN_MAILBOX: None}
    checks: dict[str, Check] = {}
    roles: dict[Role, Callable[[str], Awaitable[str]]] = {"INBOX": inbox, "SENT": sent, "SMTP": smtp}
    for role, check in roles.items():
        for name in dict.fromkeys(
            (MAIN_MAILBOX, *with_own_server(environment, role), *(known if role == "SMTP" else ()))
        ):
            label = check.__name__ if name == MAIN_MAILBOX else f"{check.__name__} {name}"
            is_stray = playbook and name not in known
            checks[label] = partial(stray, setting_name(role, name)) if is_stray else partial(check, name)
    return checks


async def _folder(folder: Folder | None, without: str) -> str:
    if folder is None:
        raise _NotSet(without)
    try:
        return f"{await folder.check()} can be read."
    finally:
        await folder.close()


async def _run(name: str, check: Check) -> Finding:
    try:
        async with asyncio.timeout(_PATIENCE):
            return Finding(name, "ok", await check())
    except _NotSet as off:
        return Finding(name, "not_set", str(off))
    except Refused as refused:
        return Finding(name, "failed", refused.reason)
    except TimeoutError:
        return Finding(name, "failed", f"No answer in {_PATIENCE} s. Check its address, and any firewall.")
