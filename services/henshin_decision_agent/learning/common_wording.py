"""Writes the text that a group of replies has in common, in its newest wording and with nobody's own line."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import mean, median_high
from typing import NamedTuple

from henshin_decision_agent.learning.pairs import ENOUGH_CUSTOMERS, HeldBack
from henshin_decision_agent.learning.replies import Reply, Sentence
from henshin_decision_agent.learning.reply_groups import ReplyGroups
from henshin_decision_agent.learning.vectors import Nearest
from henshin_decision_agent.learning.words import UNSPACED, facts, figures

Facts = frozenset[str]
Point = dict[int, Sentence]
"""One thing that the replies say: by a reply's position, the sentence in which it says so."""

_SAME_POINT = 0.4
_MOST_CHANGES = 3
_WORD = re.compile(rf"[\u3005\u3400-\u9fff]+|[\u30a0-\u30ff]+|[^\W{UNSPACED}]+(?:[-.,:/@]+[^\W{UNSPACED}]+)*")


class Wording(NamedTuple):
    text: str
    """With gaps where it is held back."""
    held_back: HeldBack | None
    outdated: frozenset[str]
    """Figures that it once had."""


def common_wording(
    group: Sequence[int], replies: Sequence[Reply], reply_groups: ReplyGroups
) -> Wording | None:
    """Writes a group's answer. None where the replies share no sentence."""
    # Each customer counts once, so that a line which one of them always gets is still one customer's.
    members = sorted({replies[member].customer: member for member in group}.values())
    points = _points(members, replies, reply_groups)
    own = [point for point in points if not _is_filler(point, reply_groups)]
    if not own:
        return None
    # Colleagues may each have a wording of their own, and mixing them would say things twice.
    lead = max(own, key=lambda point: _weight(point, members))
    members = [member for member in members if member in lead or not _has_rival(member, lead, own)]
    dropped = [point for point in own if _was_dropped(point, members)]
    replacing = any(len(point) >= max(ENOUGH_CUSTOMERS, len(members) / 2) for point in dropped)
    kept = [
        point
        for point in points
        if point not in dropped
        and (
            _is_usual(point, members, replacing=replacing)
            if point in own
            else _belongs(point, members, replies, reply_groups)
        )
    ]
    if not _is_the_answer([point for point in kept if point in own], members, reply_groups):
        return None
    text, reasons, outdated = "", set[HeldBack](), set[str]()
    for point in sorted(kept, key=lambda point: _place(point, replies)):
        uses = list(point.values())
        current = _current_facts([facts(use.text) for use in uses])
        chosen = None if isinstance(current, str) else _newest_wording(uses, current)
        if chosen is None and point not in own:
            continue
        if chosen is None:
            reasons.add(current if isinstance(current, str) else "needs_source")
        text += Counter(use.gap for use in uses).most_common(1)[0][0] + (chosen or _with_gaps(uses))
        outdated.update(figure for use in uses for figure in figures(use.text))
    last = members[-1]
    lacks = any(last not in point and figures(point[max(point)].text) for point in kept if point in own)
    if lacks and {one for said in replies[last].sentences for one in figures(said.text)} - outdated:
        reasons.add("just_changed")
    latest = figures(" ".join(said.text for said in replies[last].sentences) if reasons else text)
    return Wording(text.strip(), max(reasons, default=None), frozenset(outdated - set(latest)))


def _points(members: Sequence[int], replies: Sequence[Reply], reply_groups: ReplyGroups) -> list[Point]:
    uses: dict[str, Point] = {}
    for member in members:
        seen: Counter[str] = Counter()
        for sentence in replies[member].sentences:
            if not sentence.courtesy:
                # The rows of a price list can differ in nothing but their figures.
                seen[sentence.key] += 1
                uses.setdefault(sentence.key + "\n" * (seen[sentence.key] - 1), {})[member] = sentence
    nearest, points = Nearest(), list[Point]()
    for key, used in sorted(uses.items(), key=lambda item: -len(item[1])):
        vector = reply_groups.vector([key.rstrip("\n")])
        # Two sentences of one reply are two points, however alike.
        alike = (points[number] for _, number in nearest.to(vector, _SAME_POINT))
        if same := next((point for point in alike if point.keys().isdisjoint(used)), None):
            same.update(used)
        else:
            nearest.add(vector)
            points.append(dict(used))
    return [dict(sorted(point.items())) for point in points if len(point) > 1]


def _is_filler(point: Point, reply_groups: ReplyGroups) -> bool:
    return 2 * sum(use.key in reply_groups.filler for use in point.values()) > len(point)


def _weight(point: Point, members: Sequence[int]) -> tuple[int, int, int]:
    recent = 0 if _was_dropped(point, members) else sum(member in point for member in members[-12:])
    return recent, len(point), len(point[max(point)].key)


def _has_rival(member: int, lead: Point, points: Sequence[Point]) -> bool:
    """Whether this reply is mostly of sentences that are never said beside the leading one."""
    said = [point for point in points if member in point]
    return 2 * sum(4 * len(point.keys() & lead.keys()) < len(point) for point in said) > len(said)


def _was_dropped(point: Point, members: Sequence[int]) -> bool:
    """Whether it has been missing for longer than chance explains."""
    last = max(point)
    since = sum(member > last for member in members)
    before = len(members) - since
    return since >= 2 and (1 - len(point) / (max(before, len(point)) + 1)) ** since < 0.02


def _is_usual(point: Point, members: Sequence[int], *, replacing: bool) -> bool:
    """Whether most customers got it, or nearly all since it was added."""
    said = [member in point for member in members]
    if sum(said) < 2:
        return False
    since = said[said.index(True) :]
    if replacing and all(since):
        return True
    added = sum(since) >= 0.8 * len(since) and sum(since) > ENOUGH_CUSTOMERS
    return sum(said) >= ENOUGH_CUSTOMERS and (added or mean(said) >= 0.6)


def _belongs(
    point: Point, members: Sequence[int], replies: Sequence[Reply], reply_groups: ReplyGroups
) -> bool:
    """Whether a sentence that many answers have is part of this one, and not a colleague's habit."""
    users = {user for use in point.values() for user in reply_groups.users[use.key]}
    elsewhere = len(users) / len(replies)
    return len(point) >= max(0.85 * len(members), 5) and elsewhere ** len(point) < 1e-4 and elsewhere < 0.5


def _is_the_answer(points: Sequence[Point], members: Sequence[int], reply_groups: ReplyGroups) -> bool:
    """Whether these are what the replies are about, and not a remark that one-off answers share."""
    shares = [
        sum(len(point[member].key) for point in points if member in point)
        / max(sum(map(len, reply_groups.substance(member))), 1)
        for member in members[-max(5, len(members) // 10) :]
    ]
    keys = ({use.key for use in point.values()} for point in points)
    borrowed = all(sum(len(reply_groups.users[key]) for key in own) >= 1.5 * len(members) for own in keys)
    return median_high(shares) >= (0.9 if borrowed and len(members) < 6 else 0.5)


def _place(point: Point, replies: Sequence[Reply]) -> float:
    places = []
    for member, sentence in list(point.items())[-20:]:
        said = [one for one in replies[member].sentences if not one.courtesy]
        places.append((said.index(sentence) + 0.5) / len(said))
    return mean(places)


def _current_facts(stated: list[Facts]) -> Facts | HeldBack:
    """The facts that hold now, from what each customer was told, oldest first.

    A price changes once; an order number never stays.
    """
    stated = _comparable(stated)
    counts = Counter(stated)
    recurring = [one for one, count in counts.items() if count > 1]
    if len(recurring) > _MOST_CHANGES + 1 or sum(counts[one] for one in recurring) < 0.6 * len(stated):
        return "needs_source"
    for one in reversed(recurring):
        before = stated.index(one)
        share = counts[one] / (len(stated) - before)
        # After a change, a colleague may go on pasting the old figure for a while.
        if share >= 0.8 or (share >= 0.5 and before >= 5) or (before >= 5 and stated[-3:] == [one] * 3):
            return "just_changed" if counts[stated[-1]] == 1 else one
        if share > 0.15:
            break
    return "needs_source"


def _comparable(stated: list[Facts]) -> list[Facts]:
    """Leaves out uses that only add a fact, as a private remark does, or lack one, as a rewording may."""
    counts, lately = Counter(stated), set(stated[-max(3, len(stated) // 3) :])
    common = [one for one, count in counts.items() if count >= max(2, 0.35 * len(stated))]
    stated = [one for one in stated if not any(one > other and other in lately for other in common)]
    last = {one: place for place, one in enumerate(stated)}
    # A figure that is missing only from the end has been withdrawn.
    shorter = {
        one for one in last for other in common if one < other and stated.index(one) < last.get(other, 0)
    }
    return [one for one in stated if one not in shorter]


def _newest_wording(uses: Sequence[Sentence], current: Facts) -> str | None:
    """Picks the newest sentence whose every word went to two customers, neither of whom it names."""
    texts = [use.text for use in uses if not use.named and facts(use.text) == current]
    counts = Counter(texts)
    if shared := [text for text in texts if counts[text] > 1]:
        if shared[-1] == shared[-2]:
            return shared[-1]
        return Counter(reversed(shared[-5:])).most_common(1)[0][0]
    words = Counter(word for text in texts for word in set(_WORD.findall(text)))
    return next(
        (text for text in reversed(texts) if all(words[one] > 1 for one in _WORD.findall(text))), None
    )


def _with_gaps(uses: Sequence[Sentence]) -> str:
    words = Counter(word for use in uses for word in set(_WORD.findall(use.text)))
    return _WORD.sub(
        lambda word: word[0] if words[word[0]] >= max(0.6 * len(uses), 3) and not figures(word[0]) else "…",
        uses[-1].text,
    )
