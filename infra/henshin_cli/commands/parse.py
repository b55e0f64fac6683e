"""Shows what ingest reads in a mail file."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from henshin_cli.mail_files import mails_in
from henshin_cli.terminal import AsJson, print_json, say

if TYPE_CHECKING:
    from henshin_contracts import Mail, Playbook

app = typer.Typer()


def _playbook() -> "Playbook":
    from henshin_cli.playbook.folder import read_playbook
    from henshin_contracts.playbook import Mailbox, Playbook
    from henshin_runtime.settings import Settings

    folder = Settings.read(os.environ).playbook
    if (folder / "playbook.toml").exists():
        return read_playbook(folder).playbook
    say(f"There is no playbook in {folder}, so your own address and group are not recognised.", error=True)
    return Playbook(mailbox=Mailbox(address="nobody@henshin.invalid"))


def _read(raw: bytes, playbook: "Playbook") -> "Mail":
    from henshin_contracts.playbook import MAIN_MAILBOX
    from henshin_ingest.mail.addressed import named_mailboxes, receiver
    from henshin_ingest.reading import read_mail
    from henshin_ingest.reading.attachments import with_attachments_read
    from henshin_ingest.reading.headers import Headers, without_preamble

    mailbox = next(iter(named_mailboxes(playbook, Headers(without_preamble(raw)))), MAIN_MAILBOX)
    return with_attachments_read(read_mail(raw, receiver(playbook, mailbox))).mail


def _fields(mail: "Mail") -> dict[str, object]:
    unread = [f"{one.name}: {one.unread}" for one in mail.attachments if one.unread]
    return {
        "kind": mail.kind,
        "from": mail.from_address,
        "reply_to": mail.reply_to,
        "subject": mail.subject,
        "text": mail.text,
        "language": mail.language,
        "attachments": [attachment.name for attachment in mail.attachments],
        "failed_recipients": list(mail.failed_recipients),
        "permanent": mail.permanent,
        "flags": list(mail.flags),
    } | ({"unread": unread} if unread else {})


@app.command()
def parse(files: Annotated[list[str], typer.Argument(metavar="FILE...")], as_json: AsJson = False) -> None:
    """Show what ingest reads in .eml files, folders or mbox files. Needs no servers."""
    playbook, refused = _playbook(), False
    for given in files:
        path = Path(given)
        for name, raw in mails_in(path):
            name = name if path.is_dir() else given + name.removeprefix(str(path))
            if isinstance(raw, str):
                say(f"{name}: {raw}", error=True)
                refused = True
                continue
            fields = {"file": name, **_fields(_read(raw, playbook))}
            if as_json:
                print_json(fields)
                continue
            text = fields.pop("text")
            for label, value in fields.items():
                if value not in ("", [], None):
                    say(f"{label:<18} {', '.join(value) if isinstance(value, list) else value}")
            say(f"\n{text}\n")
    raise typer.Exit(refused)
