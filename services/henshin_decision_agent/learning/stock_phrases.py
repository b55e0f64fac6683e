"""Recognises the greetings, courtesies and promises to reply that a support team writes around its answers.

The lists need not be whole: a phrase that they miss is found by being said under every topic.
"""

import re

_NAME = r"(?-i:[^\W\da-z_][\w.'-]*)"
SALUTATION = re.compile(
    r"(?P<word>hi|hiya|hello|hey|dear|greetings|(?:good )?(?:morning|afternoon|evening)|good day)\b"
    r"(?:[^,.!:?]{0,40}[,!:]?\s*$"
    rf"|,?(?: (?:there|again|all|customer|{_NAME})){{0,4}} ?(?:[,.!:]|[-–—] )\s*)",
    re.IGNORECASE,
)
ADDRESSEE = re.compile(
    rf"[^。、!?！？]{{0,40}}(?:様|さま|さん|殿|御中|各位)へ?[、,]?|{_NAME}(?: {_NAME}){{0,2}},"
)
SIGN_OFF = re.compile(
    r"(?:(?:with )?(?:(?:very )?best|kind|kindest|warm|warmest) )?(?:regards|wishes)\b.{0,40}"
    r"|(?:(?:yours )?(?:sincerely|faithfully|truly)|(?:all the |very )?best|cheers|warmly|yours|take care"
    r"|(?:talk|speak) soon|br)(?:[.!]?|,.{0,40})"
    r"|(?:many |with )?(?:thanks|thank you)(?: again)?(?:,| (?:and|&) (?:\w+ )?regards.{0,30})"
    r"|--|sent from my .{0,30}|.{0,20}から送信|敬具",
    re.IGNORECASE,
)
_OPENING = (
    r"(?:many )?(?:thanks|thank you)(?: (?:so|very) much| a lot| again)?"
    r"(?: for (?:(?! but | and (?:we|i|you)\b)[^,;:\d]){1,60})?\W*$"
    r"|(?:i |we )?(?:do )?hope (?:you(?:'re| are)|this (?:e?mail |message )?finds)[^,;]{0,30}$"
    r"|(?:good|great|nice|lovely) (?:to hear from you|question)\W*$"
    r"|(?:i'm |i am )?(?:happy|glad) to help\W*$"
    r"|[^、]{0,20}お世話になって|お世話になります|こんにちは|拝啓"
    r"|(?:この度|このたび|いつも|平素|日頃)?.{0,30}(?:問い?合わ?せ|連絡|利用|愛顧|返信|メール|質問).{0,16}"
    r"(?:ありがとうござ|有難うござ|御礼申し)[^、]*$"
)
_CLOSING = (
    r"(?:please |do |just )?(?:let (?:me|us) know|(?:don't|do not) hesitate|feel free|reach out|shout)"
    r"[^\d]{0,50}(?:anything|questions?|further|more help|(?:contact|reach) (?:us|me|out)|in touch)"
    r"[^\d]{0,50}$"
    r"|(?:if|should) (?:you (?:have|need)|there(?:'s| is)) (?:any(?:thing)? ?)?"
    r"(?:else|other|more|further|questions)[^\d]{0,90}$"
    r"|(?:i |we )?hope (?:this|that) (?:helps|answers|clears)[^,;]{0,30}$"
    r"|have a (?:\w+ ){1,4}(?:day|week|weekend|evening)\W*$"
    r"|(?:[^\dを]{0,30}|(?:今後|引き続き).{0,24})(?:よろしく|宜しく)お願い[^、]*$|以上[、。です]*$"
    r"|[^\d]{0,12}(?:不明|質問|不安)[^\d]{0,12}(?:ましたら|あれば)[^\d]{0,30}$"
)
OPENING = re.compile(_OPENING, re.IGNORECASE)
CLOSING = re.compile(_CLOSING, re.IGNORECASE)
_ASIDE = re.compile(
    rf"(?:this is|my name is|i'm|i am) {_NAME}(?: {_NAME})?(?: (?:from|at|with|in|and) [^,]{{1,50}})?\W*$"
    rf"|{_NAME} (?:here|from [^,]{{1,30}} here)\b[^,]{{0,30}}$"
    r"|(?:i'm |i am |we're |we are )?(?:so |very |really )?(?:sorry|apologies) (?:for|about) (?:the|any) "
    r"(?:delay|wait|late|slow|trouble|inconvenience|confusion)[^,;]{0,25}$"
    r"|(?:you're|you are) (?:very |most )?welcome\W*$|(?:no problem|my pleasure)\W*$|p\.? ?s\b|追伸"
    r"|[^、]{1,30}と申します|[^、はをが]{0,24}(?:担当|サポート|窓口|センター|ショップ|デスク|チーム|部|係|店|社)"
    r"[^、はをが\d]{0,10}(?:です|でございます)。?$"
    r"|[^、]{0,8}(?:お待たせ|遅くなり)[^\d]{0,24}$",
    re.IGNORECASE,
)
_HOLDING = re.compile(
    r"\b(?:get|getting|come|be|write|circle|report) back to you|\bkeep you (?:posted|updated)|\bbear with"
    r"|\b(?:let me|i'll|i will|i need to|i'm going to) (?:just )?"
    r"(?:(?:double.)?check|look|find out|ask|investigate)"
    r"|\b(?:i'm|i am|we're|we are) (?:still |currently |now )?(?:looking into|checking|investigating)"
    r"|\b(?:i|we)(?:'ll| will) (?:be in touch|update you|follow up"
    r"|(?:reply|respond|write) (?:again|soon|shortly))"
    r"|(?:確認|調査|お調べ).{0,20}(?:改めて|あらためて|折り返し|追って|次第|のうえ|の上|後ほど).{0,12}(?:連絡|回答|返信|返事|案内)"
    r"|(?:改めて|あらためて|折り返し|追って)(?:ご|お)?(?:連絡|回答|返信|返事)|(?:少々|しばらく|今しばらく)お(?:待ち|時間)"
    r"|(?:確認|調査)(?:中です|しております|いたします。|いたしますので)",
    re.IGNORECASE,
)


def is_courtesy(sentence: str) -> bool:
    """Whether a sentence, made `plain`, is only a greeting or a courtesy."""
    return any(one.match(sentence) for one in (OPENING, CLOSING, _ASIDE)) or bool(
        SIGN_OFF.fullmatch(sentence)
    )


def promises_a_reply(sentence: str) -> bool:
    return _HOLDING.search(sentence) is not None
