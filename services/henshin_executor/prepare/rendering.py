"""Turns a template and its values into the exact text of a mail."""

import html
import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import quote

from jinja2 import Template, TemplateError

from henshin_contracts import Refusal, Snapshot
from henshin_contracts.playbook import Mailbox
from henshin_executor.prepare.sender_names import sender_values
from henshin_executor.prepare.templates import JINJA, compile_template, written_once
from henshin_runtime.i18n import Translator
from henshin_runtime.subject_prefixes import without_prefixes

_FIXED_HOST = re.compile(r"https?://[^/?#{\s]+(?:[/?#]|$)")
_UNFILLED = (TemplateError, TypeError, ValueError, ArithmeticError)
_COLUMNS = re.compile(r"[^\s.!?]  +\S|\S *\t")
_FIXED_WIDTH = " style=\"font-family:Menlo,Consolas,'MS Gothic',monospace;font-size:14px\""
_BUTTON = (
    "display:inline-block;padding:10px 20px;border-radius:6px;background:#1d4ed8;color:#fff;"
    "font-weight:bold;text-decoration:none"
)


def one_line(text: str) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split(" ")).strip()


def reply_subject(subject: str) -> str:
    return f"Re: {without_prefixes(one_line(subject))}".strip()


def render(
    snapshot: Snapshot,
    template: str,
    values: Mapping[str, object],
    display_name: str = "",
    mailbox: Mailbox | None = None,
) -> tuple[str, str] | Refusal:
    """The subject and the text. A template's first line may be `Subject: ...`."""
    source = snapshot.files.get(f"templates/{template}.j2")
    if source is None:
        return Refusal(code="template_missing", reason=f"The playbook has no template {template}.")
    subject = ""
    # Split before rendering, so that no value can pose as the subject line.
    if source.lower().startswith("subject:"):
        subject, _, source = source[len("subject:") :].partition("\n")
    try:
        # An argument or lookup of an older playbook keeps its name.
        values = {
            **_common_values(mailbox or snapshot.playbook.mailbox, template.rpartition(".")[2], display_name),
            **values,
        }
        return one_line(compile_template(subject).render(values)), compile_template(source).render(
            values
        ).strip()
    except _UNFILLED as error:
        return Refusal(
            code="template_failed", reason=f"The template {template} could not be filled: {error}."
        )


def _common_values(mailbox: Mailbox, language: str, display_name: str) -> dict[str, object]:
    sender = sender_values(display_name)
    known = {"sender": sender, "mailbox": {"name": mailbox.name, "address": mailbox.address}}
    written = written_once(mailbox, language)
    return {"sender": sender} | {
        name: compile_template(source).render(known).strip() for name, source in written.items()
    }


@lru_cache(maxsize=128)
def _link_template(source: str) -> Template:
    return JINJA.overlay(finalize=_quoted).from_string(source)


def _quoted(value: object) -> str:
    quoted = quote("" if value is None else str(value), safe="")
    if quoted in (".", ".."):
        raise ValueError("a value would lead to another path")
    return quoted


def fill_link(source: str, values: Mapping[str, object]) -> str | Refusal:
    """Fills in an action's link.

    Values are quoted and cannot be part of the host, so the link leads where the playbook says.
    """
    if not _FIXED_HOST.match(source):
        problem = "it must start with http:// or https:// and a fixed host"
    else:
        try:
            target = _link_template(source).render(values)
            if "{" not in target:
                return target
            problem = "write a value as {{ name }}"
        except _UNFILLED as error:
            problem = str(error)
    return Refusal(code="link_failed", reason=f"The action's link could not be filled: {problem}.")


def with_footer(text: str, unsubscribe: str, language: str) -> str:
    """Adds the unsubscribe link where the text lacks it.

    Promotional mail always says how to stop it, whatever its template does.
    """
    if unsubscribe in text:
        return text
    _ = Translator(language)
    return f"{text}\n\n{_('Unsubscribe')}: {unsubscribe}"


def as_html(text: str, language: str, link: str = "", unsubscribe: str = "") -> str:
    """Renders the text as HTML with the same words, so that approving one is approving both.

    A line like `Pay now: <link>` becomes a button with those words.
    """
    _ = Translator(language)
    anchors = (
        (link, _.context("button in a mail", "Open"), _BUTTON),
        (unsubscribe, _("Unsubscribe"), "color:#555;font-size:13px"),
    )

    def line(plain: str) -> str:
        for url, default, style in anchors:
            if url and url in plain:
                before, _, after = plain.partition(url)
                labelled = before.rstrip().endswith((":", "：")) and not after.strip()
                label = (before.strip().rstrip(":： \xa0") if labelled else "") or default
                anchor = f'<a href="{html.escape(url)}" style="{style}">{html.escape(label)}</a>'
                return anchor if labelled else f"{line(before)}{anchor}{line(after)}"
        return html.escape(plain)

    def spaced(plain: str) -> str:
        # Outlook ignores `white-space`, so the spaces themselves must be ones that HTML keeps.
        kept = re.sub("^ +| {2,}", lambda run: "\xa0" * len(run[0]), plain.expandtabs().rstrip(" "))
        return line(kept)

    def paragraph(part: str) -> str:
        lines = "<br>\n".join(map(spaced, part.split("\n")))
        return f"<p{_FIXED_WIDTH if _COLUMNS.search(part) else ''}>{lines}</p>"

    # One empty line parts two paragraphs. Each further one opens the next as a line break.
    body = "\n".join(map(paragraph, re.split(r"(?<=[^\n])\n[ \t]*\n", text)))
    style = "font-family:sans-serif;font-size:15px;line-height:1.6;color:#222"
    return f'<!doctype html>\n<html lang="{language}"><body style="{style}">\n{body}\n</body></html>'
