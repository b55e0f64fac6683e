"""Writes the current snapshot into a folder, and keeps what was changed there."""

import codecs
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from henshin_cli.playbook.checks import example_files
from henshin_cli.playbook.folder import read_playbook
from henshin_cli.playbook.merge import OURS, merged_lines, merged_rows, merged_toml
from henshin_contracts import Snapshot
from henshin_runtime.errors import Misconfigured, Refused
from henshin_runtime.playbook.example_rows import CASE_EXAMPLES, EXAMPLES
from henshin_runtime.playbook.history import Published, Pulled
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.sources.csv_tables import read_table_text, read_text

_RECORD = ".pulled.json"
_TOML = "playbook.toml"
_TEMPLATE = re.compile(r"templates/(\w+)/v(\d+)\.(\w+)\.j2")
# The snapshot holds other knowledge files only as the text that was read from them.
_WRITTEN = re.compile(r"playbook\.toml|(case_)?examples\.csv|templates/.+\.j2|knowledge/.+\.md")


@dataclass
class Changes:
    """What a pull does to a folder."""

    files: dict[str, str | None] = field(default_factory=dict)
    """By path; None removes the file."""
    notes: list[str] = field(default_factory=list)

    @property
    def conflicts(self) -> list[str]:
        return [path for path, text in self.files.items() if text and f"{OURS}\n" in text]


def last_pull(folder: Path) -> Pulled | None:
    try:
        return Pulled.model_validate_json((folder / _RECORD).read_bytes())
    except (OSError, ValidationError):
        return None


async def pull(playbooks: Playbooks, folder: Path) -> tuple[Snapshot, Changes]:
    published = await playbooks.published()
    current = await playbooks.get(published.current)
    local = _local_files(folder, current)
    base = (await playbooks.get(_base(folder, published))).files if _TOML in local else {}
    changes = merged(base, local, current.files, published)
    if EXAMPLES in changes.files and (
        workbooks := [one for one in example_files(folder) if one.name != EXAMPLES]
    ):
        changes.notes.append(f"The examples are now in {EXAMPLES}, so {workbooks[0].name} is no longer read.")
    try:
        contents = {
            path: None if text is None else _as_saved(folder / path, text, _encoding(folder, path, current))
            for path, text in changes.files.items()
        }
        # playbook.toml goes last, so a pull that breaks off names no template that is missing.
        for path, content in sorted(contents.items(), key=lambda one: one[0] == _TOML):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).unlink() if content is None else (folder / path).write_bytes(content)
        record = Pulled(snapshot=published.current, folder=published.folder)
        (folder / _RECORD).write_text(f"{record.model_dump_json()}\n")
    except OSError as error:
        raise Misconfigured(f"Cannot write to {error.filename}: {error.strerror}.") from None
    return current, changes


def merged(
    base: dict[str, str], local: dict[str, str], theirs: dict[str, str], published: Published
) -> Changes:
    """What brings `local` the changes from `base` to `theirs`."""
    changes = Changes()
    for action, old, new in _taken_versions(base, local, theirs, published):
        for path in [path for path in local if path.startswith(f"templates/{action}/v{old}.")]:
            changes.files[path.replace(f"/v{old}.", f"/v{new}.")] = local[path]
            changes.files[path] = theirs.get(path)
        changes.notes.append(
            f"The console also made version {old} of {action}, so yours is now version {new}. "
            f"Set `version = {new}` in playbook.toml to use it."
        )
    for path in sorted(filter(_is_written, {*base, *theirs} - changes.files.keys())):
        old_text, ours, other = base.get(path), local.get(path), theirs.get(path)
        if other in (old_text, ours):
            continue
        if path == _TOML and ours and other:
            changes.files[path] = merged_toml(old_text or "", ours, other)
        elif ours == old_text or ours is None:
            changes.files[path] = other
        elif path in (EXAMPLES, CASE_EXAMPLES):
            changes.files[path] = merged_rows(path, old_text or "", ours, other or "")
        elif other is None:
            changes.notes.append(f"{path} is not in the current playbook. It stays, since you changed it.")
        else:
            changes.files[path] = merged_lines(old_text or "", ours, other)
    changes.files = {path: text for path, text in changes.files.items() if text != local.get(path)}
    return changes


def _taken_versions(
    base: dict[str, str], local: dict[str, str], theirs: dict[str, str], published: Published
) -> Iterator[tuple[str, int, int]]:
    """Each version that is in the works here and was published with other text, and a free one for it."""
    used = {(one[1], int(one[2])) for one in map(_TEMPLATE.fullmatch, {*local, *published.templates}) if one}
    clashing = (path for path, text in theirs.items() if path not in base and local.get(path, text) != text)
    for action, old in sorted({(one[1], int(one[2])) for one in map(_TEMPLATE.fullmatch, clashing) if one}):
        new = 1 + max(version for name, version in used if name == action)
        used.add((action, new))
        yield action, old, new


def _base(folder: Path, published: Published) -> str:
    """The snapshot that the folder's own changes started from."""
    with suppress(Misconfigured):
        if (own := read_playbook(folder).digest) in published.files:
            return own
    return published.last_pull(last_pull(folder)) or published.folder


def _is_written(path: str) -> bool:
    return bool(_WRITTEN.fullmatch(path)) and ".." not in path.split("/")


def _local_files(folder: Path, current: Snapshot) -> dict[str, str]:
    found = (path for glob in ("*", "templates/**/*", "knowledge/**/*") for path in folder.glob(glob))
    paths = filter(_is_written, (path.relative_to(folder).as_posix() for path in found if path.is_file()))
    files = {path: read_text(folder / path, _encoding(folder, path, current)) for path in paths}
    for workbook in example_files(folder)[:1] if EXAMPLES not in files else ():
        files[EXAMPLES] = read_table_text(workbook, ("text", "action"), "utf-8", "")
    return files


def _encoding(folder: Path, path: str, current: Snapshot) -> str:
    if path not in (EXAMPLES, _TOML):
        return "utf-8"
    try:
        settings = tomllib.loads(
            read_text(folder / _TOML) if (folder / _TOML).exists() else current.files[_TOML]
        )
    except tomllib.TOMLDecodeError as error:
        raise Misconfigured(f"{folder / _TOML}: this is not TOML: {error}. Nothing was pulled.") from None
    return str(settings.get("examples", {}).get("encoding", "utf-8")) if path == EXAMPLES else "utf-8"


def _as_saved(file: Path, text: str, encoding: str) -> bytes:
    """Encodes the text with the line endings and the byte order mark that the file has."""
    before = file.read_bytes() if file.exists() else b""
    try:
        return text.replace("\n", "\r\n" if b"\r\n" in before else "\n").encode(
            "utf-8-sig" if before.startswith(codecs.BOM_UTF8) else encoding
        )
    except UnicodeEncodeError as error:
        raise Refused(
            "encoding",
            f"{file} is {encoding}, which has no {error.object[error.start]}. Save it as CSV UTF-8, and "
            "remove its encoding from playbook.toml. Nothing was pulled.",
        ) from None
