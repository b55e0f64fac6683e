"""What verdicts mean, and when a retrained decider may take over."""

from datetime import UTC, datetime

import pytest

from henshin_cli.playbook.folder import read_playbook
from henshin_cli.sample import SAMPLE
from henshin_contracts import Answer, Case, Prepared, Reviewed
from henshin_decision_agent.context.knowledge import Knowledge
from henshin_decision_agent.context.memory import Remembered
from henshin_decision_agent.local.training import HELD_BACK, retrained, status_of
from henshin_runtime.playbook.examples import examples_in
from henshin_runtime.views.lessons import wanted_by_people
from tests.support.console import past_case
from tests.support.embeddings import small_embedder

HOURS = "send_opening_hours"
SNAPSHOT = read_playbook(SAMPLE / "playbook")


def letter(body):
    return f"Hello Alex,\n\n{body}\n\nKind regards,\nExample Trading Company, customer support"


@pytest.mark.parametrize(
    ("verdict", "fields", "wanted"),
    [
        ("approved", {}, (HOURS, "chosen")),
        ("approved", {"by": "policy:never"}, None),
        ("denied", {}, ("escalate", "denied")),
        ("denied", {"by_hand": True}, None),
        ("taken_over", {}, None),
        ("edited", {"answer": Answer(action="send_order_status")}, ("send_order_status", "chosen")),
        ("edited", {"answer": Answer(text=letter("Come by! Open weekdays, 9 to 17."))}, (HOURS, "chosen")),
        ("edited", {"answer": Answer(text=letter("Your refund is on its way."))}, ("escalate", "unused")),
    ],
)
def test_what_a_verdict_on_a_proposal_says(verdict, fields, wanted):
    def changed(event):
        if isinstance(event, Prepared):
            text = letter("We are open on weekdays from 9 to 17.")
            return event.model_copy(update={"outcome": event.outcome.model_copy(update={"text": text})})
        return event.model_copy(update=fields) if isinstance(event, Reviewed) else event

    events = past_case("a", datetime(2027, 1, 1, tzinfo=UTC), verdict).events
    found = wanted_by_people(Case("a", tuple(map(changed, events))))
    assert (found and found[:2]) == wanted


def lesson(text, action, basis="chosen", reply=""):
    return Remembered("abc", text, "escalate", action, basis, reply, True)


def test_lessons_that_make_it_worse_are_held_back_and_an_erased_one_goes_all_the_same():
    good = lesson("Does the drawbridge come down before noon?", HOURS)
    last = retrained(SNAPSHOT, [good], None, None)
    assert (last.decider.choose("", good.text).action, status_of(last).warnings) == (HOURS, ())

    rows = [row for row in examples_in(SNAPSHOT.files["examples.csv"], "") if row.action.startswith("send")]
    names = (HOURS, "no_reply", "send_order_status")
    bad = [lesson(f"So {row.text}", names[number % 3]) for number, row in enumerate(rows)]
    held = retrained(SNAPSHOT, bad, last, None)
    assert status_of(held).warnings == (HELD_BACK,)
    assert held.decider.choose("", "When are you open, then?").action == HOURS
    assert held.decider.choose("", good.text).action == "escalate"


def test_a_hand_written_answer_teaches_the_action_that_it_spells_out():
    text, reply = "Is the portcullis up at dusk?", SNAPSHOT.files[f"templates/{HOURS}/v1.en.j2"]
    for written, action in ((reply, HOURS), ("We have no portcullis.", "escalate")):
        trained = retrained(SNAPSHOT, [lesson(text, "escalate", "by_hand", written)], None, None)
        assert trained.decider.choose("", text).action == action


def test_embeddings_find_knowledge_in_other_words():
    assert (
        Knowledge(SNAPSHOT, small_embedder()).fitting("Is PayPal or Amex OK?")[0].page
        == "knowledge/payment.md"
    )
    assert Knowledge(SNAPSHOT).fitting("Is PayPal or Amex OK?") == ()
