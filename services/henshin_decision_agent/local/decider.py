"""The local decider: a classifier trained on the playbook's examples and on people's verdicts."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from henshin_contracts import ESCALATE, NO_REPLY, WRITE_REPLY, Choice, Deliberation, Snapshot
from henshin_contracts.decisions import Basis, ExampleReference
from henshin_decision_agent.local.arguments import arguments_for
from henshin_decision_agent.local.classifier import ENOUGH_EXAMPLES, Classifier, Example, Guess, Use
from henshin_decision_agent.local.features import folded
from henshin_decision_agent.local.sentences import asks, plain, sentences
from henshin_decision_agent.model import LOCAL
from henshin_runtime.embeddings import Embedder
from henshin_runtime.playbook.examples import examples_in

LONGEST_MAIL = 4000
_MOST_SENTENCES = 12
_MOST_ASIDES = 3
_UNLIKE = 0.3
TOO_FEW = (
    "The playbook has too few examples to decide by. "
    f"Give at least two actions {ENOUGH_EXAMPLES} or more each in examples.csv."
)
_USES: dict[Basis, Use] = {
    "chosen": "firm",
    "denied": "unless_routine",
    "by_hand": "unless_routine",
    "unused": "trial_only",
}


class Taught(NamedTuple):
    """One of the team's mails, and the action that people wanted for it."""

    text: str
    action: str
    case: str = ""
    basis: Basis = "chosen"


class Judgement(NamedTuple):
    choice: Choice
    guess: Guess | None = None
    unsure: bool = False
    """It escalated because no action fitted well enough."""

    def deliberation(self, saw: str) -> Deliberation:
        guess = self.guess
        if guess is None:
            return Deliberation(decider=LOCAL, saw=saw)
        nearest = ExampleReference(line=guess.nearest.line or None, case=guess.nearest.case or None)
        return Deliberation(
            decider=LOCAL,
            saw=saw,
            guesses=tuple(action for action in guess.ranking if action != ESCALATE)[:3],
            nearest=nearest if guess.likeness >= _UNLIKE else None,
            unsure=self.unsure,
        )


def _wording(said: Sequence[str]) -> str:
    return " ".join(re.findall(r"\w+|\?(?=.*\w)", folded(" ".join(said))))


def _escalation(reason: str) -> Choice:
    return Choice(action=ESCALATE, reason=reason)


def _doubt(guess: Guess) -> str:
    if guess.likeness < _UNLIKE:
        return "The mail is not like any of the playbook's examples."
    if guess.action == ESCALATE:
        return "The mail is most like the examples that go to a person."
    return f"The mail is most like the examples of {guess.action}, but not enough to be sure."


def _said(text: str) -> list[str]:
    return sentences(plain(text[:LONGEST_MAIL]))


def _examples(snapshot: Snapshot, lessons: Iterable[Taught], known: Collection[str]) -> dict[str, Example]:
    """Collects the examples to train on, keyed by wording.

    The later one counts, but only an action that a person chose overrules another.
    """
    examples: dict[str, Example] = {}
    written = examples_in(snapshot.files.get("examples.csv", ""), "examples.csv")
    for one in (
        *(Example(row.text, row.action, row.line) for row in written),
        *(Example(one.text, one.action, 0, one.case, _USES[one.basis]) for one in lessons),
    ):
        if not (said := _said(one.text)):
            continue
        earlier = examples.get(wording := _wording(said))
        if earlier and one.use != "firm" and earlier.use != "trial_only":
            if earlier.use == "firm" or one.use == "trial_only":
                continue
            one = one._replace(use="firm")
        action = one.action if one.action in known else ESCALATE
        examples.pop(wording, None)
        examples[wording] = one._replace(text=" ".join(said), action=action)
    return examples


class LocalDecider:
    def __init__(
        self,
        snapshot: Snapshot,
        corrections: Sequence[tuple[str, str] | Taught] = (),
        *,
        embedder: Embedder | None = None,
    ) -> None:
        """Trains, which can take seconds. `corrections` come from the team's mail, oldest first."""
        self._menu = {name: action for name, action in snapshot.playbook.menu.items() if name != WRITE_REPLY}
        examples = _examples(snapshot, (Taught(*one) for one in corrections), {*self._menu, NO_REPLY})
        self.examples = list(examples.values())
        self._numbers = {wording: number for number, wording in enumerate(examples)}
        varied = len({one.action for one in self.examples if one.use != "trial_only"}) > 1
        self._classifier = Classifier(self.examples, embedder) if varied else None

    @property
    def answers(self) -> float:
        """The share of its examples of actions that it answers rightly when each is left out."""
        return self._classifier.answers if self._classifier else 0

    def choose(self, subject: str, text: str, earlier: str = "") -> Choice:
        """Chooses an action, and escalates when unsure.

        `earlier` can supply an argument, and has no say in the action.
        """
        return self.judge(subject, text, earlier).choice

    def weigh(self, subject: str, text: str, earlier: str = "") -> tuple[str, Choice]:
        """The likeliest action, sure or not, and the choice."""
        choice, guess, _ = self.judge(subject, text, earlier)
        return guess.action if guess else ESCALATE, choice

    def rehearse(self, example: Example) -> str:
        """What it would choose for an example, its own or another decider's, had it not learnt that one."""
        if self._classifier is None or not self._classifier.calibrated:
            return ESCALATE
        guess = self._classifier.guess(example.text, self._numbers.get(_wording([example.text])))
        return guess.action if guess.sure else ESCALATE

    def judge(self, subject: str, text: str, earlier: str = "") -> Judgement:
        if self._classifier is None:
            return Judgement(_escalation(TOO_FEW))
        if len(text) > LONGEST_MAIL:
            reason = "The mail is too long to be matched against examples."
            return Judgement(_escalation(reason), self._classifier.guess(" ".join(_said(text))))
        subject, text = plain(subject[:LONGEST_MAIL]), plain(text)
        said = sentences(text)
        # A subject is often an old thread's, so it counts only for a text with no words of its own.
        if not any(re.search(r"[^\W\d_]{2}", sentence) for sentence in said):
            said = [] if re.match(r"(?i)\s*(?:re|fwd?|返信)\s*:", subject) else sentences(subject)
        if not said:
            return Judgement(_escalation("The mail has no text to decide by."))
        guess, doubt = self._read(self._classifier, said)
        if not self._classifier.calibrated:
            return Judgement(_escalation(TOO_FEW), guess)
        if doubt:
            return Judgement(_escalation(doubt), guess, unsure=not guess.sure or guess.action == ESCALATE)
        action = self._menu.get(guess.action)
        arguments = arguments_for(action, subject, text, plain(earlier)) if action else {}
        if isinstance(arguments, str):
            reason = f"The mail looks like one for {guess.action}, but {arguments}."
            return Judgement(_escalation(reason), guess)
        choice = Choice(
            action=guess.action,
            arguments=arguments,
            reason=f"The mail is like the playbook's examples of {guess.action}.",
            confidence=self._classifier.confidence(guess),
        )
        return Judgement(choice, guess)

    def _read(self, classifier: Classifier, said: list[str]) -> tuple[Guess, str | None]:
        """The guess for the whole mail, and any reason not to act on it."""
        whole = classifier.guess(" ".join(said))
        number = self._numbers.get(_wording(said))
        if number is not None and (same := self.examples[number]).use == "firm":
            ranking = tuple(dict.fromkeys((same.action, *whole.ranking)))
            whole = Guess(same.action, whole.score, 1, same, True, ranking)
            return whole, _doubt(whole) if same.action == ESCALATE else None
        if len(said) > _MOST_SENTENCES:
            return whole, "The mail says too much to be matched against examples."
        parts = [(asks(one), classifier.guess(one) if len(said) > 1 else whole) for one in said]
        questions = [part for asking, part in parts if asking]
        # Small talk can drown a clear question, so the questions are also heard alone.
        if (
            not whole.sure
            and questions
            and len(parts) - len(questions) <= _MOST_ASIDES
            and all(part.sure and part.action == whole.action for part in questions)
        ):
            whole = questions[0]
        if not whole.sure or whole.action == ESCALATE:
            return whole, _doubt(whole)
        if whole.action == NO_REPLY and (questions or any(part.action != NO_REPLY for _, part in parts)):
            return whole, "The mail looks like one that needs no reply, but it may ask for something."
        for asking, part in parts:
            other = part.action not in (whole.action, NO_REPLY)
            if other and (part.sure or (asking and part.action == ESCALATE)):
                return whole, f"The mail looks like one for {whole.action}, but it raises something else too."
        return whole, None
