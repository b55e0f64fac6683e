"""The sentences of a mail that say something, without the greeting, set phrases and signature."""

import re
import unicodedata

_NAME = r"(?:\s+(?:there|team|all|everyone|support|again|sirs?|madam|or|(?-i:[A-Z][\w.'-]+))){0,4}"
_GREETING = re.compile(
    rf"^(?:hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening|day))\b"
    rf"(?:{_NAME}\s*(?:[,.!:]+|$))?\s*"
    r"|^to whom it may concern\W*|^dear\b.{0,40},$",
    re.IGNORECASE,
)
_ADDRESSEE = re.compile(r"[^。、!?]{0,30}(?:様|さま|御中|各位)")
_SIGN_OFF = re.compile(
    r"(?:(?:with )?(?:best|kind|kindest|warm|warmest) )?(?:regards|wishes)\b.{0,30}"
    r"|(?:yours )?(?:sincerely|faithfully|truly)\b.{0,30}|(?:all the )?best\W*|(?:all the )?best,.{0,30}"
    r"|sent from my .{0,30}|.{0,20}から送信|[-=_*~━─ー]{2,}|敬具|以上[。.]?",
    re.IGNORECASE,
)
_SET_PHRASE = re.compile(
    r"(?:いつも)?(?:大変)?お世話にな(?:っております|っています|ります)|こんにちは|こんばんは|おはようございます"
    r"|はじめまして|初めまして|拝啓|お疲れ様です|^[^、。]{1,20}と申します(?!が)"
    r"|(?:お忙しい(?:ところ|中)、?)?(?:恐れ入りますが|恐縮ですが|お手数(?:ですが|を?おかけ(?:いた)?しますが))"
    r"|(?:今後とも|引き続き)?(?:ご(?:確認|回答|返信|対応)(?:のほど|の程)?、?)?(?:どうぞ|何卒)?"
    r"(?:よろしく|宜しく)お願い(?:いたします|致します|します|申し上げます)"
    r"|\b(?:i )?hope (?:you(?:'re| are) (?:doing )?well|this (?:e?mail |message )?finds you well)"
    r"|\b(?:i )?look(?:ing)? forward to (?:hearing from you|your reply)",
    re.IGNORECASE,
)
_THANKS = re.compile(
    r"(?:many )?(?:thanks|thank you|cheers)(?: (?:so much|very much|a lot|again|in advance))?"
    r"(?:,(?-i:(?: [A-Z]\w*){1,2}))?\W*|(?:どうも)?ありがとうございま(?:す|した)\W*",
    re.IGNORECASE,
)
_KANJI = "[\u3005\u30a0-\u30ff\u3400-\u9fff]"
# Four kanji without a space may be a name or a demand (返金希望), so they are kept.
_NAME_ALONE = re.compile(
    rf"[-~ ]*[A-Z][\w.'-]*(?: [A-Z][\w.'-]*){{0,2}}|(?:{_KANJI}{{1,4}} )?{_KANJI}{{1,3}}"
)
_INTRODUCTION = re.compile(rf"(?:{_KANJI}{{1,4}} ?)?{_KANJI}{{1,3}}です。")
_ASKS = re.compile(
    r"\?|\b(?:please|could you|can you|would you|i(?: would|'d) like|i (?:want|need)|wondering)\b"
    r"|(?:ですか|ますか|ましたか|ませんか|でしょうか|ください|下さい|たいです|たく|ほしい|欲しい|お願い)",
    re.IGNORECASE,
)
_END = re.compile(r"(?<=[。!?])(?![。!?])\s*|(?<=\.)\s+")
_PROSE = re.compile(
    r"^(?i:p\.?s\b)|^追伸|[ぁ-ん]{3}|です| (?!(?:of|and|de|van|von) )[a-z']+[.,!]*(?: |$)|.{81}"
)
_DASHES = str.maketrans(dict.fromkeys("‐‑‒–—―−", "-") | {"’": "'"})


def plain(text: str) -> str:
    """Full-width letters, digits and dashes as their ASCII forms."""
    text = unicodedata.normalize("NFKC", text).translate(_DASHES)
    # A Japanese keyboard gives the long vowel mark for the hyphen key.
    return re.sub(r"(?<=[A-Za-z0-9])ー(?=[A-Za-z0-9])", "-", text)


def asks(sentence: str) -> bool:
    return _ASKS.search(sentence) is not None


def _without_signature(lines: list[str]) -> list[str]:
    """Drops the signature. Only names and addresses are dropped, so that a postscript is still read."""
    for number, line in enumerate(lines):
        rest = _SET_PHRASE.sub("", line)
        closing = _THANKS.fullmatch(line) or (rest != line and "願" in line and not asks(rest))
        if number and (closing or (_SIGN_OFF.fullmatch(line) and not asks(line))):
            after = (one for one in lines[number + 1 :] if asks(one) or _PROSE.search(one))
            return [*lines[: number + bool(closing)], *(one for one in after if not _SIGN_OFF.fullmatch(one))]
    if len(lines) > 1 and _NAME_ALONE.fullmatch(lines[-1]) and not re.search(r"\d", lines[-1]):
        return lines[:-1]
    return lines


def sentences(text: str) -> list[str]:
    """Splits text that is `plain` into sentences.

    A bare thank-you is kept only where it is all that the mail says.
    """
    lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
    while len(lines) > 1 and _ADDRESSEE.fullmatch(lines[0]):
        del lines[0]
    lines = [rest for line in lines if (rest := _GREETING.sub("", line))]
    # A long line that stops short of a full stop was wrapped by the mail program.
    wrapped = (
        line + (" " if len(line) > 55 or line[-1] in ",、" else "\n") for line in _without_signature(lines)
    )
    found = []
    for line in "".join(wrapped).splitlines():
        for sentence in _END.split(line):
            sentence = _SET_PHRASE.sub("", sentence).strip(" ,、")
            if re.search(r"\w", sentence):
                found.append(sentence)
    if len(found) > 1 and _INTRODUCTION.fullmatch(found[0]):
        del found[0]
    return [sentence for sentence in found if not _THANKS.fullmatch(sentence)] or found
