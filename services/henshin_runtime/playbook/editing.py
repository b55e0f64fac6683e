"""Makes the snapshot that a change in the console leads to, or says why there is none."""

import re

from babel import Locale
from jinja2 import TemplateSyntaxError
from pydantic import ValidationError

from henshin_contracts import WRITE_REPLY, Snapshot
from henshin_contracts.message import digest
from henshin_contracts.playbook.values import NAME_PATTERN
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import Translator
from henshin_runtime.playbook.history import Published
from henshin_runtime.playbook.parts import (
    BUILT_IN,
    LISTS,
    SHARED,
    Parts,
    action_of,
    differences,
    is_simple,
    kind_of,
    parts_of,
    unadopted,
    with_parts,
)
from henshin_runtime.playbook.store import Playbooks
from henshin_runtime.playbook.typed_templates import LONGEST_TEMPLATE, MOST_VALUES, forbidden_line

_PAGE_NAME = re.compile(r"knowledge/\w[\w -]{0,59}\.md")
_LONGEST = {"description": 1000, "template": LONGEST_TEMPLATE, "knowledge": 100_000} | dict.fromkeys(
    SHARED, 1000
)
_LONGEST_EXAMPLE = 4000
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f]")


async def edited(playbooks: Playbooks, published: Published, changes: Parts, _: Translator) -> Snapshot:
    """The current snapshot with the changes. Raises `Refused`, in the reader's language."""
    current = await playbooks.get(published.current)
    folder = await playbooks.get(current.based_on or published.current)
    return with_changes(current, folder, changes, published.templates, _)


def with_changes(
    current: Snapshot, folder: Snapshot, changes: Parts, frozen: dict[str, str], _: Translator
) -> Snapshot:
    before = parts_of(current)
    changes = differences(before, before | changes)
    for part, text in changes.items():
        if fault := _fault(current, before, changes, part, _) or _text_fault(current, before, part, text, _):
            raise Refused("bad_request", fault)
        if kind_of(part) in ("template", *SHARED) and text and not _was_published(part, text, frozen):
            _check_template(current, part, text, before.get(part, ""), _)
    snapshot = Snapshot(files=with_parts(current, changes, frozen))
    try:
        same_settings = snapshot.playbook == folder.playbook
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise Refused(
            "bad_request", _("The folder's settings rule this out: {reason}", reason=reason)
        ) from None
    if same_settings and not differences(parts_of(folder), parts_of(snapshot)):
        return folder
    return Snapshot(files=snapshot.files, based_on=folder.digest, unadopted=unadopted(folder, snapshot))


def restoring(current: Snapshot, earlier: Snapshot) -> Parts:
    """The changes that bring back an earlier snapshot's words. What only the folder may set stays."""
    now, then = current.playbook.actions, earlier.playbook.actions
    fixed = {
        name for name in now.keys() ^ then.keys() if not is_simple(current if name in now else earlier, name)
    }
    languages = set(current.playbook.mailbox.languages) ^ set(earlier.playbook.mailbox.languages)
    return {
        part: text
        for part, text in differences(parts_of(current), parts_of(earlier)).items()
        if action_of(part) not in fixed
        and not (kind_of(part) in ("template", *SHARED) and part[-2:] in languages)
    }


def part_name(part: str, _: Translator) -> str:
    """What people call a part, without its action."""
    kind, _slash, rest = part.partition("/")
    if kind == "knowledge":
        return rest.removesuffix(".md")
    if kind not in ("template", *SHARED):
        names = {"description": _("When to choose it"), "examples": _("Examples")}
        return names.get(kind, _("Examples from cases"))
    code = part.rpartition("/")[2]
    language = Locale.parse(_.language).languages.get(code, code)
    if kind == "template":
        return _("Reply in {language}", language=language)
    if kind == "greeting":
        return _("Greeting in {language}", language=language)
    return _("Signature in {language}", language=language)


def at_line(part: str, line: int, problem: str, _: Translator) -> str:
    return _("{part}, line {line}: {problem}", part=part_name(part, _), line=line, problem=problem)


def _fault(current: Snapshot, before: Parts, changes: Parts, part: str, _: Translator) -> str | None:
    """What is wrong with changing this part at all."""
    playbook, after = current.playbook, before | changes
    kind, name, text = kind_of(part), action_of(part), changes[part]
    exists = bool(after.get(f"description/{name}"))
    if kind == "knowledge":
        others = {path.casefold() for path in current.files if path != part}
        if part.casefold() in others and text:
            return _("There is a page of that name already.")
        if part not in before and not _PAGE_NAME.fullmatch(part):
            return _("Write a page's name in up to 60 letters, digits, spaces and hyphens.")
    elif kind in SHARED:
        if text and part.partition("/")[2] not in playbook.mailbox.languages:
            return _("The mailbox does not have this language.")
    elif not re.fullmatch(NAME_PATTERN, name) or part not in _parts_for(name, playbook.mailbox.languages):
        return _("Write an action's name in lower-case letters, digits and underscores.")
    elif kind in LISTS:
        answers_mail = name in BUILT_IN or (
            exists and (name in playbook.menu or name not in playbook.actions)
        )
        if text and not answers_mail:
            return _("Only an action that answers mail can have examples.")
    elif name in BUILT_IN or (name == WRITE_REPLY and name not in playbook.actions):
        return _("The name {name} is reserved. Choose another.", name=name)
    elif not exists and any(text for other, text in after.items() if action_of(other) == name):
        return _("Say when to choose this action.")
    elif not exists and not is_simple(current, name):
        return _("{name} has settings in the folder, so only the folder can remove it.", name=name)
    elif exists and not any(after.get(f"template/{name}/{one}") for one in playbook.mailbox.languages):
        return _("Write the reply.")
    return None


def _parts_for(action: str, languages: tuple[str, ...]) -> set[str]:
    plain = {f"{kind}/{action}" for kind in ("description", *LISTS)}
    return plain | {f"template/{action}/{language}" for language in languages}


def _text_fault(current: Snapshot, before: Parts, part: str, text: str, _: Translator) -> str | None:
    kind = kind_of(part)
    pieces = set(text.splitlines()) - set(before.get(part, "").splitlines()) if kind in LISTS else {text}
    if max(map(len, pieces), default=0) > (longest := _LONGEST.get(kind, _LONGEST_EXAMPLE)):
        return _("One of the texts is too long. It can have {n:,} characters.", n=longest)
    if any(_CONTROLS.search(piece) or re.search(r"(?m)^<{7} folder$", piece) for piece in pieces):
        return _("One of the texts holds a control character or a merge mark. Remove it.")
    try:
        "".join(pieces).encode(current.playbook.examples.encoding if kind == "examples" else "utf-8")
    except UnicodeEncodeError as error:
        letter = error.object[error.start]
        return _("The folder's file of examples cannot hold {letter}. Write it another way.", letter=letter)
    return None


def _was_published(part: str, text: str, frozen: dict[str, str]) -> bool:
    start, wanted = f"templates/{action_of(part)}/", {digest(text), digest(f"{text}\n")}
    return any(path.startswith(start) and content in wanted for path, content in frozen.items())


def _check_template(current: Snapshot, part: str, text: str, earlier: str, _: Translator) -> None:
    action = current.playbook.actions.get(action_of(part))
    try:
        line = forbidden_line(text, action.lookups if action else (), earlier)
        problem = _(
            "Here a reply can have up to {n} values, `if` and tables of words. "
            "Loops, calls, sums and whole records are for the folder.",
            n=MOST_VALUES,
        )
    except TemplateSyntaxError as error:
        line, problem = error.lineno, _("This cannot be read as a template: {why}", why=error.message)
    if line:
        raise Refused("bad_request", at_line(part, line, problem, _))
