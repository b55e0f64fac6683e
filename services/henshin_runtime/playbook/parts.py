"""The parts of a playbook that the console can change, each a named text.

| Name | Text |
|---|---|
| `description/<action>` | When to choose it. An action without one does not exist. |
| `template/<action>/<language>` | Of the version in use |
| `examples/<action>`, `cases/<action>` | One example, or one case's id, a line |
| `greeting/<language>`, `signature/<language>` | What all templates share |
| `knowledge/<page>.md` | The page |

An absent part and an empty one are the same. Nothing else in a playbook can be reached through parts.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from henshin_contracts import ESCALATE, NO_REPLY, WRITE_REPLY, Playbook, Snapshot
from henshin_contracts.message import digest
from henshin_contracts.playbook import template_name
from henshin_runtime.playbook.example_rows import CASE_EXAMPLES, EXAMPLES, labelled_rows, with_rows
from henshin_runtime.playbook.toml_edits import with_values

Parts = dict[str, str]

LISTS = {"examples": EXAMPLES, "cases": CASE_EXAMPLES}
SHARED = ("greeting", "signature")
BUILT_IN = (ESCALATE, NO_REPLY)


def kind_of(part: str) -> str:
    return part.partition("/")[0]


def action_of(part: str) -> str:
    """The action that a part belongs to, or an empty string."""
    kind, _, rest = part.partition("/")
    return rest.partition("/")[0] if kind in ("description", "template", *LISTS) else ""


def template_path(action: str, version: int, language: str) -> str:
    return f"templates/{template_name(action, version, language)}.j2"


def tidy(part: str, text: str) -> str:
    """One spelling of a text, so that what a browser or an editor does to spaces is no change."""
    lines = [line.rstrip(" \t") for line in re.split(r"\r\n?|\n", text)]
    if kind_of(part) in LISTS:
        return "\n".join(dict.fromkeys(filter(None, (" ".join(line.split()) for line in lines))))
    if kind_of(part) == "description":
        return " ".join(text.split())
    return "\n".join(lines).strip("\n") if text.strip() else ""


def parts_of(snapshot: Snapshot) -> Parts:
    playbook, files = snapshot.playbook, snapshot.files
    parts = {path: text for path, text in files.items() if re.fullmatch(r"knowledge/.+\.md", path)}
    for name, action in playbook.actions.items():
        parts[f"description/{name}"] = action.description
        for language in playbook.languages_of(name):
            parts[f"template/{name}/{language}"] = files.get(
                template_path(name, action.version, language), ""
            )
    for kind in SHARED:
        parts |= {f"{kind}/{language}": text for language, text in getattr(playbook.mailbox, kind).items()}
    lists = defaultdict(list)
    for kind, file in LISTS.items():
        for line, name in labelled_rows(file, files.get(file, "")):
            lists[f"{kind}/{name}"].append(line)
    parts |= {part: "\n".join(lines) for part, lines in lists.items()}
    return {part: text for part in parts if (text := tidy(part, parts[part]))}


def differences(before: Parts, after: Parts) -> Parts:
    """The parts that differ, as they are in `after`. The order of examples is no difference."""

    def content(parts: Parts, part: str) -> object:
        text = parts.get(part, "")
        return set(text.splitlines()) if kind_of(part) in LISTS else text

    return {
        part: after.get(part, "")
        for part in {**before, **after}
        if content(before, part) != content(after, part)
    }


def rebased(changes: Parts, base: Parts, current: Parts) -> tuple[Parts, list[str]]:
    """Changes that began at `base`, for `current`; and the parts that somebody else changed otherwise."""
    wanted, conflicts = dict(changes), []
    for part, mine in changes.items():
        old, theirs = base.get(part, ""), current.get(part, "")
        if kind_of(part) in LISTS:
            before, after = set(old.splitlines()), mine.splitlines()
            removed = before - set(after)
            kept = (line for line in theirs.splitlines() if line not in removed)
            wanted[part] = "\n".join(dict.fromkeys((*kept, *(line for line in after if line not in before))))
        elif theirs not in (old, mine):
            conflicts.append(part)
    return differences(current, current | wanted), conflicts


def is_simple(snapshot: Snapshot, action: str) -> bool:
    """Whether the console may remove it: it has words, and no setting of the folder's."""
    keys = tomllib.loads(snapshot.files["playbook.toml"]).get("actions", {}).get(action)
    return (
        keys is not None and keys.keys() <= {"description", "version", "languages"} and action != WRITE_REPLY
    )


def with_parts(snapshot: Snapshot, changes: Parts, frozen: Mapping[str, str]) -> dict[str, str]:
    """The snapshot's files after the changes. `frozen` has the digest of each template ever published."""
    before = parts_of(snapshot)
    after, files = before | changes, dict(snapshot.files)
    settings = tomllib.loads(files["playbook.toml"])
    for name in dict.fromkeys(action_of(p) for p in changes if kind_of(p) in ("description", "template")):
        _change_action(name, snapshot.playbook, changes, after, frozen, settings, files)
    for kind, _, language in (part.partition("/") for part in changes if kind_of(part) in SHARED):
        texts = settings["mailbox"].get(kind, {}) | {language: changes[f"{kind}/{language}"]}
        _set(settings["mailbox"], kind, {key: text for key, text in texts.items() if text}, {})
    files["playbook.toml"] = with_values(files["playbook.toml"], settings)
    for kind, file in LISTS.items():
        old, new = (
            dict.fromkeys(
                (line, action_of(part))
                for part in changes
                if kind_of(part) == kind
                for line in parts.get(part, "").splitlines()
            )
            for parts in (before, after)
        )
        if old != new:
            files[file] = with_rows(file, files.get(file, ""), new, old.keys() - new.keys())
    files |= {part: text and f"{text}\n" for part, text in changes.items() if kind_of(part) == "knowledge"}
    return {path: text for path, text in files.items() if text or path not in changes}


def _change_action(
    name: str,
    playbook: Playbook,
    changes: Parts,
    after: Parts,
    frozen: Mapping[str, str],
    settings: dict[str, Any],
    files: dict[str, str],
) -> None:
    actions, languages = settings.setdefault("actions", {}), playbook.mailbox.languages
    action, version = playbook.actions.get(name), 0
    if description := after.get(f"description/{name}"):
        table, version = actions.setdefault(name, {}), action.version if action else 0
        if f"description/{name}" in changes:
            table["description"] = description
        texts = {}
        for language in languages:
            part, path = f"template/{name}/{language}", template_path(name, version, language)
            if after.get(part):
                texts[language] = f"{after[part]}\n" if part in changes else files[path]
        if any(part.startswith(f"template/{name}/") for part in changes):
            version = _version_for(name, {one: texts.get(one, "") for one in languages}, frozen)
            files |= {template_path(name, version, language): text for language, text in texts.items()}
            _set(table, "version", version, 1)
            _set(table, "languages", list(texts), list(languages))
    else:
        del actions[name]
    # As in a folder, files above the action's version are no part of the snapshot.
    for path in list(files):
        if (found := re.match(rf"templates/{name}/v(\d+)\.", path)) and int(found[1]) > version:
            del files[path]


def _set(table: dict[str, Any], key: str, value: object, default: object) -> None:
    if value == default:
        table.pop(key, None)
    else:
        table[key] = value


def _version_for(action: str, texts: dict[str, str], frozen: Mapping[str, str]) -> int:
    """The version that has these very texts, which keeps its track record; or else the next one."""
    found = (re.match(rf"templates/{action}/v(\d+)\.", path) for path in frozen)
    used = {int(one[1]) for one in found if one}
    wanted = [digest(text) if text else None for text in texts.values()]
    for version in sorted(used, reverse=True):
        if [frozen.get(template_path(action, version, language)) for language in texts] == wanted:
            return version
    return max(used, default=0) + 1


def unadopted(folder: Snapshot, edited: Snapshot) -> tuple[str, ...]:
    """The actions that a change could make send other words, or answer other mail, than in the folder."""
    before, after = parts_of(folder), parts_of(edited)
    changed = differences(before, after)
    # Mail that those examples kept away, or that a removed action answered, can now go to any action.
    opened = folder.playbook.actions.keys() - edited.playbook.actions.keys() or any(
        set(before.get(part, "").splitlines()) - set(text.splitlines())
        for part, text in changed.items()
        if action_of(part) in BUILT_IN
    )
    opened = opened or any(kind_of(part) in SHARED for part in changed)
    touched = set(map(action_of, changed))
    return tuple(name for name in edited.playbook.actions if opened or name in touched)
