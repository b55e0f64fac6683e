"""Gives the finder of recurring answers the journal's replies, and turns its findings into templates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import count

from henshin_contracts import ESCALATE, NO_REPLY, WRITE_REPLY, Snapshot
from henshin_contracts.playbook import Mailbox, template_name
from henshin_contracts.playbook_edits import Suggestion
from henshin_decision_agent.editing.template_edits import Edit, edits_of, with_edits
from henshin_decision_agent.editing.written import WrittenReply
from henshin_decision_agent.learning.finder import find_answers
from henshin_decision_agent.learning.pairs import ENOUGH_CUSTOMERS, Pair, count_customers
from henshin_decision_agent.learning.words import tokens
from henshin_runtime.i18n import Translator
from henshin_runtime.playbook.parts import action_of, kind_of, parts_of, template_path
from henshin_runtime.playbook.typed_templates import literal

# The share of a proposal's words that an edit keeps. With fewer, the person wrote another answer.
_STILL_THE_PROPOSAL = 0.5
# The share of an answer's words that a template has, where the playbook gives that answer already.
_ALREADY_SAID = 0.85


def suggestions(replies: Sequence[WrittenReply], snapshot: Snapshot) -> list[Suggestion]:
    """Suggests new actions and wordings, the most used first. `replies` are oldest first."""
    edited, by_hand = defaultdict(list), []
    for one in replies:
        if one.template and _share(one.proposal, one.reply) >= _STILL_THE_PROPOSAL:
            edited[one.template].append(one)
        else:
            by_hand.append(one)
    found = [*_new_actions(by_hand, snapshot), *_new_wordings(edited, snapshot)]
    return sorted(found, key=lambda one: (bool(one.held_back), -len(one.cases)))


def _new_actions(replies: list[WrittenReply], snapshot: Snapshot) -> Iterator[Suggestion]:
    playbook, parts = snapshot.playbook, parts_of(snapshot)
    templates = [text for part, text in parts.items() if kind_of(part) == "template"]
    taught = {case for part, text in parts.items() if kind_of(part) == "cases" for case in text.split()}
    taught -= {case for name in (ESCALATE, NO_REPLY) for case in parts.get(f"cases/{name}", "").split()}
    names = {ESCALATE, NO_REPLY, WRITE_REPLY, *map(action_of, parts)}
    for answer in find_answers([_pair(one, one.reply) for one in replies]).answers:
        cases = tuple(replies[number].case for number in reversed(answer.pairs))
        texts = {one: text for one, text in answer.texts.items() if one in playbook.mailbox.languages}
        said = (
            _share(text, template) for text in (*texts.values(), answer.outline) for template in templates
        )
        taken_up = (
            len(taught.intersection(cases)) >= ENOUGH_CUSTOMERS or max(said, default=0) >= _ALREADY_SAID
        )
        if taken_up or not (texts or answer.held_back):
            continue
        numbered = (f"{answer.name[:56]}_{n}" if n > 1 else answer.name for n in count(1))
        names.add(name := next(one for one in numbered if one not in names))
        yield Suggestion(
            action=name,
            new=True,
            description=answer.description,
            templates={one: _with_greeting(text, playbook.mailbox, one) for one, text in texts.items()},
            held_back=answer.held_back,
            outline=answer.outline,
            cases=cases,
            customers=answer.customers,
        )


def _new_wordings(edited: dict[str, list[WrittenReply]], snapshot: Snapshot) -> Iterator[Suggestion]:
    """Suggests each template with the edits that recur.

    Only edits of the version in use count, so a suggestion ends when a new one is saved.
    """
    playbook = snapshot.playbook
    for name, action in playbook.actions.items():
        templates, used = {}, set[WrittenReply]()
        for language in playbook.languages_of(name):
            template = template_name(name, action.version, language)
            source = snapshot.files[template_path(name, action.version, language)]
            found = sorted(_recurring_edits(source, edited.get(template, [])), key=lambda one: -len(one[1]))
            if (reworded := with_edits(source, [edit for edit, _ in found])) != source and found:
                templates[language] = reworded.rstrip("\n")
                used.update(reply for _, replies in found for reply in replies)
        if templates:
            yield Suggestion(
                action=name,
                new=False,
                templates=templates,
                cases=tuple(one.case for one in sorted(used, key=lambda one: -one.at)),
                customers=count_customers(_pair(one, "") for one in used),
            )


def _recurring_edits(template: str, replies: list[WrittenReply]) -> Iterator[tuple[Edit, list[WrittenReply]]]:
    places: dict[tuple[int, int, bool], list[tuple[Edit, WrittenReply]]] = defaultdict(list)
    for reply in replies:
        for edit in edits_of(template, reply.proposal, reply.reply):
            places[edit.start, edit.end, bool(edit.text)].append((edit, reply))
    for (_, _, has_text), made in places.items():
        pairs = [_pair(reply, edit.text) for edit, reply in made]
        if count_customers(pairs) < ENOUGH_CUSTOMERS:
            continue
        if not has_text:
            yield made[-1][0], [reply for _, reply in made]
            continue
        for answer in find_answers(pairs, one_topic=True).answers[:1]:
            for text in answer.texts.values():
                newest = made[answer.pairs[-1]][0]
                yield newest._replace(text=literal(text)), [made[number][1] for number in answer.pairs]


def _pair(one: WrittenReply, reply: str) -> Pair:
    return Pair(
        one.question, reply, one.customer, datetime.fromtimestamp(one.at, UTC), one.language, one.name
    )


def _share(text: str, within: str) -> float:
    own = set(tokens(text))
    return len(own.intersection(tokens(within))) / max(len(own), 1)


def _with_greeting(text: str, mailbox: Mailbox, language: str) -> str:
    _ = Translator(language)
    greeting = "{{ greeting }}" if language in mailbox.greeting else _.context("start of a mail", "Hello,")
    signature = "{{ signature }}" if language in mailbox.signature else "{{ mailbox.name }}"
    return f"{greeting}\n\n{literal(text)}\n\n{signature}"
