"""The template language: Jinja, sandboxed, and strict about missing values."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from henshin_contracts.playbook import Mailbox
from henshin_runtime.playbook.examples import suggestion
from henshin_runtime.sources.csv_tables import column_name

Variables = Mapping[str, Collection[str] | None]
"""What a template is given, each with its fields where they are known."""

WRITTEN_ONCE = ("greeting", "signature")


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Looks up a key before an attribute.

        `order.items` is the column called items, not the dictionary's method.
        """
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


# Templates give plain text. The HTML part is made from that text, and escaped there.
JINJA = _Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@lru_cache(maxsize=512)
def compile_template(source: str) -> Template:
    # An unseen space after a tag would keep Jinja from dropping that line.
    return JINJA.from_string("\n".join(line.rstrip(" \t") for line in source.split("\n")))


def written_once(mailbox: Mailbox, language: str) -> dict[str, str]:
    """The greeting and signature that this language has. Each is itself a template."""
    parts = zip(WRITTEN_ONCE, (mailbox.greeting, mailbox.signature), strict=True)
    return {name: sources[language] for name, sources in parts if language in sources}


def names_read(source: str) -> list[nodes.Name]:
    """Each use of a variable that the template does not set itself."""
    tree = JINJA.parse(source)
    given = meta.find_undeclared_variables(tree)
    return [name for name in tree.find_all(nodes.Name) if name.name in given]


def template_faults(source: str, variables: Variables) -> Iterator[tuple[int, str]]:
    """Lists by line what would fail on any branch. The subject is rendered apart, so it is checked apart."""
    first, newline, rest = source.partition("\n")
    for part in (first, newline + rest) if first.lower().startswith("subject:") else (source,):
        try:
            compile_template(part)
        except TemplateSyntaxError as error:
            yield error.lineno, error.message or "this is not a template."
        else:
            yield from _unknown_names(JINJA.parse(part), variables)


def _unknown_names(tree: nodes.Template, variables: Variables) -> Iterator[tuple[int, str]]:
    given = meta.find_undeclared_variables(tree)
    names = list(tree.find_all(nodes.Name))
    own = {name.name for name in names if name.ctx != "load"}
    for name in names:
        if name.name in given and name.name not in own and name.name not in variables:
            yield name.lineno, f"there is no variable called {name.name}. {suggestion(name.name, variables)}"
    for tag in tree.find_all((nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)):
        yield tag.lineno, "a template cannot use another file. Copy the text in."
    called = {id(call.node) for call in tree.find_all(nodes.Call)}
    for node in tree.find_all((nodes.Getattr, nodes.Getitem)):
        match node:
            case (
                nodes.Getattr(node=nodes.Name(name=owner), attr=field)
                | nodes.Getitem(node=nodes.Name(name=owner), arg=nodes.Const(value=str(field)))
            ) if owner not in own and id(node) not in called:
                fields = variables.get(owner)
                if fields and column_name(field) not in fields:
                    yield node.lineno, f"{owner} has no {field}. {suggestion(field, fields)}"
