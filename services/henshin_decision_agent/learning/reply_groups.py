"""Sorts the replies of one language into groups that say the same thing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import comb

from henshin_decision_agent.learning.replies import Reply
from henshin_decision_agent.learning.stock_phrases import promises_a_reply
from henshin_decision_agent.learning.topics import Topic, Topics, terms
from henshin_decision_agent.learning.vectors import Nearest, Vector, rarities, unit
from henshin_decision_agent.learning.words import grams

_SAME_TEXT = 0.5
_RELATED_TEXT = 0.3


@dataclass
class _Group:
    members: list[int]
    topic: Topic | None = None


class ReplyGroups:
    def __init__(self, replies: Sequence[Reply], topics: Topics) -> None:
        """`replies` are oldest first."""
        self._replies = replies
        self._topics = topics
        self.users: dict[str, list[int]] = defaultdict(list)
        """By a sentence's key, the replies that hold it."""
        for number, reply in enumerate(replies):
            for key in dict.fromkeys(one.key for one in reply.sentences if not one.courtesy):
                self.users[key].append(number)
        self._grams = {key: grams(key.split()) for key in self.users}
        self._rarity = rarities(self._grams.values())
        self.filler = self._filler()
        """The keys of sentences that are said under every topic."""
        self._shared = self._shared_sentences()

    def vector(self, keys: Iterable[str]) -> Vector:
        return unit({gram: self._rarity[gram] for key in keys for gram in self._grams[key]})

    def substance(self, number: int) -> list[str]:
        sentences = self._replies[number].sentences
        return [one.key for one in sentences if not one.courtesy and one.key not in self.filler]

    def only_holds(self, number: int) -> bool:
        """Whether the reply says little beyond that another will follow."""
        said = set(self.substance(number))
        sentences = self._replies[number].sentences
        promised = sum(len(one.key) for one in sentences if promises_a_reply(one.text))
        rest = sum(len(one.key) for one in sentences if one.key in said and not promises_a_reply(one.text))
        return rest <= 0.6 * promised

    def groups(self) -> list[list[int]]:
        forms: dict[frozenset[str], list[int]] = defaultdict(list)
        for number in range(len(self._replies)):
            said = self.substance(number)
            shared = [key for key in said if key in self._shared]
            if shared and 3 * sum(map(len, shared)) >= sum(map(len, said)) and not self.only_holds(number):
                forms[frozenset(shared)].append(number)
        groups = self._by_wording(forms)
        return [sorted(group.members) for group in self._by_question(groups)]

    def _filler(self) -> set[str]:
        """Finds the sentences that are said under every topic.

        Sentences that differ in a word or a name are judged together too, since each may be rare.
        """
        nearest, families = Nearest(), list[list[str]]()
        for key in sorted(self.users, key=lambda key: -len(self.users[key])):
            vector = self.vector([key])
            if found := nearest.to(vector, _SAME_TEXT):
                families[found[0][1]].append(key)
            else:
                nearest.add(vector)
                families.append([key])
        filler = set()
        for family in families:
            if self._topics.scattered(sorted({user for key in family for user in self.users[key]})):
                filler |= {key for key in family if not self._topics.focused(self.users[key])}
        return filler

    def _shared_sentences(self) -> set[str]:
        """The sentences whose phrases, for the most part, another customer got too."""
        customers: dict[str, set[str]] = defaultdict(set)
        for key, users in self.users.items():
            some = list({self._replies[user].customer for user in users})[:2]
            for gram in self._grams[key]:
                if len(customers[gram]) < 2:
                    customers[gram].update(some)
        return {
            key
            for key, own in self._grams.items()
            if sum(len(customers[gram]) > 1 for gram in own) >= 0.65 * len(own)
        }

    def _by_wording(self, forms: Mapping[frozenset[str], list[int]]) -> list[_Group]:
        """Joins each form to a commoner one that reads alike, unless it answers other questions."""
        nearest, groups = Nearest(), list[_Group]()
        for keys, members in sorted(forms.items(), key=lambda form: -len(form[1])):
            vector = self.vector(keys)
            topic = self._topics.of(members) if len(members) > 2 else None
            for _, number in nearest.to(vector, _SAME_TEXT):
                group = groups[number]
                if topic and group.topic:
                    likeness, doubt = self._topics.likeness(group.topic, topic)
                    if likeness < 0.85 - doubt:
                        continue
                group.members += members
                break
            else:
                nearest.add(vector)
                groups.append(_Group(list(members), topic))
        return groups

    def _by_question(self, groups: list[_Group]) -> list[_Group]:
        """Joins groups that answer the same questions with the same terms, or one after the other."""
        groups = sorted(groups, key=lambda group: -len(group.members))
        counted = [
            Counter(term for member in group.members[:20] for term in set(terms(self._text(member))))
            for group in groups
        ]
        rarity = rarities(counted)
        nearest, kept = Nearest(), list[_Group]()
        for group, counts in zip(groups, counted, strict=True):
            vector = unit({term: count * rarity[term] for term, count in counts.items()})
            related = nearest.to(vector, _RELATED_TEXT)
            if not related and len(group.members) < 2:
                continue
            group.topic = self._topics.of(group.members)
            joined = next(
                (kept[n] for text, n in related if self._same_questions(kept[n], group, text)), None
            )
            if joined := joined or next((one for one in kept if self._succeeds(one, group)), None):
                joined.members += group.members
            elif len(group.members) > 1:
                nearest.add(vector)
                kept.append(group)
        return kept

    def _text(self, member: int) -> str:
        said = self._shared.intersection(self.substance(member))
        return " ".join(one.text for one in self._replies[member].sentences if one.key in said)

    def _same_questions(self, first: _Group, second: _Group, text: float) -> bool:
        assert first.topic and second.topic
        likeness, doubt = self._topics.likeness(first.topic, second.topic)
        return likeness >= 0.85 - doubt / 2 and (text >= _SAME_TEXT or doubt < 0.6)

    def _succeeds(self, first: _Group, second: _Group) -> bool:
        """Whether one was written anew to replace the other."""
        fewer, more = sorted((len(first.members), len(second.members)))
        # Two rare answers follow each other by chance.
        if fewer < 2 or comb(fewer + more, min(fewer, 5)) < 100:
            return False
        apart = max(first.members) < min(second.members) or max(second.members) < min(first.members)
        return apart and self._same_questions(first, second, 0)
