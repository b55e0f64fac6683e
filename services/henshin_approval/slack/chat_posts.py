"""Takes a person's words out of Slack's markup, and puts the assistant's replies into blocks."""

import re

from henshin_approval.export.filters import export_url
from henshin_approval.labels import explain
from henshin_contracts.chat import Export, Offer, Part, Prose, Reopened, Setback
from henshin_runtime.i18n import Translator
from henshin_runtime.slack.blocks import (
    SECTION,
    Block,
    button,
    case_link,
    clip,
    context,
    escape,
    markup,
    plain,
    section,
)
from henshin_runtime.slack.posts import Post

CONFIRM = "confirm_offer"

# Slack refuses a message of about 13,000 characters.
_LONGEST_ANSWER = 11_000


def own_words(text: str) -> str:
    """As typed: without mentions, and without what Slack wraps around links and addresses."""
    text = re.sub(r"<[@!][^<>]*> ?", "", text)
    text = re.sub(r"<(?:mailto:|tel:)?([^<>|]*)(?:\|([^<>]*))?>", _link, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _link(match: re.Match[str]) -> str:
    target, label = match[1], match[2]
    if label and "://" in target and label not in target:
        return f"{label} ({target})"
    return label or target


def post_of(part: Part, language: str, console_url: str) -> Post | None:
    """None for what Slack does not show, such as a tool call."""
    _ = Translator(language)
    match part:
        case Prose():
            blocks = _paragraphs(part.text)
        case Setback():
            blocks = _paragraphs(explain(part.code, part.reason, language))
        case Reopened():
            link = case_link(console_url, part.case)
            text = _("Case {case} is reopened in your name. Its card follows here.", case=link)
            blocks = [section(markup(text))]
        case Export():
            blocks = _paragraphs(part.message)
            for one in part.params:
                url = export_url(console_url, one)
                blocks.append(context(markup(f"<{escape(url)}|{_('Download')}>")))
        case Offer():
            return Post(_("The assistant has a question."), _offer(part, _))
        case _:
            return None
    return Post(_("The assistant answered."), blocks)


def _offer(offer: Offer, _: Translator) -> list[Block]:
    blocks = _paragraphs(offer.text)
    if offer.picture:
        blocks.append({"type": "image", "image_url": offer.picture, "alt_text": _("Picture")})
    if offer.prepares:
        more = (str(value) for value in offer.prepares.arguments.values() if str(value) not in offer.text)
        blocks.append(
            context(plain("\n".join([_("Prepares a reply, which then waits for approval."), *more]), 1500))
        )
    confirm = button(CONFIRM, offer.button, offer.id, style="primary")
    return [*blocks, {"type": "actions", "elements": [confirm]}]


def _paragraphs(text: str) -> list[Block]:
    # Half a section's length, since one character can count as two.
    pieces = re.findall(
        rf"(?s).{{1,{SECTION // 2 - 1}}}(?:\n|\Z)|.{{1,{SECTION // 2}}}", clip(text, _LONGEST_ANSWER)
    )
    return [section(plain(piece.rstrip("\n"))) for piece in pieces or [""]]
