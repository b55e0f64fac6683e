"""Recognises emoji reactions and recalls, which a person's mail client writes about another mail."""

import re
from collections.abc import Collection

from henshin_contracts.triggers import REACTION, RECALL, Notice

_GMAIL_PART = "text/vnd.google.email-reaction+json"
_EMOJI = r"[\u2190-\u2bff\u200d\ufe0f\U0001f000-\U0001faff]{1,12}"
# Outlook's plain text names the picture.
_NAMED = {"like": "👍", "heart": "❤️", "celebrate": "🎉", "laugh": "😆", "surprised": "😮", "sad": "😢"}
_REACTED = re.compile(
    rf"(?:(?P<emoji>{_EMOJI})|\[(?P<name>[^\]]{{1,120}})\])?\s*[^.。?？!\n]{{0,40}}[^。?？!\n]{{0,40}}?"
    r"(?:reacted (?:to your message|via\s+Gmail)"
    r"|(?:が|は)[^。\n]{0,12}(?:メッセージに|Gmail\s*(?:で|から|経由で|を(?:使用|通じ|介し)し?て))\s*"
    r"(?:リアクション|反応|対応|応答)(?:を(?:追加|送信))?しました)"
    r"[\s:：.。]*(?:<?https?://\S+\s*)?(?:[-_]{8,}\s*)?",
    re.I,
)
_RECALL_SUBJECT = re.compile(
    r"(?:(?:message )?recall|(?:メッセージの)?(?:取り?消し?|撤回|リコール))\s*[:：]\s*(.*)", re.I
)
_RECALL_TEXT = re.compile(
    r"[^?\n]{1,120} would like to recall the message,? .{0,1000}"
    r"|[^。？\n]{1,120}(?:は|が).{0,4}(?:メッセージ|メール)[\s,、]*[\"“「'].{0,1000}[\"”」']\s*(?:を|の)"
    r"(?:取り?消|撤回)[^。]{0,20}。?"
    r"|[^。？\n]{1,120}(?:は|が).{0,4}[\"“「].{0,1000}[\"”」]\s*(?:という)?メッセージ(?:を|の)取り?消[^。]{0,20}。?",
    re.S,
)


def notice_of(
    subject: str, text: str, types: Collection[str], dispositions: Collection[str]
) -> Notice | None:
    """Recognises a reaction or a recall.

    `text` is the new text. Where a person has added words to it, the mail is theirs.
    """
    text = text[:1500]
    if _GMAIL_PART in types or "reaction" in dispositions:
        emoji = re.search(_EMOJI, text)
        return Notice(kind=REACTION, text=emoji[0] if emoji else "")
    if len(text) < 400 and (reacted := _REACTED.fullmatch(text)):
        named = (emoji for name, emoji in _NAMED.items() if name in (reacted["name"] or text[:12]))
        return Notice(kind=REACTION, text=reacted["emoji"] or next(named, ""))
    recalled = _RECALL_SUBJECT.match(subject)
    if recalled and _RECALL_TEXT.fullmatch(text.split("\n\n")[0]):
        return Notice(kind=RECALL, text=recalled[1])
    return None
