"""Reads a playbook from the folder that a team keeps it in."""

import re
import tomllib
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from henshin_cli.playbook.checks import Checks, example_files
from henshin_cli.playbook.knowledge_files import read_knowledge
from henshin_cli.playbook.merge import OURS
from henshin_cli.playbook.toml_lines import line_of
from henshin_contracts import Playbook, Snapshot
from henshin_runtime.errors import Misconfigured
from henshin_runtime.playbook.example_rows import CASE_EXAMPLES
from henshin_runtime.sources.csv_tables import read_table_text, read_text

_PLAINER = {
    "extra_forbidden": "there is no such key. Check its spelling.",
    "missing": "this key is required.",
}
_EXAMPLES_ADVICE = 'Save it as CSV UTF-8, or put encoding = "cp932" under [examples] in playbook.toml.'


def read_playbook(folder: Path) -> Snapshot:
    """Reads and checks a playbook folder. Raises `Misconfigured` with each fault's file and line."""
    if not (folder / "playbook.toml").is_file():
        raise Misconfigured(
            f"There is no playbook.toml in {folder}. Run `henshin init {folder}`, or set HENSHIN_PLAYBOOK."
        )
    files = {"playbook.toml": read_text(folder / "playbook.toml")}
    playbook = _parse(files["playbook.toml"], folder / "playbook.toml")
    for path in example_files(folder)[:1]:
        encoding = playbook.examples.encoding
        files["examples.csv"] = read_table_text(path, ("text", "action"), encoding, _EXAMPLES_ADVICE)
    if (folder / CASE_EXAMPLES).exists():
        files[CASE_EXAMPLES] = read_text(folder / CASE_EXAMPLES)
    templates = (path for path in folder.glob("templates/*/*.j2") if _in_use(path, playbook))
    for path in sorted(templates):
        if not path.name.startswith("."):
            files[path.relative_to(folder).as_posix()] = read_text(path)
    files |= read_knowledge(folder, playbook)
    for path_name, text in files.items():
        _refuse_conflict(text, folder / path_name)
    snapshot = Snapshot(files=files)
    if faults := Checks(folder, snapshot).faults():
        raise Misconfigured("\n".join(faults))
    return snapshot


def _in_use(template: Path, playbook: Playbook) -> bool:
    """Whether to publish a template. That freezes it, so one that is still being written stays behind."""
    action = playbook.actions.get(template.parent.name)
    named = re.fullmatch(r"v(\d+)\.(\w+)\.j2", template.name)
    return bool(
        action and named and int(named[1]) <= action.version and named[2] in playbook.mailbox.languages
    )


def _refuse_conflict(text: str, file: Path) -> None:
    before, mark, _ = f"\n{text}".partition(f"\n{OURS}\n")
    if mark:
        line = before.count("\n") + 1
        raise Misconfigured(f"{file}:{line}: `pull` left two wordings here. Keep one, and delete the marks.")


def _parse(text: str, file: Path) -> Playbook:
    _refuse_conflict(text, file)
    try:
        return Playbook.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = place[1] if place else len(text.splitlines())
        raise Misconfigured(f"{file}:{line}: this is not TOML: {error}.") from None
    except RecursionError:
        raise Misconfigured(f"{file}:1: its values are nested too deeply.") from None
    except ValidationError as error:
        errors = error.errors()
        # Pydantic also calls a list too short when it has refused the list's only item.
        parents = {fault["loc"][:-1] for fault in errors}
        faults = (_explain(one) for one in errors if one["type"] != "too_short" or one["loc"] not in parents)
        lines = (f"{file}:{line_of(text, key)}: {'.'.join(key)}: {problem}" for key, problem in faults)
        raise Misconfigured("\n".join(lines)) from None


def _explain(fault: ErrorDetails) -> tuple[list[str], str]:
    key = [part for part in fault["loc"] if isinstance(part, str) and part != "[key]"]
    problem = _PLAINER.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    if fault["type"] == "string_pattern_mismatch" and "[key]" in fault["loc"]:
        problem = "write a name in lower-case letters, digits and underscores."
    # A rule over a whole table starts its message with the key that it means.
    if inner := re.match(r"([a-z][\w.]*): (.*)", problem):
        return key + inner[1].split("."), inner[2]
    return key, problem
