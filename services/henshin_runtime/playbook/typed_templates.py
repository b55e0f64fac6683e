"""Limits a template that was typed in the console to values, conditions and tables of words.

Nothing here repeats, calls or computes, so the work and the mail are bounded by the template's length.
The syntax tree is judged before it is compiled, because compiling already works out `9 ** 9 ** 9`.
"""

import re
from collections.abc import Collection, Iterator

from jinja2 import Environment, TemplateSyntaxError, nodes

LONGEST_TEMPLATE = 10_000
MOST_VALUES = 60

_LONGEST_CONSTANT = 300
_DEEPEST = 12
_FILTERS = ("capitalize", "default", "int", "lower", "title", "trim", "upper")
_JINJAS_OWN = {"self", *Environment().globals}
_HARMLESS = (
    *(nodes.Template, nodes.Output, nodes.TemplateData, nodes.If, nodes.CondExpr, nodes.Compare),
    *(nodes.Operand, nodes.And, nodes.Or, nodes.Not, nodes.List, nodes.Dict, nodes.Pair),
)


def literal(text: str) -> str:
    """Escapes text from mail, so that a template shows it as it is."""
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)


def forbidden_line(source: str, rows: Collection[str], earlier: str = "") -> int | None:
    """The first line with something that only the folder may write. Raises `TemplateSyntaxError`.

    `rows` are the variables that hold a record. The values of `earlier`, a published wording, may stay.
    """
    try:
        before = _tree(earlier)
        tree = _tree(source)
        values = list(_values(tree))
        if len(values) > MOST_VALUES:
            return values[MOST_VALUES].lineno
        return next(_forbidden(tree, rows, _trusted(before, tree), 0), None)
    except (RecursionError, ValueError):
        raise TemplateSyntaxError("a value is too long, or nested too deeply", 1) from None


def _tree(source: str) -> nodes.Template:
    """Parses a template.

    A subject is rendered apart, so a comment that it opens hides nothing in the text.
    """
    first, newline, rest = source.partition("\n")
    pieces = (first, newline + rest) if first.lower().startswith("subject:") else (source,)
    return nodes.Template([node for piece in pieces for node in Environment().parse(piece).body])


def _trusted(before: nodes.Template, tree: nodes.Template) -> list[nodes.Node]:
    """The old values, tests and assignments that still mean what they meant."""
    old, rebound = list(before.find_all(nodes.Assign)), set[str]()
    kept = []
    for assignment in tree.find_all(nodes.Assign):
        # Each only once: repeating `set text = text ~ text` doubles the text.
        if assignment in old:
            kept.append(old.pop(old.index(assignment)))
        else:
            rebound |= {name.name for name in assignment.find_all(nodes.Name)}
    return [
        node
        for node in (*_values(before), *(one.test for one in before.find_all(nodes.If)), *kept)
        if not isinstance(node, nodes.Name)
        and rebound.isdisjoint(name.name for name in node.find_all(nodes.Name))
    ]


def _values(tree: nodes.Template) -> Iterator[nodes.Node]:
    for output in tree.find_all(nodes.Output):
        yield from (node for node in output.nodes if not isinstance(node, nodes.TemplateData))


def _is_table(assignment: nodes.Assign) -> bool:
    inside = (assignment.node, *assignment.node.find_all(nodes.Node))
    constants = all(isinstance(node, nodes.Const | nodes.Dict | nodes.Pair) for node in inside)
    return constants and isinstance(assignment.target, nodes.Name)


def _forbidden(
    node: nodes.Node, rows: Collection[str], trusted: list[nodes.Node], depth: int
) -> Iterator[int]:
    if node in trusted:
        return
    children = list(node.iter_child_nodes())
    match node:
        case nodes.Const(value=value):
            allowed = len(str(value)) <= _LONGEST_CONSTANT
        case nodes.Name(name=name):
            allowed = name not in rows and name not in _JINJAS_OWN
        case (
            nodes.Getattr(node=nodes.Name(name=name), attr=field)
            | nodes.Getitem(node=nodes.Name(name=name), arg=nodes.Const(value=str(field)))
        ):
            allowed, children = name not in _JINJAS_OWN and not field.startswith("_"), []
        case nodes.Getitem(node=nodes.Name()):
            allowed = True
        case nodes.Filter(name="replace", args=[nodes.Const(value=str(old)), nodes.Const(value=str(new))]):
            allowed = len(new) <= len(old)
        case nodes.Filter(name=name):
            allowed = name in _FILTERS and (name == "default" or len(children) == 1)
        case nodes.Assign():
            allowed = _is_table(node)
        case _:
            allowed = isinstance(node, _HARMLESS)
    if not allowed or depth > _DEEPEST:
        yield node.lineno or 1
        return
    for child in children:
        yield from _forbidden(child, rows, trusted, depth + 1)
