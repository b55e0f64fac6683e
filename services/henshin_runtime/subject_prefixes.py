"""What mail clients put before the subject of a reply or a forward, in their many languages."""

import re

REPLY = (
    "re|ｒｅ|aw|antw|antwort|sv|svar|vs|vá|odp|odg|rif|r|res|resp|réf|rép|ynt|yan|bls|atb|ats|trả lời|απ|σχετ"
    "|отв|ответ|ha|на|відп|השב|תשובה|رد|پاسخ|ตอบกลับ|उत्तर|返信|返|回复|回覆|答复|答覆|회신|답장"
)
FORWARD = "fwd?|ｆｗｄ?|wg|tr|rv|enc|doorst|vb|pd|転送|转发|轉寄|전달"
_AFTER = r"\s*(?:[\[(]\d+[\])]|[\^*]?\d+)?\s*[:：]\s*"
_REPLY = re.compile(rf"\s*(?:{REPLY}){_AFTER}", re.I)
_ANY = re.compile(rf"\s*(?:{REPLY}|{FORWARD}){_AFTER}", re.I)
# A list or a ticket system puts its tag before the prefixes, and clients put theirs before the tag.
_TAG = re.compile(r"\s*[\[【][^\]】]{1,60}[\]】]\s*")


def without_prefixes(subject: str, *, forwards: bool = False) -> str:
    """Drops reply prefixes, and with `forwards` those of forwards too. Tags among them stay, once each."""
    prefix = _ANY if forwards else _REPLY
    tags: dict[str, str] = {}
    at = 0
    while found := prefix.match(subject, at) or _TAG.match(subject, at):
        if found.re is _TAG:
            tags.setdefault(found[0].strip(), found[0].lstrip())
        at = found.end()
    return ("".join(tags.values()) + subject[at:]).strip()
