"""Commands that connect Henshin to a real mailbox, and check the result."""

import os
from typing import Annotated

import typer

from henshin_cli.terminal import AsJson, print_json, say
from henshin_runtime.errors import Misconfigured, Refused

app = typer.Typer()


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the bus, playbook, mailbox, SMTP, model and Slack. Sends no mail."""
    import asyncio
    import logging

    from henshin_cli.doctor import examine

    logging.disable(logging.WARNING)
    findings = asyncio.run(examine(os.environ))
    for finding in findings:
        if as_json:
            print_json(finding._asdict())
        else:
            status = {"ok": "ok", "failed": "FAILED", "not_set": "not set"}[finding.status]
            say(f"{finding.check:10}{status:9}" + finding.detail.replace("\n", "\n" + " " * 19))
    raise typer.Exit(int(any(finding.status == "failed" for finding in findings)))


@app.command()
def mailbox_login(
    provider: Annotated[str, typer.Argument(metavar="google|microsoft")],
    client_id: Annotated[str, typer.Option(help="Of the app that you registered with the provider.")],
    tenant: Annotated[str, typer.Option(help="Microsoft 365: your tenant's id or domain.")] = "organizations",
) -> None:
    """Sign in to Gmail or Microsoft 365, once, for IMAP and SMTP."""
    import asyncio

    from henshin_runtime.mailboxes.oauth import GRANT, PROVIDERS, Authorization
    from henshin_runtime.settings import Settings

    if provider not in PROVIDERS:
        raise Refused("usage", "Say google or microsoft.")
    data = Settings.read(os.environ).data
    secret = typer.prompt("Client secret", hide_input=True).strip() if provider == "google" else ""
    authorization = Authorization(PROVIDERS[provider], tenant, client_id, secret)
    say(f"Open this address in a browser, and sign in:\n\n{authorization.url}\n")
    say("The browser then ends at a page on localhost that does not load.")
    grant = asyncio.run(authorization.finish(typer.prompt("Paste that page's address")))
    try:
        grant.save(data)
    except OSError as error:
        raise Misconfigured(
            f"{data / GRANT} cannot be written ({error.strerror}). Set HENSHIN_DATA."
        ) from None
    say(f"Saved in {data / GRANT}. Leave the password out of the mail URLs, then run `henshin doctor`.")
