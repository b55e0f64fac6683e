"""Checks that a playbook's files agree with each other, beyond the schema of playbook.toml."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

from henshin_cli.playbook.knowledge_files import skipped_knowledge
from henshin_cli.playbook.toml_lines import line_of
from henshin_contracts import ESCALATE, NO_REPLY, WRITE_REPLY, Playbook, Snapshot
from henshin_contracts.playbook import Action
from henshin_decision_agent.assistant.meetings.calendars import read_busy
from henshin_decision_agent.assistant.meetings.venues import by_name
from henshin_executor.prepare.template_checks import greeting_faults, reply_faults, unwritten, variables_of
from henshin_executor.prepare.templates import template_faults
from henshin_runtime.clock import utc_now
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.playbook.examples import examples_in, suggestion, unknown_actions
from henshin_runtime.playbook.hours import public_holidays
from henshin_runtime.playbook.parts import template_path
from henshin_runtime.sources import CUSTOMERS, read_source
from henshin_runtime.sources.csv_tables import WORKBOOKS, Table, column_name

_OWN_VARIABLES = ("mailbox", "link", "unsubscribe")
_ADVISED_EXAMPLES = 10


def example_files(folder: Path) -> list[Path]:
    """The folder's files of examples. Only the first is read."""
    found = (folder / f"examples{suffix}" for suffix in (".csv", *WORKBOOKS))
    return [path for path in found if path.exists()]


def unsubscribe_advice(playbook: Playbook, public_url: str) -> str:
    promotional = [name for name, action in playbook.actions.items() if action.promotional]
    if not promotional or public_url.startswith("https://"):
        return ""
    return (
        f"{promotional[0]} is promotional, but HENSHIN_PUBLIC_URL is not HTTPS. One-click unsubscribe needs "
        "an HTTPS link, and your provider's DKIM signature over List-Unsubscribe and List-Unsubscribe-Post."
    )


class Checks:
    """Each finding starts with its file and line."""

    def __init__(self, folder: Path, snapshot: Snapshot) -> None:
        self._folder = folder
        self._files = snapshot.files
        self._playbook = snapshot.playbook
        self._tables: dict[str, Table] = {}

    def faults(self) -> list[str]:
        found = [*self._sources(), *self._holidays(), *self._segments(), *self._meetings(), *self._examples()]
        found += self._triggers()
        found += (self._at(key, problem) for key, problem in greeting_faults(self._playbook.mailbox))
        for name, action in self._playbook.actions.items():
            found += self._action(name, action)
        return list(dict.fromkeys(found))

    def advice(self) -> Iterator[str]:
        """Lists what sends mail to a person without stopping a publish. Call it once there are no faults."""
        for source in self._playbook.sources.values():
            first: dict[str, tuple[int, object]] = {}
            for line, row in read_source(self._folder, source).rows.items() if source.csv else ():
                earlier, other = first.setdefault(row[source.key], (line, row))
                if row[source.key] and other != row:
                    where = f"{self._folder / source.csv}:{line}"
                    yield f"{where}: line {earlier} has the same {source.key}, so neither is looked up."
        yield from skipped_knowledge(self._folder, self._playbook)
        examples = example_files(self._folder)
        yield from (f"{path}: it is left out, since there is {examples[0].name}." for path in examples[1:])
        yield from self._calendars()
        counts = Counter(one.action for one in examples_in(self._files.get("examples.csv", ""), ""))
        taught = [name for name in self._playbook.menu if name != WRITE_REPLY]
        if len(taught) == 1 and max(counts[ESCALATE], counts[NO_REPLY]) < _ADVISED_EXAMPLES:
            yield (
                f"{self._folder / 'examples.csv'}:1: the local decider must also learn what is not "
                f"{taught[0]}. Add about {_ADVISED_EXAMPLES} rows of other mail, with the action {ESCALATE}."
            )
        for name in taught:
            if counts[name] < _ADVISED_EXAMPLES:
                wanted = f"The local decider needs about {_ADVISED_EXAMPLES} to choose it."
                yield self._at(f"actions.{name}", f"examples.csv has {counts[name]} examples of it. {wanted}")

    def _at(self, key: str, problem: str) -> str:
        line = line_of(self._files["playbook.toml"], key.split("."))
        return f"{self._folder / 'playbook.toml'}:{line}: {key}: {problem}"

    def _sources(self) -> Iterator[str]:
        for name, source in self._playbook.sources.items():
            if source.csv and not (self._folder / source.csv).is_file():
                yield self._at(f"sources.{name}.csv", f"there is no file {source.csv}.")
            elif source.csv:
                try:
                    self._tables[name] = read_source(self._folder, source)
                except Misconfigured as fault:
                    yield fault.reason

    def _holidays(self) -> Iterator[str]:
        own = {f"actions.{name}.hours": action.hours for name, action in self._playbook.actions.items()}
        own |= {f"meetings.{name}.hours": one.hours for name, one in self._playbook.meetings.items()}
        own |= {f"mailboxes.{name}.hours": one.hours for name, one in self._playbook.mailboxes.items()}
        for key, hours in {"hours": self._playbook.hours, **own}.items():
            try:
                public_holidays(hours.holidays if hours else "")
            except Misconfigured as fault:
                yield self._at(f"{key}.holidays", fault.reason)

    def _segments(self) -> Iterator[str]:
        for name, segment in self._playbook.segments.items():
            if segment.source not in self._playbook.sources:
                yield self._at(f"segments.{name}.source", f"there is no source called {segment.source}.")
            elif table := self._tables.get(segment.source):
                for column in segment.where:
                    if column_name(column) not in table.columns:
                        problem = f"{segment.source} has no such column. {suggestion(column, table.columns)}"
                        yield self._at(f"segments.{name}.where.{column}", problem)

    def _triggers(self) -> Iterator[str]:
        for name, trigger in self._playbook.triggers.items():
            if not trigger.segment and CUSTOMERS not in self._playbook.sources:
                problem = f"there is no source called {CUSTOMERS} to find the customer's address in."
                yield self._at(f"triggers.{name}.{'customer' if trigger.customer else 'customers'}", problem)
            segment = self._playbook.segments.get(trigger.segment or "")
            if segment and len(trigger.actions) == 1 and (table := self._tables.get(segment.source)):
                for field, argument in self._playbook.actions[trigger.actions[0]].arguments.items():
                    if argument.required and field not in (*trigger.fields, *table.columns):
                        problem = (
                            f"{trigger.actions[0]} needs {field}, and {segment.source} has no such column."
                        )
                        yield self._at(f"triggers.{name}.actions", problem)

    def _meetings(self) -> Iterator[str]:
        for name, meeting in self._playbook.meetings.items():
            is_file = "://" not in meeting.calendar and not meeting.calendar.startswith("HENSHIN_SOURCE_")
            if is_file and not (self._folder / meeting.calendar).is_file():
                yield self._at(f"meetings.{name}.calendar", f"there is no file {meeting.calendar}.")
            try:
                if meeting.venues.csv:
                    rows = read_source(self._folder, meeting.venues).rows.values()
                    by_name(rows, meeting.venues, self._playbook.actions[meeting.action])
            except Refused as fault:
                yield self._at(f"meetings.{name}.venues", fault.reason)

    def _calendars(self) -> Iterator[str]:
        period = utc_now(), utc_now() + timedelta(days=14)
        for name, meeting in self._playbook.meetings.items():
            if (self._folder / meeting.calendar).is_file():
                zone = self._playbook.mailbox.timezone
                try:
                    # On a thread, since the caller may have an event loop of its own.
                    with ThreadPoolExecutor(1) as thread:
                        reading = read_busy(meeting.calendar, self._folder, {}, period, zone)
                        thread.submit(asyncio.run, reading).result()
                except Refused as fault:
                    yield self._at(f"meetings.{name}.calendar", fault.reason)

    def _examples(self) -> list[str]:
        file = str(next(iter(example_files(self._folder)), ""))
        try:
            examples = examples_in(self._files.get("examples.csv", ""), file)
        except Misconfigured as fault:
            return [fault.reason]
        return unknown_actions(examples, self._playbook.menu, file)

    def _action(self, name: str, action: Action) -> Iterator[str]:
        names = [*_OWN_VARIABLES, *action.arguments, *action.lookups]
        for variable in (one for one in names if names.count(one) > 1):
            yield self._at(f"actions.{name}", f"templates already have a {variable}. Choose another name.")
        variables = variables_of(name, action, self._tables)
        if action.link and not action.link.startswith(("http://", "https://")):
            yield self._at(f"actions.{name}.link", "it must start with http:// or https://.")
        for _, problem in template_faults(action.link, {**variables, "case": None}):
            yield self._at(f"actions.{name}.link", problem)
        for language in self._playbook.languages_of(name):
            path = template_path(name, action.version, language)
            source = self._files.get(path, "")
            if not source.strip():
                yield self._at(f"actions.{name}", f"{path} is missing or empty.")
                continue
            faults = reply_faults(source, action, variables)
            faults = faults or unwritten(source, variables, self._playbook.mailbox, language)
            yield from (f"{self._folder / path}:{line}: {problem}" for line, problem in faults)
