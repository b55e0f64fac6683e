"""Finds the answers that a team gives again and again."""

from collections import Counter
from collections.abc import Sequence

from henshin_decision_agent.learning.action_names import names_and_descriptions
from henshin_decision_agent.learning.common_wording import common_wording
from henshin_decision_agent.learning.pairs import (
    ENOUGH_CUSTOMERS,
    Answer,
    Embed,
    Findings,
    Pair,
    count_customers,
)
from henshin_decision_agent.learning.replies import read_reply
from henshin_decision_agent.learning.reply_groups import ReplyGroups
from henshin_decision_agent.learning.topics import Topics
from henshin_decision_agent.learning.translations import Version, across_languages
from henshin_decision_agent.learning.words import figures


def find_answers(pairs: Sequence[Pair], embed: Embed | None = None, *, one_topic: bool = False) -> Findings:
    """Finds the recurring answers, in about a second for a thousand pairs.

    What is said under every topic is no answer. Set `one_topic` where all pairs are known to be about one
    thing, such as the edits of one action.
    """
    versions: list[Version] = []
    holding: set[int] = set()
    domains = Counter(map(_domain, {pair.customer for pair in pairs}))
    by_age = sorted(range(len(pairs)), key=lambda number: pairs[number].at)
    for language in sorted({pair.language for pair in pairs}):
        numbers = [number for number in by_age if pairs[number].language == language]
        replies = [read_reply(pairs[number]) for number in numbers]
        topics = Topics(replies, one_topic=one_topic)
        reply_groups = ReplyGroups(replies, topics)
        holding.update(number for at, number in enumerate(numbers) if reply_groups.only_holds(at))
        for group in reply_groups.groups():
            members = tuple(numbers[at] for at in group)
            if not _recurs([pairs[member] for member in members], domains):
                continue
            interim = sum(pairs[member].interim for member in members) >= 0.8 * len(members)
            if topics.scattered(group) or (interim and not topics.focused(group)):
                holding.update(members)
            elif wording := common_wording(group, replies, reply_groups):
                questions = {replies[at].customer: topics.questions[at] for at in group}
                versions.append(Version(language, wording, members, tuple(questions.values())))
    joined = sorted(across_languages(versions, embed), key=lambda own: -sum(len(one.pairs) for one in own))
    names = names_and_descriptions(joined)
    answers = (_answer(own, *name, pairs) for own, name in zip(joined, names, strict=True))
    return Findings(tuple(answers), frozenset(holding))


def _domain(address: str) -> str:
    return address.rpartition("@")[2]


def _recurs(pairs: Sequence[Pair], domains: Counter[str]) -> bool:
    """Whether enough different customers got an answer.

    Several people at one company are one customer. A domain that many customers have is a provider's.
    """
    own = {_domain(pair.customer) for pair in pairs}
    customers = min(count_customers(pairs), len({pair.customer for pair in pairs}))
    by_chance = len(own) > 1 or (domains[min(own)] / domains.total()) ** (customers - 1) > 0.02
    return customers >= ENOUGH_CUSTOMERS and by_chance


def _answer(versions: Sequence[Version], name: str, description: str, pairs: Sequence[Pair]) -> Answer:
    members = sorted((member for one in versions for member in one.pairs), key=lambda n: (pairs[n].at, n))
    customers = count_customers(pairs[member] for member in members)
    # A language that was last used before a price changed still has the old one.
    outdated = {figure for one in versions for figure in one.wording.outdated}
    texts = {
        one.language: one.wording.text
        for one in versions
        if not one.wording.held_back and outdated.isdisjoint(figures(one.wording.text))
    }
    if texts:
        return Answer(name, description, texts, tuple(members), customers)
    newest = max(versions, key=lambda one: pairs[one.pairs[-1]].at).wording
    return Answer(
        name, description, {}, tuple(members), customers, newest.held_back or "just_changed", newest.text
    )
