"""Leaves out the warning that a mail gateway adds to outside mail. In doubt, the text stays."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

_REACH = 2000
_LONGEST_SENTENCE = 320

_WORD = (
    r"(?:caution|warning|attention|notice|alert|important|note|security (?:notice|warning|alert)"
    r"|注意|ご注意|警告|注意喚起|重要)"
)
_EXTERNAL = (
    r"(?:ext(?:ernal)?(?: (?:e-?mail|mail|sender|message|source))?|(?:外部|社外)(?:メール|送信者|から)?)"
)
_TAG = re.compile(
    rf"[\[【<(（*]+ ?(?:{_WORD}\W{{0,3}})?{_EXTERNAL}(?:\W{{0,3}}{_WORD})? ?[\]】>)）*]+:?\s*", re.I
)
_SUBJECT_TAG = re.compile(rf"{_TAG.pattern}|(?-i:\bEXT(?:ERNAL)?|^External(?: Email)?):\s*", re.I)
_LABEL = re.compile(rf"\W*(?:{_WORD}\W*)?{_EXTERNAL}\W*(?:(?:use |with )?{_WORD}\W*)?", re.I)
_ORIGIN = re.compile(
    r"\b(?:this|the following) (?:is an? )?(?:e-?mail|mail|message|sender)\b.{0,50}"
    r"(?:\b(?:outside|not from|did not \w+ from) (?:of )?(?:(?:the|your|our|this) (?:\w+ ){0,3}"
    r"(?:organi[sz]ation|company|network|domain|university|firm|business|system|institution|agency)"
    r"|(?-i:[A-Z]))|\b(?:external|untrusted|outside) (?:e-?mail )?(?:sender|source|address|party|domain"
    r"|organi[sz]ation|system)|\b(?:originated|sent) externally)"
    r"|\bthis is an external (?:e-?mail|message|sender)|\byou don['’]t often get e-?mail from"
    r"|\bpeople who received this message don['’]t often get|\byou have not previously corresponded with"
    r"|^\W*(?:\w+\W+)?external (?:e-?mail|sender|message)\b ?[:!\]*-]"
    r"|(?:(?:この|本)(?:電子)?(?:メール|メッセージ)は|これは|^\W*(?:\w{2,4}\W+)?).{0,16}"
    r"(?:組織外|社外|学外|外部)(?:の.{1,10})?(?:から|より)(?:の(?:電子)?メール|送[信らら]|[発配受]信|届)"
    r".{0,16}(?:です|ます|ました|メール|もの)\W*$"
    r"|からの?(?:電子)?メールを受け取る頻度は高くありません|からメールを受け取ることはあまりありません",
    re.I,
)
_ADVICE = re.compile(
    r"\b(?:do not|don['’]t|never|avoid|before|when|unless|think|caution|careful|care|cautious|beware|only)\b"
    r".{0,90}\b(?:links?|attachments?|you click)\b|\b(?:recogni[sz]e|know|trust|verify) the (?:sender|source)"
    r"|\b(?:use|exercise|with|be) (?:\w+ )?(?:caution|cautious|vigilant)\b|\blearn why this is important"
    r"|\breport\b.{0,40}\b(?:suspicious|phish)|\b(?:suspicious|phishing)\b.{0,60}\b(?:report|contact|forward)"
    r"|\b(?:never|do not) (?:provide|share|give|enter)\b.{0,40}\b(?:password|credentials)"
    r"|(?:リンク|URL|添付).{0,60}(?:ないで|ないよう|注意|確認して|控え)|(?:不審な|フィッシング).{0,60}(?:ください|下さい)"
    r"|(?:送信[者元]|差出人).{0,40}(?:注意|確認)(?:して)?(?:ください|下さい)"
    r"|^(?:十分に?)?ご?注意(?:して)?(?:ください|下さい)|これが重要である理由",
    re.I,
)
_FILLER = re.compile(rf"[\W_]*(?:{_WORD}\W*)?|\W*https?://\S+", re.I)
_A_PERSON = re.compile(r"\b(?:I|[Mm]y|me)\b|[?？](?!\w)|(?:ます|です|しょう)か|私|注文")
# Proofpoint puts a hidden copy of the mail's first words before its banner, and marks the banner's end.
_PROOFPOINT = re.compile(r"\A.{0,1500}?ZjQcmQRYFpfptBannerStart.{0,3000}?ZjQcmQRYFpfptBannerEnd", re.S)
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[。！？]|\n")


def without_tag(subject: str, own: Sequence[str] = ()) -> str:
    """The subject without a gateway's `[EXTERNAL]`."""
    return _SUBJECT_TAG.sub("", _without_own(subject, own)).strip()


def without_banners(text: str, own: Sequence[str] = ()) -> str:
    """Removes gateways' warnings.

    `own` are the playbook's banners. They are found anywhere, however the lines are wrapped.
    """
    text = _PROOFPOINT.sub("", _without_own(text, own)).strip()
    text = text[_banner_length(list(_sentences(text[:_REACH]))) :].strip()
    text = text[tag.end() :] if (tag := _TAG.match(text)) else text
    return text[: len(text) - _banner_length(list(_sentences(text[-_REACH:]))[::-1])].strip()


def _without_own(text: str, banners: Sequence[str]) -> str:
    for banner in banners:
        letters = (_either_width(letter) for letter in banner if not letter.isspace())
        text = re.sub(r"\s*".join(letters), "", text, flags=re.I)
    return text


def _either_width(letter: str) -> str:
    return f"(?:{re.escape(letter)}|{re.escape(unicodedata.normalize('NFKC', letter))})"


def _sentences(text: str) -> Iterator[str]:
    """Pieces that add up to `text`."""
    start = 0
    for end in _SENTENCE_END.finditer(text):
        if end[0] != "\n" or not _wraps(text, end.start()):
            yield text[start : end.end()]
            start = end.end()
    yield text[start:]


def _wraps(text: str, at: int) -> bool:
    """Whether the line break at this place lies inside a sentence."""
    line, following = text[text.rfind("\n", 0, at) + 1 : at].rstrip(), text[at + 1 : at + 2]
    if not line or not following.strip() or re.search(r"(?:[.!?。！？】\]>*]|ます|です|さい|した)$", line):
        return False
    if line.isascii():
        return following.islower() or bool(re.search(r"(?:,|\b(?:of|the|from|outside|to|and|or))$", line))
    return len(line) > 24 or line.endswith("、")


def _banner_length(sentences: list[str]) -> int:
    """How many characters the banner has with which these sentences begin, if there is one."""
    length = banner = 0
    named = False
    for sentence in sentences:
        length += len(sentence)
        said = re.sub(r"(?<=[^\x00-\x7f]) (?=[^\x00-\x7f])", "", " ".join(sentence.split()))
        if len(said) > _LONGEST_SENTENCE or _A_PERSON.search(re.sub(r"\S+@\S+", "", said)):
            break
        origin = _ORIGIN.search(said) or _LABEL.fullmatch(said)
        if origin or _ADVICE.search(said):
            named, banner = named or bool(origin), length
        elif not _FILLER.fullmatch(said) or re.search("[\u2600-\u269f\U0001f300-\U0001faff]", said):
            break
        elif "http" not in said or "aka.ms" in said:
            # A rule, or a word such as CAUTION, that frames the banner.
            banner = length if re.search(r"\w|[-_=*#─━]{4}|^$", said) else banner
    return banner if named else 0
