"""Turns HTML into the text that a person would see. Quotations come out with `>`, as in plain mail."""

import math
import re
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

# HTML's tree building is quadratic in the number of open tags, and in a tag's attributes.
_MOST_TAGS = 20_000
_ENDLESS_TAG = re.compile(r"<[a-zA-Z][^<>]{20000}")
_MOST_CHARACTERS = 1_000_000
_EMBEDDED = re.compile(r";base64,[A-Za-z0-9+/=\r\n]{100,}")
_MOST_RULES = 200
_PROOFPOINT_END = "ZjQcmQRYFpfptBannerEnd"
_BEFORE_BANNER = re.compile(r"(?is)\A(.*?<body[^<>]{0,2000}>)?.*")
# The parser copies each unclosed one of these into every later paragraph. Renamed, they are plain spans.
_FORMATTING = "(?:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)"
_FORMATTING_TAG = re.compile(rf"(</?)({_FORMATTING})(?=[\s/>])", re.I)
_FORMATTING_SELECTOR = re.compile(rf"(?<![\w.#-])({_FORMATTING})(?![\w-])", re.I)
_UNSHOWN = re.compile("head|title|style|script|template|noembed|noframes|iframe|xml")
_BLOCK = re.compile("p|div|li|tr|h[1-6]|table|[uod]l|d[td]|pre|blockquote|section|article|header|footer|hr")
_QUOTE_CLASSES = {"yahoo_quoted", "protonmail_quote"}
_OTHER_SCREENS = re.compile(r"@media[^{}@]{0,80}(?:max-|print|dark)[^{}@]{0,80}\{(?:[^{}@]*\{[^{}]*\})*\s*\}")
_COLOURS = {"white": "#ffffff", "black": "#000000"}


class _Style(NamedTuple):
    """What an element hands down to its children."""

    gone: bool = False
    tiny: bool = False
    colour: str = "#000000"
    background: str = "#ffffff"
    quoted: bool = False
    preformatted: bool = False

    @property
    def hidden(self) -> bool:
        return self.gone or self.tiny or self.colour in (self.background, "transparent")


def visible_text(html: str, siblings: int) -> tuple[str, set[str]]:
    """The text, with the flags `hidden_text` and `truncated` where they apply.

    The mail's `siblings` HTML parts, this one among them, share one budget of work.
    """
    whole = _EMBEDDED.sub("", html)
    # The hidden words before Proofpoint's banner are the gateway's, not the sender's.
    if (banner := whole.find(_PROOFPOINT_END, 0, 100_000)) >= 0:
        whole = _BEFORE_BANNER.sub(r"\1", whole[:banner], count=1) + whole[banner + len(_PROOFPOINT_END) :]
    share = math.sqrt(siblings)
    html = whole[: int(_MOST_CHARACTERS / share)]
    if beyond := next(islice(re.finditer("<", html), int(_MOST_TAGS / share), None), None):
        html = html[: beyond.start()]
    html = _ENDLESS_TAG.split(html, maxsplit=1)[0]
    flags = {"truncated"} if len(html) < len(whole) else set()
    tree = LexborHTMLParser(_FORMATTING_TAG.sub(r"\1x-\2", html))
    sheet = _style_sheet(tree)
    lines: list[str] = []
    line: list[str] = []

    def end_line(*, even_empty: bool = False) -> None:
        if line or even_empty:
            lines.append("".join(line).rstrip())
            line.clear()

    # None marks the end of a block.
    stack: list[tuple[LexborNode | None, _Style]] = [(tree.root, _Style())]
    while stack:
        node, shown = stack.pop()
        if node is None:
            end_line()
        elif node.is_text_node:
            text = (node.text_content or "").replace("\xa0", " ")
            if shown.hidden and re.search(r"\w", text):
                flags.add("hidden_text")
                continue
            for number, piece in enumerate(text.split("\n") if shown.preformatted else [text]):
                if number:
                    end_line(even_empty=True)
                piece = re.sub(r"[ \t\r\n]+", " ", piece)
                if line:
                    line.append(piece.lstrip(" ") if line[-1].endswith(" ") else piece)
                elif piece.strip():
                    line.append(("> " if shown.quoted else "") + piece.lstrip())
        elif node.is_element_node and not _UNSHOWN.fullmatch(tag := node.tag or ""):
            shown = _computed_style(node, shown, sheet.get(node.mem_id, ""))
            if tag == "br":
                end_line(even_empty=True)
            elif tag in ("td", "th") and line:
                line.append(" ")
            elif _BLOCK.fullmatch(tag):
                end_line()
                stack.append((None, shown))
            stack += [(child, shown) for child in reversed(list(node.iter(include_text=True)))]
    end_line()
    return "\n".join(lines), flags


def _style_sheet(tree: LexborHTMLParser) -> dict[int, str]:
    """For each element, the declarations of the rules that select it."""
    css = " ".join(node.text() for node in tree.css("style"))[:100_000]
    css = _OTHER_SCREENS.sub("", _without_comments(css).replace("<!--", "").replace("-->", ""))
    rules = [rule.split("{")[-2:] for rule in css.split("}") if "{" in rule]
    declared: dict[int, str] = defaultdict(str)
    for selector, declarations in rules[:_MOST_RULES]:
        with suppress(SelectolaxError):
            for node in tree.css(_FORMATTING_SELECTOR.sub(r"x-\1", selector.strip()[:300]) or "none"):
                declared[node.mem_id] = f"{declared[node.mem_id]};{declarations}"[-1000:]
    return declared


def _without_comments(css: str) -> str:
    return re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", css)


def _computed_style(node: LexborNode, parent: _Style, sheet: str) -> _Style:
    attributes = {name: value or "" for name, value in node.attributes.items()}
    css = _without_comments(f"{sheet};{attributes.get('style', '')}").lower().replace("!important", "")
    style = {name.strip(): value.strip() for name, _, value in (one.partition(":") for one in css.split(";"))}

    def at_most(limit: float, *names: str) -> bool:
        numbers = (re.match(r"-?\d*\.?\d+", style.get(name, "")[:20]) for name in names)
        return any(number and float(number[0]) <= limit for number in numbers)

    size = style.get("font-size", "")
    relative = size.endswith(("em", "%"))
    background = style.get("background-color") or style.get("background") or attributes.get("bgcolor", "")
    if "background-image" in style or "background" in attributes:
        background = "picture"
    colour = style.get("color") or attributes.get("color", "")
    return _Style(
        gone=parent.gone
        or "hidden" in attributes
        or style.get("display") == "none"
        or style.get("visibility") in ("hidden", "collapse")
        or at_most(0.05, "opacity")
        or at_most(-500, "left", "top", "text-indent", "margin-left", "margin-top")
        or (style.get("overflow") == "hidden" and at_most(1, "height", "max-height", "width", "max-width")),
        tiny=at_most(0.1 if relative else 2, "font-size") or (parent.tiny and (relative or not size)),
        colour=parent.colour if colour in ("", "inherit") else _colour(colour),
        background=parent.background
        if _colour(background) in ("", "none", "inherit", "initial", "transparent")
        else _colour(background),
        # Gmail indents with a borderless blockquote.
        quoted=parent.quoted
        or (node.tag == "blockquote" and not style.get("border", "").startswith("none"))
        or not _QUOTE_CLASSES.isdisjoint(attributes.get("class", "").split()),
        preformatted=parent.preformatted
        or node.tag == "pre"
        or style.get("white-space", "").startswith("pre"),
    )


def _colour(value: str) -> str:
    value = value.lower().replace(" ", "")
    if rgb := re.fullmatch(r"rgba?\((\d{1,3}),(\d{1,3}),(\d{1,3})(?:,([\d.]{1,9}))?\)", value):
        clear = rgb[4] is not None and not rgb[4].strip("0.")
        return "transparent" if clear else "#" + "".join(f"{int(part):02x}" for part in rgb.groups()[:3])
    if re.fullmatch("#[0-9a-f]{3}", value):
        return "#" + "".join(digit * 2 for digit in value[1:])
    return _COLOURS.get(value, value)
