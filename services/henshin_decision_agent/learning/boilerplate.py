"""Finds the greeting and signature that a team's replies share, whoever wrote them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from henshin_decision_agent.learning.pairs import ENOUGH_CUSTOMERS, Pair, customer_of
from henshin_decision_agent.learning.replies import RULE, Reply, read_reply
from henshin_decision_agent.learning.stock_phrases import CLOSING, OPENING, SIGN_OFF
from henshin_decision_agent.learning.words import figures, mentions, name_parts
from henshin_decision_agent.local.sentences import plain

_RECENT = 60
_FITS_ANY_MAIL = re.compile(
    r"(?:in touch|out|us|writing(?: in)?|message|e?mail|question|[ei]nquiry|contacting .*|well)\W*$"
    r"|[^\x00-\x7f]"
)
_SIGNED = re.compile(r"([^,]+), .*")


class Boilerplate(NamedTuple):
    salutation: str
    opening: str
    closing: str
    signature: list[str | None]
    """None stands for the team's name."""


def usual_boilerplate(pairs: Sequence[Pair], team: str) -> Boilerplate:
    """Finds what the replies of one language usually open and close with.

    It has no colleague's name, and no line that only some customers got.
    """
    newest = {customer_of(pair): pair for pair in sorted(pairs, key=lambda pair: pair.at)}
    replies = [read_reply(pair) for pair in sorted(newest.values(), key=lambda pair: pair.at)[-_RECENT:]]
    said = [
        [one.text for one in reply.sentences if not one.named and not figures(one.text)] for reply in replies
    ]
    salutations = Counter(
        reply.salutation for reply in replies if reply.salutation in ("Hi", "Hello", "Dear")
    )
    openings = (
        one for own in said for one in own[:3] if OPENING.match(plain(one)) and _FITS_ANY_MAIL.search(one)
    )
    closings = (one for own in said for one in own[-2:] if CLOSING.match(plain(one)))
    return Boilerplate(
        max(salutations, key=salutations.__getitem__, default="Hello"),
        _commonest(openings, len(replies)),
        _commonest(closings, len(replies)),
        _signature(replies, team),
    )


def _commonest(texts: Iterable[str], replies: int) -> str:
    counts = Counter(texts)
    text = max(counts, key=counts.__getitem__, default="")
    return text if counts[text] >= max(ENOUGH_CUSTOMERS, 0.15 * replies) else ""


def _signature(replies: Sequence[Reply], team: str) -> list[str | None]:
    firsts = (line for reply in replies for line in reply.signature[:1] if SIGN_OFF.fullmatch(plain(line)))
    sign_off = _commonest((_SIGNED.sub(r"\1,", line) for line in firsts if line[0].isalpha()), len(replies))
    counts = Counter(line for reply in replies for line in set(reply.signature))
    colleagues = [part for reply in replies for part in name_parts(reply.pair.author) if part not in team]

    def shared(reply: Reply) -> list[str | None]:
        return [
            line
            for line in reply.signature
            if counts[line] >= max(ENOUGH_CUSTOMERS, 0.75 * len(replies))
            and not (SIGN_OFF.fullmatch(plain(line)) or RULE.fullmatch(line) or mentions(line, colleagues))
        ]

    # Only the last few are asked, so that a telephone number that has changed is not taken.
    lines = max(map(shared, reversed(replies[-2:])), key=len, default=[])
    named = any(part in line for line in lines if line and not figures(line) for part in team.split())
    return [*filter(None, [sign_off]), *([] if named else [None]), *lines]
