"""Reads a mailbox's history, learns a playbook from it, tries it, and writes it."""

import asyncio
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import typer

from henshin_cli.learn.exchanges import pair_up
from henshin_cli.learn.exports import exported_mails
from henshin_cli.learn.lessons import lessons_of
from henshin_cli.learn.messages import Message, read_message
from henshin_cli.learn.playbook_files import playbook_files
from henshin_cli.learn.report import print_report
from henshin_cli.learn.team import find_team, team_name
from henshin_cli.learn.trial import run_trial
from henshin_cli.playbook.folder import read_playbook
from henshin_cli.terminal import say
from henshin_contracts.playbook import MAIN_MAILBOX
from henshin_runtime.clock import utc_now
from henshin_runtime.embeddings import embedder
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.mailboxes import closing_folders, inbox_folders, sent_folders
from henshin_runtime.settings import Environment


def learn(
    paths: Sequence[Path], into: Path, address: str, since: date | None, environment: Environment
) -> None:
    _refuse_to_overwrite(into)
    model = embedder(environment)
    history = _History(since)
    for name, raw in exported_mails(paths):
        history.add(name, raw)
    if not paths:
        asyncio.run(_read_servers(history, since, environment))
    messages = history.finished()
    own = {name: to.most_common(1)[0][0] for name, to in history.written_to.items()}
    main = own.pop(MAIN_MAILBOX, "")
    team = find_team(messages, address or (main if own else ""), own)
    exchanges = pair_up(messages, team)
    replies = sorted((reply for one in exchanges for reply in one.replies), key=lambda reply: reply.at)
    if not replies:
        raise Refused(
            "no_replies",
            f"None of the mails is a reply from {team.address} to a customer. "
            "Include the Sent folder, or name the mailbox with --address.",
        )
    say(
        f"Paired {len(replies)} replies of {team.address} with their questions. Finding those that recur",
        error=True,
    )
    lessons = lessons_of(exchanges, model.encode if model else None)
    files = playbook_files(lessons, team, team_name(replies, team))
    say("Trying the result on the newest mail", error=True)
    trial = run_trial(exchanges, lessons, team, model)
    _refuse_to_overwrite(into)
    for path, text in files.items():
        (into / path).parent.mkdir(parents=True, exist_ok=True)
        with (into / path).open("x", encoding="utf-8") as file:
            file.write(text)
    read_playbook(into)
    print_report(lessons, trial, into)


def _refuse_to_overwrite(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise Refused(
            "exists", f"{folder} exists, and learn never overwrites. Name a new folder with --into."
        )


class _History:
    """Collects each person's mail once, and shows how many it has read."""

    def __init__(self, since: date | None) -> None:
        self._since = since
        self._messages: dict[object, Message] = {}
        self.written_to: dict[str, Counter[str]] = defaultdict(Counter)
        """By mailbox, the addresses that its own inbox's mail is to."""
        self._read = 0
        # A mail without a date most likely came just after the one before it.
        self._last = utc_now()
        self._live = sys.stderr.isatty()

    def add(self, name: str, raw: bytes | str) -> Message | None:
        if isinstance(raw, str):
            say(f"warning: {name}: {raw}", error=True)
            return None
        self._read += 1
        if self._read % (100 if self._live else 2000) == 0:
            typer.echo(f"Read {self._read} mails" + ("\r" if self._live else "\n"), err=True, nl=False)
        if message := read_message(raw, self._last):
            self._last = message.at
            if not self._since or message.at.date() >= self._since:
                self._messages.setdefault(
                    (message.message_id or message.at, message.to, message.text), message
                )
        return message

    def finished(self) -> list[Message]:
        if not self._messages:
            since = f" since {self._since}" if self._since else ""
            raise Refused(
                "no_mail",
                f"Read {self._read} mails, and found none that a person wrote{since}. "
                "Give mbox files, .eml files, or folders or Maildirs of them.",
            )
        say(f"Read {self._read} mails, of which {len(self._messages)} count", error=True)
        return list(self._messages.values())


async def _read_servers(history: _History, since: date | None, environment: Environment) -> None:
    inboxes, sent = inbox_folders(environment), sent_folders(environment)
    async with closing_folders(*inboxes.values(), *sent.values()):
        if not (inboxes and sent):
            raise Misconfigured(
                "Set HENSHIN_INBOX_URL and HENSHIN_SENT_URL, or name exported mail: henshin learn PATH."
            )
        for mailbox, folder in (*sent.items(), *inboxes.items()):
            name, is_sent = await folder.check(), folder in sent.values()
            say(f"Reading {name}", error=True)
            async for raw in folder.past_mail(since):
                if (message := history.add(name, raw)) and not is_sent:
                    history.written_to[mailbox].update(message.to)
