"""Reduces a display name, which any stranger can choose, to a name that a reply may greet or to nothing."""

import re
import unicodedata

SENDER_FIELDS = ("name", "first_name")

_LONGEST = 40
_LONGEST_JAPANESE = 20
_MOST_WORDS = 4
_AFFILIATION = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|【[^【】]*】|(?: via | - |[|/]).*")
_TITLE = re.compile(r"^(?:mr|mrs|ms|miss|dr|prof)\.? | ?(?:様|さま|さん|殿|御中)$", re.IGNORECASE)
# A full stop is allowed only where it cannot make a link.
_WORD = re.compile(r"[^\W\d_]+(?:['’・-][^\W\d_]+)*|(?:[^\W\d_]|Jr|Sr)\.")
_NO_PERSON = re.compile(
    r"\b(?:info|admin|support|sales|team|service|office|contact|accounts?|billing|customer|user|unknown|mail"
    r"|noreply|iphone|inc|ltd|llc|gmbh|the|your?|we|our|is|are|not|click|call|visit|free|refund)\b"
    r"|です|ます|ません|ください|しろ|を",
    re.IGNORECASE,
)


def sender_values(display_name: str) -> dict[str, str]:
    """What templates know as `sender`. Both fields are empty unless the text reads as a person's name."""
    text = " ".join(unicodedata.normalize("NFKC", display_name[:200]).split())
    text = _TITLE.sub("", _AFFILIATION.sub("", text).strip(" \"'"))
    family, comma, given = text.partition(", ")
    if comma and given not in ("Jr.", "Sr."):
        text = f"{given} {family}"
    words = text.replace(", ", " ").split()
    latin = all(letter < "\u0250" or letter == "’" for letter in text)
    if (
        not 0 < len(words) <= _MOST_WORDS
        or len(text) > (_LONGEST if latin else _LONGEST_JAPANESE)
        or not all(map(_WORD.fullmatch, words))
        or _NO_PERSON.search(text)
    ):
        return dict.fromkeys(SENDER_FIELDS, "")
    # A family name is written in capitals to mark it, wherever it stands.
    first = words[-1] if len(words[0]) > 2 and words[0].isupper() and not text.isupper() else words[0]
    name = " ".join(words)
    if latin and (text.islower() or text.isupper()):
        name, first = name.title(), first.title()
    return {"name": name, "first_name": first if latin and "." not in first else name}
