"""Checks and renders templates for the console's editor, which has neither the data nor the renderer."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from henshin_contracts import Playbook, Snapshot
from henshin_contracts.playbook_edits import PreviewEdit, TemplatePreview
from henshin_executor.prepare.sender_names import SENDER_FIELDS
from henshin_executor.prepare.template_checks import greeting_faults, reply_faults, unwritten, variables_of
from henshin_executor.prepare.template_previews import previews
from henshin_executor.prepare.templates import Variables, written_once
from henshin_runtime.app.service import Service
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.i18n import Translator
from henshin_runtime.playbook.editing import edited
from henshin_runtime.playbook.parts import SHARED, action_of, kind_of, template_path
from henshin_runtime.sources import Sources, read_source
from henshin_runtime.sources.csv_tables import Table


class EditPreviewer:
    def __init__(self, service: Service, sources: Sources) -> None:
        self._playbooks, self._folder = service.playbooks, service.settings.playbook
        self._sources = sources

    async def previews(self, request: PreviewEdit) -> AsyncIterator[TemplatePreview]:
        # This refuses whatever a typed template may not hold, before anything is compiled.
        published = await self._playbooks.published()
        snapshot = await edited(self._playbooks, published, request.changes, Translator("en"))
        playbook = snapshot.playbook
        if faults := list(greeting_faults(playbook.mailbox)):
            for key, problem in faults:
                yield TemplatePreview(part="/".join(key.split(".")[1:]), faults=((1, problem),))
            return
        shared = any(kind_of(part) in SHARED for part in request.changes)
        wanted = {*request.actions, *map(action_of, request.changes)}
        for name in (name for name in playbook.actions if shared or name in wanted):
            found = await asyncio.to_thread(_checked, snapshot, name, self._folder)
            if any(one.faults for one in found):
                found = [one for one in found if one.faults]
            elif name in request.actions:
                found = await self._rendered(snapshot, name, found)
            else:
                continue
            for preview in found:
                yield preview

    async def _rendered(
        self, snapshot: Snapshot, name: str, checked: list[TemplatePreview]
    ) -> list[TemplatePreview]:
        try:
            shown = await previews(snapshot, name, self._sources, {}, "")
        except Refused as refused:
            return [checked[0].model_copy(update={"unfilled": refused.reason})]
        return [
            one.model_copy(update={"subject": subject, "text": text})
            for one, (_, subject, text) in zip(checked, shown, strict=True)
        ]


def _checked(snapshot: Snapshot, name: str, folder: Path) -> list[TemplatePreview]:
    playbook = snapshot.playbook
    action, found = playbook.actions[name], []
    variables = variables_of(name, action, _tables(playbook, name, folder))
    for language in playbook.languages_of(name):
        source = snapshot.files[template_path(name, action.version, language)]
        faults = reply_faults(source, action, variables)
        faults = faults or unwritten(source, variables, playbook.mailbox, language)
        common = dict.fromkeys(written_once(playbook.mailbox, language))
        names = _names({**common, "sender": SENDER_FIELDS, **variables})
        found.append(
            TemplatePreview(part=f"template/{name}/{language}", faults=tuple(faults), variables=names)
        )
    return found


def _tables(playbook: Playbook, action: str, folder: Path) -> dict[str, Table]:
    tables = {}
    for lookup in playbook.actions[action].lookups.values():
        # The preview says so where a file cannot be read.
        with suppress(Misconfigured):
            if playbook.sources[lookup.source].csv:
                tables[lookup.source] = read_source(folder, playbook.sources[lookup.source], most=100)
    return tables


def _names(variables: Variables) -> tuple[str, ...]:
    return tuple(
        f"{name}.{field}" if field else name for name, fields in variables.items() for field in fields or [""]
    )
