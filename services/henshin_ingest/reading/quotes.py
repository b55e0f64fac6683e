"""Separates the sender's new text from quoted history. In doubt, text stays."""

import re

from henshin_runtime.subject_prefixes import FORWARD, REPLY

_TAG = r"(?:[\[【][^\]】]{0,40}[\]】]\s*)*"
_REPLY = re.compile(rf"{_TAG}(?:{REPLY})\s*(?:\[?\d+\]?)?\s*[:：]\s*", re.I)
_FORWARD = re.compile(rf"{_TAG}\[?(?:{FORWARD})\s*[:：]|.*\(fwd\)$", re.I)
FORWARD_LINE = re.compile(
    r"[-_= ]*(?:(?:begin )?forwarded (?:message|by .*)|転送された?メッセージ|転送メッセージ"
    r"|転送メール|weitergeleitete nachricht|message transféré|mensaje reenviado)[-_=:： ]*",
    re.I,
)
_ORIGINAL_LINE = re.compile(
    r"[-_=]{2,} ?(?:original (?:message|e?mail)|reply message|元の(?:メッセージ|メール)"
    r"|オリジナル ?メッセージ"
    r"|ursprüngliche nachricht|message d'origine|mensaje original|原始邮件) ?[-_=]{2,}",
    re.I,
)
_RULE = re.compile(r"[-_=─━]{8,}")
# Not `>_<`, `>5 kg` or an mbox's `>From`.
_QUOTED = re.compile(r"[>＞](?![_.]<|=? ?\d+ ?(?:kg|cm|mm|%)|From (?!:))")

_FIELDS = {
    "from": "from|差出人|送信者|送信元|von|de|от|发件人",
    "sent": "sent|送信日時|送信日|gesendet|envoyé|enviado|отправлено|发送时间",
    "date": "date|日時|日付|datum",
    "to": "to|cc|reply-to|返信先|宛先|送信先|an|à|para|кому|收件人",
    "subject": "subject|件名|題名|betreff|objet|asunto|тема|主题",
}
FIELD = re.compile(
    r"\*?(?:" + "|".join(f"(?P<{name}>{labels})" for name, labels in _FIELDS.items()) + r")\*? ?[:：]\*?",
    re.I,
)

_OPENS = re.compile(
    r"-* ?(?:(?:On|Am|Le|El|Il|Op|Em|At) |(?:\d{4}|令和\d+|平成\d+) ?[年/.-] ?\d"
    r"|\(?\d{1,4}[./]\d{1,2}[./]\d{2})"
)
_WROTE = re.compile(
    r"(?:\b(?:wrote|writes|schrieb\b.*|a écrit|escribió|ha scritto|schreef\b.*|escreveu|написала?(?:\(а\))?)"
    r"|書きました|のメール|のメッセージ|> ?より|写道) ?(?:[:：]|-{2,})$|書きました。?$"
)
_ADDRESS_AND_COLON = re.compile(r"@[\w.-]+ ?>{0,2} ?[:：]$")
_PRECISE = re.compile(r"\d:\d\d|\w@\w")
# Android's clients run the introduction and the earlier mail together on one line.
_RUN_ON = re.compile(
    rf"{_ORIGINAL_LINE.pattern} ?(?:{_FIELDS['from']}) ?[:：].*@"
    r"|On (?=.*\d:\d\d)[^@]*@[\w.-]+> wrote: {2,}\S",
    re.I,
)
_PASSES_ON = re.compile(
    r"\b(?:e-?mail|mail|message) below|\bforward(?:ing|ed)\b|転送|(?:下記|以下)の(?:ような)?メール", re.I
)
_ANSWERS_BELOW = re.compile(
    r"\b(?:answers?|answered|comments?|responses?|replies|replied)\b.{0,25}\b(?:in-?line|below"
    r"|in (?:red|blue|bold))"
    r"|\bsee in-?line|インライン|(?:下|文中|赤字|青字).{0,6}(?:回答|コメント|追記)",
    re.I,
)


def is_forward(subject: str) -> bool:
    return bool(_FORWARD.match(subject))


def is_reply(subject: str) -> bool:
    return bool(_REPLY.match(subject))


def new_text(text: str, subject: str, *, threaded: bool) -> str:
    """Removes quoted history. `threaded` says that the headers name an earlier mail."""
    if is_forward(subject):
        return text
    replying = threaded or is_reply(subject)
    lines = text.split("\n")
    # Patterns look at a bounded stretch, which keeps the whole linear.
    bare = [line.strip()[:400] for line in lines]
    kept: list[str] = []
    at = 0
    while at < len(lines):
        if FORWARD_LINE.fullmatch(bare[at]):
            kept += lines[at:]
            break
        if replying and _RUN_ON.match(bare[at]):
            kept += lines[at:] if _ANSWERS_BELOW.search("\n".join(kept)) else []
            break
        if end := header_block(bare, at) or _attribution(bare, at):
            introduction = " ".join(bare[at:end])
            following = next((bare[n] for n in range(end, len(bare)) if bare[n]), "")
            if _QUOTED.match(following):
                replying, at = True, end
                continue
            same_subject = bool(subject) and any(_names(line, subject) for line in bare[at:end])
            certain = _PRECISE.search(introduction) or not _WROTE.search(introduction)
            if (replying or same_subject) and certain:
                above = "\n".join(kept)
                pasted = _another_subject(bare[at:end], subject) and _PASSES_ON.search(above)
                if pasted or _ANSWERS_BELOW.search(above):
                    kept += lines[at:]
                while kept and (not kept[-1].strip() or _RULE.fullmatch(kept[-1].strip())):
                    kept.pop()
                break
        if not (replying and _QUOTED.match(bare[at])):
            kept.append(lines[at].rstrip())
        at += 1
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip() or text


def _names(line: str, subject: str) -> bool:
    field = FIELD.match(line)
    return bool(field and field.lastgroup == "subject" and line[field.end() :].strip() == subject)


def _another_subject(lines: list[str], subject: str) -> bool:
    fields = filter(None, map(FIELD.match, lines))
    named = (field.string[field.end() :].strip() for field in fields if field.lastgroup == "subject")
    return any(_REPLY.sub("", one) not in subject for one in named)


def header_block(lines: list[str], start: int) -> int | None:
    """Where an Outlook-style copy of the earlier mail's headers ends, if one starts here."""
    announced = _ORIGINAL_LINE.fullmatch(lines[start])
    if not (announced or FIELD.match(lines[start])):
        return None
    seen: set[str | None] = set()
    end = start + 1
    for at in range(start, min(start + 14, len(lines))):
        if field := FIELD.match(lines[at]):
            seen.add(field.lastgroup)
            end = at + 1
        elif at - end >= 2 or _QUOTED.match(lines[at]):
            break
    # A journey also has a From, a To and a Date.
    of_a_mail = seen & {"subject", "sent"} or any("@" in line for line in lines[start:end])
    return end if announced or ("from" in seen and len(seen) >= 3 and of_a_mail) else None


def _attribution(lines: list[str], start: int) -> int | None:
    """Where a line such as "On Monday, Kim wrote:" ends. Clients wrap it over up to three."""
    first = lines[start]
    if _QUOTED.match(first):
        return None
    if not _OPENS.match(first):
        precise = _WROTE.search(first) and _PRECISE.search(first)
        dated = _ADDRESS_AND_COLON.search(first) and re.search(r"\d:\d\d", first)
        return (
            start + 1
            if precise or dated or re.fullmatch(r"\S+(?: \S+)? wrote:|.{1,40}さんは書きました.?", first)
            else None
        )
    whole = ""
    for at in range(start, min(start + 3, len(lines))):
        line = lines[at]
        if at > start and (not line or _OPENS.match(line) or whole.endswith(("。", "?", "!"))):
            return None
        whole = f"{whole} {line}"
        if _WROTE.search(whole) or _ADDRESS_AND_COLON.search(whole):
            # A wrapped one has its date or time on the first line. A sentence above a short one does not.
            return at + 1 if at == start or re.search(r"\d:\d\d|\d{4}", first) else None
    return None
