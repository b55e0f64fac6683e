"""Turns exchanges into actions, and labels each customer's mail with what the team did about it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from henshin_cli.learn.exchanges import Exchange
from henshin_cli.learn.messages import Message
from henshin_contracts import ESCALATE, NO_REPLY
from henshin_decision_agent.learning.finder import find_answers
from henshin_decision_agent.learning.pairs import Answer, Embed, Pair
from henshin_decision_agent.learning.stock_phrases import promises_a_reply

_ATTACHMENT = re.compile(r"attach|enclosed|添付", re.IGNORECASE)
_THANKS = re.compile(r"thank|cheers|ありがとう|助かりました", re.IGNORECASE)
_ANSWERED_LATER = timedelta(days=3)


class Lessons(NamedTuple):
    actions: list[Answer]
    held_back: list[tuple[Answer, str]]
    """Recurring answers that cannot be templates, each with the code of its reason."""
    labels: dict[Exchange, str]
    """Oldest first. Mail that teaches nothing, such as one that still waits, has none."""
    pairs: list[Pair]


def lessons_of(exchanges: Sequence[Exchange], embed: Embed | None) -> Lessons:
    answered = [(exchange, reply) for exchange in exchanges for reply in exchange.replies]
    continued = {one.earlier for one in exchanges if one.replies and not _is_only_thanked(one)}
    pairs = [
        exchange.pair(reply, interim=exchange in continued or reply is not exchange.replies[-1])
        for exchange, reply in answered
    ]
    findings = find_answers(pairs, embed)
    actions, held_back, given = [], list[tuple[Answer, str]](), dict[Message, str]()
    for answer in findings.answers:
        replies = [answered[number][1] for number in answer.pairs]
        if reason := answer.held_back or ("needs_attachment" if _attaches(replies) else None):
            held_back.append((answer, reason))
        else:
            actions.append(answer)
            given |= dict.fromkeys(replies, answer.name)
    holding = {answered[number][1] for number in findings.holding}
    return Lessons(actions, held_back, _labels(exchanges, given, holding), pairs)


def _attaches(replies: Sequence[Message]) -> bool:
    return 2 * sum(reply.attached and bool(_ATTACHMENT.search(reply.text)) for reply in replies) > len(
        replies
    )


def _labels(
    exchanges: Sequence[Exchange], given: dict[Message, str], holding: set[Message]
) -> dict[Exchange, str]:
    labels: dict[Exchange, str] = {}
    # By each mail that has had no real answer so far, the first such mail of its thread.
    waiting: dict[Exchange, Exchange] = {}
    ignored = _ignored(exchanges)
    for exchange in exchanges:
        first = waiting.get(exchange.earlier, exchange) if exchange.earlier else exchange
        real = [reply for reply in exchange.replies if reply not in holding]
        if real:
            labels[first] = next((given[reply] for reply in real if reply in given), ESCALATE)
        elif exchange.replies and _is_only_thanked(exchange):
            labels[exchange] = NO_REPLY
        elif exchange.replies:
            labels[first], waiting[exchange] = ESCALATE, first
        elif exchange in ignored:
            labels[exchange] = NO_REPLY
        elif not (exchange.earlier and exchange.earlier.replies) or first is not exchange:
            waiting[exchange] = first
    return {exchange: labels[exchange] for exchange in exchanges if exchange in labels}


def _is_only_thanked(exchange: Exchange) -> bool:
    """Whether the mail only says thanks, and no reply to it promises more."""
    thanks = (
        exchange.earlier and _THANKS.search(exchange.question) and not re.search("[?？]", exchange.question)
    )
    return bool(thanks) and not any(promises_a_reply(reply.text) for reply in exchange.replies)


def _ignored(exchanges: Sequence[Exchange]) -> set[Exchange]:
    """Mail that the team chose not to answer: not one that still waits, or whose sender wrote twice."""
    delays = sorted(one.replies[0].at - one.mail.at for one in exchanges if one.replies)
    replied: dict[str, list[datetime]] = defaultdict(list)
    for exchange in exchanges:
        replied[exchange.customer] += (reply.at for reply in exchange.replies)
    times = [at for own in replied.values() for at in own]
    if not times:
        return set()
    usual = delays[len(delays) * 9 // 10]
    start, end = min(times) - usual, max(times) - usual
    chased = {one.earlier for one in exchanges if one.replies}
    return {
        one
        for one in exchanges
        if not one.replies
        and start <= one.mail.at <= end
        and one not in chased
        and not any(timedelta() <= at - one.mail.at <= _ANSWERED_LATER for at in replied[one.customer])
    }
