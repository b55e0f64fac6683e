"""Pairs each of the team's replies with the mail that it answers."""

import re
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from henshin_cli.learn.messages import Message
from henshin_cli.learn.team import Team
from henshin_decision_agent.learning.pairs import Pair
from henshin_ingest.reading.language import language_of
from henshin_ingest.reading.quotes import is_forward, is_reply
from henshin_runtime.subject_prefixes import without_prefixes

_SAME_SUBJECT_WITHIN = timedelta(days=30)
_ANY_SUBJECT_WITHIN = timedelta(days=5)
_MOST_CANDIDATES = 30
_TAG = re.compile(r"\[[^\]]*\d[^\]]*\]|【[^】]*\d[^】]*】")


@dataclass(eq=False)
class Exchange:
    """A customer's mail and the replies to it."""

    mail: Message
    customer: str
    replies: list[Message] = field(default_factory=list)
    earlier: "Exchange | None" = None
    """The one before it in its thread."""

    @property
    def name(self) -> str:
        own = self.mail.sender == self.customer
        return (self.mail.name if own else "") or next((reply.to_name for reply in self.replies), "")

    @property
    def question(self) -> str:
        return self.mail.text if re.search(r"[^\W\d_]{2}", self.mail.text) else self.mail.subject

    def pair(self, reply: Message, *, interim: bool) -> Pair:
        # A follow-up such as "Any news?" says what it is about only with the mail before it.
        question = f"{self.earlier.question[:1000]}\n{self.question}" if self.earlier else self.question
        return Pair(
            question, reply.text, self.customer, reply.at, reply.language, self.name, reply.name, interim
        )


def pair_up(messages: Sequence[Message], team: Team) -> list[Exchange]:
    """Pairs mail with its replies, oldest first.

    Mail that the team began, forwarded or sent among themselves is left out.
    """
    threads = _Threads()
    ordered = sorted(messages, key=lambda message: message.at)
    ours = [one for one in ordered if one.sender in team.addresses and not team.addresses.issuperset(one.to)]
    replies = set(ours)
    for message in ordered:
        # A contact form writes from the team's address to the team's address, for a customer.
        inbound = message not in replies and message.reply_to not in team.addresses
        if inbound and not (message.listed and team.addresses.isdisjoint(message.to)):
            threads.add_question(message)
    for reply in ours:
        if not is_forward(reply.subject):
            threads.add_reply(reply, [to for to in reply.to if to not in team.addresses])
    return threads.linked()


def _topic(subject: str) -> str:
    return " ".join(without_prefixes(_TAG.sub("", subject).strip()).casefold().split())


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text)


class _Threads:
    def __init__(self) -> None:
        self._by_id: dict[str, Exchange] = {}
        self._by_customer: dict[str, list[Exchange]] = defaultdict(list)

    def add_question(self, mail: Message) -> Exchange:
        exchange = Exchange(mail, mail.reply_to)
        if mail.message_id:
            self._by_id[mail.message_id] = exchange
        insort(self._by_customer[exchange.customer], exchange, key=_time)
        return exchange

    def add_reply(self, reply: Message, recipients: list[str]) -> None:
        exchange = self._by_id.get(reply.parents[0]) if reply.parents else None
        if exchange and exchange.customer not in (*recipients, "") and exchange.mail.sender not in recipients:
            return
        exchange = exchange or self._guess(reply, recipients[0]) or self._from_quote(reply, recipients[0])
        if exchange:
            exchange.customer = exchange.customer or recipients[0]
            exchange.replies.append(reply)
            if reply.message_id:
                self._by_id.setdefault(reply.message_id, exchange)

    def linked(self) -> list[Exchange]:
        exchanges = sorted((one for own in self._by_customer.values() for one in own), key=_time)
        for exchange in exchanges:
            mail = exchange.mail
            earlier = next(filter(None, map(self._by_id.get, mail.parents)), None)
            if earlier is None and is_reply(mail.subject):
                before = self._before(mail, exchange.customer)
                same = (one for one in before if _topic(one.mail.subject) == _topic(mail.subject))
                earlier = next((one for one in same if one is not exchange), None)
            if earlier and earlier.mail.at < mail.at and earlier.customer == exchange.customer:
                exchange.earlier = earlier
        return exchanges

    def _before(self, message: Message, customer: str) -> list[Exchange]:
        """The customer's recent mail, the newest first."""
        own = self._by_customer.get(customer, [])
        end = bisect_right(own, message.at, key=_time)
        recent = reversed(own[max(end - _MOST_CANDIDATES, 0) : end])
        return [one for one in recent if message.at - one.mail.at <= _SAME_SUBJECT_WITHIN]

    def _guess(self, reply: Message, customer: str) -> Exchange | None:
        """Finds a reply's question without headers: by its quotation, its subject, or the one that waits."""
        before, quoted, topic = self._before(reply, customer), _letters(reply.quoted), _topic(reply.subject)
        for exchange in before if quoted else ():
            if (start := _letters(exchange.mail.text[:300])) and start in quoted:
                return exchange
        same = [one for one in before if _topic(one.mail.subject) == topic]
        if same and (not quoted or not same[0].replies or reply.at - same[0].mail.at <= _ANY_SUBJECT_WITHIN):
            return same[0]
        waiting = [one for one in before if not one.replies and reply.at - one.mail.at <= _ANY_SUBJECT_WITHIN]
        return waiting[0] if len(waiting) == 1 and not quoted else None

    def _from_quote(self, reply: Message, customer: str) -> Exchange | None:
        """Rebuilds a question from the reply's quotation, since teams delete what they have answered."""
        if not reply.quoted:
            return None
        mail = Message(
            at=reply.at,
            sender=customer,
            name=reply.to_name,
            reply_to=customer,
            to=(reply.sender,),
            subject=without_prefixes(reply.subject),
            text=reply.quoted,
            language=language_of(reply.quoted, "") or reply.language,
            message_id=next(iter(reply.parents), ""),
            parents=reply.parents[1:],
        )
        return self.add_question(mail)


def _time(exchange: Exchange) -> datetime:
    return exchange.mail.at
