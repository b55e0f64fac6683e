"""The local decider: a classifier trained on the playbook's examples."""

import re
from collections.abc import Sequence

from henshin_contracts import ESCALATE, NO_REPLY, WRITE_REPLY, Choice, Snapshot
from henshin_decision_agent.local.arguments import arguments_for
from henshin_decision_agent.local.classifier import ENOUGH_EXAMPLES, Classifier, Guess
from henshin_decision_agent.local.features import folded
from henshin_decision_agent.local.sentences import asks, plain, sentences
from henshin_runtime.embeddings import Embedder
from henshin_runtime.playbook.examples import examples_in

LONGEST_MAIL = 4000
_MOST_SENTENCES = 12
_MOST_ASIDES = 3
_UNLIKE = 0.3
_TOO_FEW = (
    "The playbook has too few examples to decide by. "
    f"Give at least two actions {ENOUGH_EXAMPLES} or more each in examples.csv."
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


class LocalDecider:
    def __init__(
        self,
        snapshot: Snapshot,
        corrections: Sequence[tuple[str, str]] = (),
        *,
        embedder: Embedder | None = None,
    ) -> None:
        """Trains, which can take seconds. `corrections` are further examples, as (text, action)."""
        self._menu = {name: action for name, action in snapshot.playbook.menu.items() if name != WRITE_REPLY}
        written = examples_in(snapshot.files.get("examples.csv", ""), "examples.csv")
        # Of two examples with one wording the later counts, so a correction overrules the playbook.
        examples: dict[str, tuple[str, str]] = {}
        for text, action in (*((one.text, one.action) for one in written), *corrections):
            if said := sentences(plain(text[:LONGEST_MAIL])):
                allowed = action in self._menu or action == NO_REPLY
                examples[_wording(said)] = " ".join(said), action if allowed else ESCALATE
        self._taught = {wording: action for wording, (_, action) in examples.items()}
        texts, actions = [text for text, _ in examples.values()], list(self._taught.values())
        self._classifier = Classifier(texts, actions) if len(set(actions)) > 1 else None

    def choose(self, subject: str, text: str, earlier: str = "") -> Choice:
        """Escalates when unsure. `earlier` can supply an argument, and has no say in the action."""
        return self.weigh(subject, text, earlier)[1]

    def guesses(self, subject: str, text: str) -> tuple[str, ...]:
        """The three likeliest actions, sure or not."""
        said = sentences(plain(text[:LONGEST_MAIL])) or sentences(plain(subject[:LONGEST_MAIL]))
        ranking = self._classifier.guess(" ".join(said)).ranking if self._classifier and said else ()
        return tuple(action for action in ranking if action != ESCALATE)[:3]

    def weigh(self, subject: str, text: str, earlier: str = "") -> tuple[str, Choice]:
        """The likeliest action, sure or not, and the choice."""
        if self._classifier is None:
            return ESCALATE, _escalation(_TOO_FEW)
        if len(text) > LONGEST_MAIL:
            return ESCALATE, _escalation("The mail is too long to be matched against examples.")
        subject, text = plain(subject[:LONGEST_MAIL]), plain(text)
        said = sentences(text)
        # A subject is often an old thread's, so it counts only for a text with no words of its own.
        if not any(re.search(r"[^\W\d_]{2}", sentence) for sentence in said):
            said = [] if re.match(r"(?i)\s*(?:re|fwd?|返信)\s*:", subject) else sentences(subject)
        if not said:
            return ESCALATE, _escalation("The mail has no text to decide by.")
        guess, doubt = self._read(self._classifier, said)
        if doubt:
            return guess.action, _escalation(doubt if self._classifier.calibrated else _TOO_FEW)
        action = self._menu.get(guess.action)
        arguments = arguments_for(action, subject, text, plain(earlier)) if action else {}
        if isinstance(arguments, str):
            return guess.action, _escalation(f"The mail looks like one for {guess.action}, but {arguments}.")
        return guess.action, Choice(
            action=guess.action,
            arguments=arguments,
            reason=f"The mail is like the playbook's examples of {guess.action}.",
            confidence=self._classifier.confidence(guess),
        )

    def _read(self, classifier: Classifier, said: list[str]) -> tuple[Guess, str | None]:
        """The guess for the whole mail, and any reason not to act on it."""
        whole = classifier.guess(" ".join(said))
        if classifier.calibrated and (taught := self._taught.get(_wording(said))):
            whole = whole._replace(action=taught, likeness=1)
            return whole, _doubt(whole) if taught == ESCALATE else None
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
