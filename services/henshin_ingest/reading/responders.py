"""Recognises auto-responders that set no headers by their fixed wording. In doubt, a person wrote it."""

import re

from henshin_ingest.reading.quotes import is_forward, is_reply

_LABEL = r"auto(?:matic|mated)?[ -]?(?:reply|respons?e?|responder)|自動(?:返信|応答)(?:メール)?"
_BRACKETED = rf"[\[【(（](?:{_LABEL}|out of office|自動(?:送信|配信)(?:メール)?)[\]】)）]"
_OPENS = re.compile(
    rf"(?:{_LABEL}|out of (?:the )?office(?: auto ?reply| reply)?|vacation (?:reply|response)|不在通知"
    r"|automatische antwort|abwesenheitsnotiz|réponse automatique|respuesta automática|risposta automatica"
    rf"|自动回复)\s*(?:[:：]|(?<!office )- |$|re:)|{_BRACKETED}|auto: .*\bout of the office",
    re.I,
)
_CLOSES = re.compile(rf"{_BRACKETED}$", re.I)
_ABOUT_ONE = re.compile(
    rf"{_BRACKETED}(?:[がを]|について|の件|メールが(?:届|来)(?:かな|きません|な|ません))", re.I
)
_TOPIC = re.compile(r"out of (?:the )?office\s*(?:[:：]|$)", re.I)

_SENTENCES = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_COURTESY = re.compile(
    r"(?:hi|hello|dear|greetings)\b(?: [\w.]+){0,3}[,.!]?"
    r"|(?:thanks|thank you)(?: (?:very much )?for (?:your (?:e-?mail|message|[ei]nquiry|patience)"
    r"|contacting \w+|reaching out|getting in touch))?[,.!]?"
    r"|(?:(?:best|kind) )?regards,?|best,|.{1,30}(?:様|さま|各位)"
    r"|.{0,30}(?:ありがとうございま(?:す|した)|お世話になっております)。?"
    r"|(?:ご(?:迷惑|不便).{0,16})?(?:何卒|どうぞ)?、?(?:よろしく|宜しく)お願い.{0,7}",
    re.I,
)
_DECLARED = re.compile(
    r"(?:please note:? (?:that )?)?this (?:is an? (?:auto(?:matic|mated|matically generated|-generated)?)"
    r"[ -]?(?:reply|response|message|e-?mail|notification|acknowledge?ment)"
    r"|(?:e-?mail|message) (?:was|is|has been) (?:automatically (?:generated|sent)"
    r"|(?:generated|sent) automatically))"
    r"|(?:この|本)メールは.{0,40}自動(?:的に|で)?(?:返信|送信|配信|応答|お送り)(?!.*(?:か[。？]?|[?？])$)",
    re.I,
)
_AWAY = re.compile(
    r"\bI(?: am|['’]m| will be) (?:currently )?(?:out of (?:the )?office|away|on (?:\w+ )?(?:leave|vacation"
    r"|holiday))|不在(?:に|と)(?:して|させて|いたして|なり)|休暇(?:中|を)|休業(?:中|と|させて)",
    re.I,
)
_LATER = re.compile(
    r"\b(?:I|we|and)(?: will|['’]ll) (?:reply|respond|answer|get back)"
    r"|(?:以降|以後|戻り次第|順次).{0,12}(?:返信|返答|回答|対応|連絡)(?:いた|致|させて|します|とな)",
    re.I,
)
_MEANWHILE = re.compile(
    r"\b(?:for|if)\b.{0,30}\b(?:urgent|immediate)\b.{0,40}\b(?:contact|call|e-?mail)\b"
    r"|\b(?:limited|no) access to\b|\bI will (?:be back|return)\b|(?:お急ぎ|緊急)の(?:場合|方|際|ご用件)",
    re.I,
)
_NAME = re.compile(r"(?:[A-Z][\w.-]* ?){1,3}|[一-鿿ァ-ー ]{1,15}")
_ASKS = re.compile(
    r"[?？]|(?:ます|です|しょう)か|たい(?:です|の)|\bplease (?:cancel|refund|change)|\bmy order", re.I
)
_OWN_BUSINESS = re.compile(
    r"[?？]|\b(?:order|parcel|deliver|refund|cancel)|注文|配[達送]|返[品金]|キャンセル", re.I
)


def has_responder_label(subject: str, text: str, *, threaded: bool) -> bool:
    """Whether the subject carries a responder's label. People also write about such mail, and about leave."""
    if _ABOUT_ONE.match(subject) or (_TOPIC.match(subject) and not threaded and _OWN_BUSINESS.search(text)):
        return False
    return bool(
        _OPENS.match(subject)
        or (_CLOSES.search(subject) and not is_reply(subject) and not is_forward(subject))
    )


def has_responder_wording(subject: str, text: str) -> bool:
    """Whether the new text opens by calling itself automatic, or is a notice of absence and nothing else."""
    pieces = (piece.strip(" \t\u3000*※■#-=─━") for piece in _SENTENCES.split(text[:2000]))
    said = [piece for piece in pieces if piece and not _COURTESY.fullmatch(piece)]
    if not said or is_forward(subject):
        return False
    if _DECLARED.match(said[0]):
        # People paste a shop's own notice, and ask about it underneath.
        return not _ASKS.search(text)
    known = (_AWAY.search, _LATER.search, _MEANWHILE.search, _NAME.fullmatch)
    return bool(
        _AWAY.search(said[0])
        and _LATER.search(text[:2000])
        and not _OWN_BUSINESS.search(text)
        and all(any(fits(piece) for fits in known) for piece in said)
    )
