"""Extracts the messages from Python and templates, and updates each catalogue: `make translations`."""

import ast
import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from babel.messages import Catalog
from babel.messages.pofile import write_po
from jinja2 import Environment, nodes

from henshin_contracts.transitions import ANSWERED_BEFORE_RESTORE, TRANSITIONS, WITHDRAWAL_REASONS
from henshin_runtime.i18n.catalogues import FOLDER, forms, read_catalogue
from henshin_runtime.i18n.reasons import CONTEXT

ROOT = Path(__file__).parent.parent

# How many literal texts each call begins with.
_TEXTS = {
    "_": 1,
    "_.plural": 2,
    "_.context": 2,
    "stored_reason": 1,
    "visit.formatter": 1,
    "self._translator": 1,
}
_WITH_REASON = (
    "Refused",
    "NotReady",
    "Refusal",
    "Escalation",
    "NoReply",
    "AttemptResult",
    "Setback",
    "Choice",
    "_escalation",
)
# Only operators, other programs and models read these modules' errors.
_FOR_OTHERS = re.compile(
    r"henshin_(ingest|notifier)/|runtime/(app|bus|mailboxes|signing|slack|timers)/|/(evaluation|tools)/|/(probe|chat/router)\.py"
)


class Key(NamedTuple):
    id: str | tuple[str, ...]
    context: str | None = None


class Call(NamedTuple):
    line: int
    function: str
    arguments: list[object]
    """None for an argument that is not a literal."""


def _python_calls(source: str) -> Iterator[Call]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
            values: list[object] = [one.value if isinstance(one, ast.Constant) else None for one in node.args]
            yield Call(node.lineno, ast.unparse(node.func), values)


def _template_calls(source: str) -> Iterator[Call]:
    for node in Environment().parse(source).find_all(nodes.Call):
        values = [one.value if isinstance(one, nodes.Const) else None for one in node.args]
        match node.node:
            case nodes.Name(name=name):
                yield Call(node.lineno, name, values)
            case nodes.Getattr(node=nodes.Name(name=name), attr=method):
                yield Call(node.lineno, f"{name}.{method}", values)


def messages_in(path: Path) -> Iterator[Key]:
    calls = _python_calls if path.suffix == ".py" else _template_calls
    for line, function, arguments in calls(path.read_text(encoding="utf-8")):
        if function not in _TEXTS:
            continue
        texts = [one for one in arguments[: _TEXTS[function]] if isinstance(one, str) and one]
        if len(texts) < _TEXTS[function]:
            raise SystemExit(f"{path}:{line}: give {function}() literal text, and its values as fields.")
        if function == "_.plural":
            yield Key(tuple(texts))
        elif function == "_.context":
            yield Key(texts[1], texts[0])
        else:
            yield Key(texts[0], CONTEXT if function == "stored_reason" else None)


def sentences_in(path: Path) -> Iterator[str]:
    """The reasons that are written in place, with a field for each value, and the steps of workflows."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    found = [
        one
        for call in calls
        if ast.unparse(call.func) in _WITH_REASON
        for one in (*call.args, *call.keywords)
    ]
    found += (
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "reason"
    )
    for holder in found:
        node = holder.value if isinstance(holder, ast.keyword | ast.Assign) else holder
        for branch in (node.body, node.orelse) if isinstance(node, ast.IfExp) else (node,):
            fields = iter("abcdefgh")
            parts = branch.values if isinstance(branch, ast.JoinedStr) else [branch]
            text = "".join(
                str(one.value) if isinstance(one, ast.Constant) else f"{{{next(fields)}}}" for one in parts
            )
            if re.search(r"[a-z]{2} [a-z]+ .*\.$|^[A-Z][a-z]+ .*\.$", text):
                yield text
    steps = {
        ast.unparse(one) for call in calls if ast.unparse(call.func).endswith(".then") for one in call.args
    }
    functions = (node for node in tree.body if isinstance(node, ast.AsyncFunctionDef) and node.name in steps)
    yield from filter(None, map(ast.get_docstring, functions))


def _unmarked(paths: Iterable[Path], marked: set[Key]) -> set[Key]:
    """Where a stored reason says the same with other names for its fields, that one serves."""

    def shape(text: object) -> str:
        return re.sub(r"\{[^}]*\}", "{}", str(text))

    known = {shape(key.id): key for key in marked | stored_reasons() if key.context == CONTEXT}
    shown = (path for path in paths if path.suffix == ".py" and not _FOR_OTHERS.search(path.as_posix()))
    return {known.get(shape(text), Key(text, CONTEXT)) for path in shown for text in sentences_in(path)}


def extract() -> set[Key]:
    """What the code says today."""
    paths = [path for pattern in ("*.py", "*.html") for path in (ROOT / "services").rglob(pattern)]
    # The contracts cannot import the runtime to mark their reasons. `{e.trigger.kind}` becomes `{kind}`.
    reasons = [re.sub(r"\{[\w.]+\.", "{", one.reason) for one in TRANSITIONS.values()]
    reasons += [*WITHDRAWAL_REASONS.values(), ANSWERED_BEFORE_RESTORE]
    marked = {key for path in paths for key in messages_in(path)}
    return (
        marked
        | _unmarked(paths, marked)
        | {Key(reason, CONTEXT) for reason in reasons if reason.endswith(".")}
    )


def stored_reasons() -> set[Key]:
    """The reasons in any catalogue. They stay when the code rewords them: journals still hold them."""
    found = (message for path in FOLDER.glob("*.po") for message in read_catalogue(path))
    return {Key(str(message.id), CONTEXT) for message in found if message.context == CONTEXT}


def updated(path: Path, keys: Iterable[Key]) -> str:
    """The catalogue with just these messages. Sorted, and without dates or line numbers, it merges well."""
    old, new = read_catalogue(path), Catalog(locale=path.stem)
    for key in sorted(keys, key=lambda key: (forms(key.id)[0], key.context or "", len(forms(key.id)))):
        message = new.add(key.id, context=key.context)
        message.flags = set()
        if known := old.get(key.id, key.context):
            message.string, message.user_comments = known.string, known.user_comments
            message.flags = known.flags & {"fuzzy"}
        if message.pluralizable:
            message.string = (*forms(message.string), *[""] * old.num_plurals)[: old.num_plurals]
    new.mime_headers = [("Plural-Forms", old.plural_forms)]
    body = BytesIO()
    write_po(body, new, width=0, omit_header=True)
    headers = (
        f"Language: {path.stem}",
        "Content-Type: text/plain; charset=utf-8",
        f"Plural-Forms: {old.plural_forms}",
    )
    head = 'msgid ""\nmsgstr ""\n' + "".join(f'"{header}\\n"\n' for header in headers)
    return f"{head}\n{body.getvalue().decode().rstrip()}\n"


def main() -> None:
    keys = extract() | stored_reasons()
    for path in sorted(FOLDER.glob("*.po")):
        path.write_text(updated(path, keys), encoding="utf-8")
        missing = [one.id for one in read_catalogue(path) if one.id and not all(forms(one.string))]
        print(f"{path.name}: {len(missing)} to translate", *missing[:20], sep="\n  ")


if __name__ == "__main__":
    main()
