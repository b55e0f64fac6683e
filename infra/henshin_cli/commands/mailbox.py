"""Commands that connect Henshin to a real mailbox, and check the result."""

import os
import re
from typing import Annotated

import typer

from henshin_cli.terminal import AsJson, print_json, say
from henshin_runtime.errors import Misconfigured, Refused

app = typer.Typer()


@app.command()
def doctor(
    send_test: Annotated[
        bool, typer.Option("--send-test", help="Send each mailbox one mail from itself, and see it arrive.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the bus, playbook, mailboxes, SMTP, model and Slack. Sends no mail unless asked."""
    import asyncio
    import logging

    from henshin_cli.doctor import examine

    logging.disable(logging.WARNING)
    findings = asyncio.run(examine(os.environ, send_test=send_test))
    width = max(10, *(len(finding.check) + 2 for finding in findings))
    for finding in findings:
        if as_json:
            print_json(finding._asdict())
        else:
            status = {"ok": "ok", "failed": "FAILED", "not_set": "not set", "warning": "warning"}[
                finding.status
            ]
            say(f"{finding.check:{width}}{status:9}" + finding.detail.replace("\n", "\n" + " " * (width + 9)))
    raise typer.Exit(int(any(finding.status == "failed" for finding in findings)))


@app.command()
def mailbox_login(
    provider: Annotated[str, typer.Argument(metavar="google|microsoft")],
    client_id: Annotated[str, typer.Option(help="Of the app that you registered with the provider.")],
    tenant: Annotated[str, typer.Option(help="Microsoft 365: your tenant's id or domain.")] = "organizations",
    mailbox: Annotated[str, typer.Option(help="A further mailbox that has a sign-in of its own.")] = "main",
) -> None:
    """Sign in to Gmail or Microsoft 365, once, for IMAP and SMTP."""
    import asyncio

    from henshin_runtime.mailboxes.oauth import PROVIDERS, Authorization, grant_file
    from henshin_runtime.settings import Settings

    if provider not in PROVIDERS:
        raise Refused("usage", "Say google or microsoft.")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", mailbox):
        raise Refused("usage", "Give the mailbox's name as in playbook.toml, such as billing.")
    file = grant_file(Settings.read(os.environ).data, mailbox)
    secret = typer.prompt("Client secret", hide_input=True).strip() if provider == "google" else ""
    authorization = Authorization(PROVIDERS[provider], tenant, client_id, secret)
    say(f"Open this address in a browser, and sign in:\n\n{authorization.url}\n")
    say("The browser then ends at a page on localhost that does not load.")
    grant = asyncio.run(authorization.finish(typer.prompt("Paste that page's address")))
    try:
        grant.save(file)
    except OSError as error:
        raise Misconfigured(f"{file} cannot be written ({error.strerror}). Set HENSHIN_DATA.") from None
    say(f"Saved in {file}. Leave the password out of the mail URLs, then run `henshin doctor`.")
