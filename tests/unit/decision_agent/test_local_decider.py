from statistics import mean

import pytest

from henshin_cli.playbook.folder import read_playbook
from henshin_cli.sample import SAMPLE
from henshin_contracts import Snapshot
from henshin_contracts.playbook import Action
from henshin_decision_agent.local.arguments import arguments_for
from henshin_decision_agent.local.decider import LocalDecider, Taught
from henshin_decision_agent.local.sentences import plain, sentences
from tests.bench.intents import answered, measure, mislabelled, off_the_menu, read
from tests.support.embeddings import small_embedder
from tests.support.harness import shared


@pytest.fixture(scope="module")
def snapshot():
    return read_playbook(SAMPLE / "playbook")


@pytest.fixture(scope="module")
def decider(snapshot):
    return LocalDecider(snapshot)


def with_examples(snapshot, text):
    return Snapshot(files=snapshot.files | {"examples.csv": text})


@pytest.mark.parametrize(
    ("subject", "text", "action", "order"),
    [
        ("Question", "What are your opening hours?", "send_opening_hours", None),
        ("Opening hours", "", "send_opening_hours", None),
        ("質問", "営業時間は？", "send_opening_hours", None),
        ("Question", "Where is my order a-1002?", "send_order_status", "A-1002"),
        ("Order A-1005", "Hi,\n\nWhen will it arrive?\n\nBest,\nAlex", "send_order_status", "A-1005"),
        ("Re: Order A-1005", "Where is my order A-1002?", "send_order_status", "A-1002"),
        ("Where is my order?", "A-1002", "send_order_status", "A-1002"),
        ("", "注文Ａー１００３はいつ届きますか？", "send_order_status", "A-1003"),
        ("Re: Our opening hours", "Thanks!\n\nAlex", "no_reply", None),
    ],
)
def test_a_clear_mail_is_answered(decider, subject, text, action, order):
    choice = decider.choose(subject, text)
    assert (choice.action, choice.arguments.get("order_id")) == (action, order)
    assert 0.5 < choice.confidence <= 1


@pytest.mark.parametrize(
    ("subject", "text", "reason"),
    [
        ("", "Where is my order?", "names no order_id"),
        ("", "Where is my order A-10025?", "names no order_id"),
        ("", "Where is my order A-1002, A-1005?", "more than one order_id (A-1002, A-1005)"),
        ("Opening hours", "Quantum zebras juggle.", "not like any"),
        ("", "I want a refund.", "go to a person"),
        ("", "Where is my order A-1002? When will it arrive? I want a refund.", "something else"),
        ("", "Thanks a lot for your help. Got it, thanks. Why?", "may ask for something"),
        ("Re: Opening hours", "", "no text"),
        ("", "What are your opening hours? " * 200, "too long"),
    ],
    ids=lambda value: value[:30],
)
def test_an_escalation_says_why(decider, subject, text, reason):
    choice = decider.choose(subject, text)
    assert choice.action == "escalate"
    assert reason in choice.reason


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Dear Sir or Madam,\n\nIs it in?\n\nKind regards,\nA. Hale\nHale Ltd\n+44 20 7946", ["Is it in?"]),
        ("Hi, is it in? Thanks!", ["is it in?"]),
        ("Thanks!\n\nRegards,\nAlex\n\nPS it broke", ["PS it broke"]),
        ("Thanks!\n\nRegards,\nAlex\nthe lid was badly cracked", ["the lid was badly cracked"]),
        (
            "ご担当者様\nお世話になっております。山田です。\n在庫は？\nよろしくお願いします。\n山田",
            ["在庫は?"],
        ),
        ("ありがとうございます。\n破損です。", ["破損です。"]),
        ("ありがとうございます。\n返金希望", ["返金希望"]),
        ("Thanks.\nStill broken", ["Still broken"]),
    ],
)
def test_courtesy_is_dropped_and_content_is_kept(text, said):
    assert sentences(plain(text)) == said


def test_arguments_are_typed_and_choices_are_found_by_name():
    arguments = {
        "count": {"type": "integer", "pattern": r"\d+"},
        "colour": {"choices": ["Red", "Dark red"]},
        "note": {"required": False},
    }
    action = Action(description="x", arguments=arguments)
    assert arguments_for(action, "", "3 in dark red, as ordered") == {"count": 3, "colour": "Dark red"}
    unfindable = Action(description="x", arguments={"note": {}})
    assert "no pattern" in arguments_for(unfindable, "", "anything")


def test_a_correction_teaches_but_cannot_leave_the_menu(snapshot):
    corrections = [
        ("Hello,\nWhen can I pop round?", "send_opening_hours"),
        ("When are you open?", "write_reply"),
        ("Where is my order A-1002?", "send_retry_notice"),
    ]
    decider = LocalDecider(snapshot, corrections)
    chosen = [decider.choose("", text).action for text, _ in corrections]
    assert chosen == ["send_opening_hours", "escalate", "escalate"]


@pytest.mark.parametrize(
    "examples",
    [
        "",
        "text,action\n",
        "text,action\nWhen?,send_opening_hours\n",
        "text,action\nWhen?,no_reply\nx,escalate",
    ],
)
def test_too_few_examples_escalate(snapshot, examples):
    choice = LocalDecider(with_examples(snapshot, examples)).choose("", "When are you open?")
    assert choice.action == "escalate"
    assert "too few examples" in choice.reason


def test_ten_examples_an_intent_meet_their_targets():
    folder = shared("intents")
    found, *_ = measure(read(folder / "banking77-train-10.csv"), read(folder / "banking77-test.csv"))
    assert found.accuracy >= 0.72
    assert found.precision >= 0.95
    assert found.coverage >= 0.20


@pytest.fixture(scope="module")
def banking():
    return [read(shared(f"intents/banking77-{name}.csv")) for name in ("train", "test")]


def test_strangers_are_escalated(banking):
    examples, _, queries = off_the_menu(*banking, seed=0, examples=(30,), share=0.25)
    found, *_ = measure(examples, queries)
    assert found.precision >= 0.90
    assert answered(found) >= 0.60


@pytest.mark.parametrize("seed", [0, 1])
def test_wrong_labels_cost_only_their_neighbours(banking, seed):
    examples, _, queries = off_the_menu(*banking, seed=0, examples=(12,), share=0.25)
    clean, spoilt = (measure(rows, queries)[0] for rows in (examples, mislabelled(examples, seed)))
    assert answered(spoilt) >= 0.8 * answered(clean) > 0.3


def test_three_routine_mails_labelled_escalate_do_not_switch_it_off():
    examples, queries = (read(shared(f"intents/odd-{name}.csv")) for name in ("examples", "test"))
    clean = [row for row in examples if row[1] != "escalate"]
    assert answered(measure(examples, queries)[0]) >= 0.9 * answered(measure(clean, queries)[0]) > 0.5


def test_verdicts_on_mail_that_is_mostly_off_the_menu_raise_its_precision(banking):
    precisions = []
    for seed in range(5):
        examples, verdicts, queries = off_the_menu(*banking, seed=seed)
        before, after = (measure(examples, queries, learnt)[0] for learnt in ((), verdicts))
        assert after.precision >= before.precision + 0.05
        assert answered(after) >= 0.2
        precisions.append(after.precision)
    # One draw has some 60 answers, too few to tell 0.86 from 0.92.
    assert mean(precisions) >= 0.88


def test_embeddings_find_the_action_of_a_mail_in_new_words(snapshot, decider):
    text = "Is the showroom shut during weekends?"
    assert decider.choose("", text).action == "escalate"
    by_meaning = LocalDecider(snapshot, embedder=small_embedder())
    assert by_meaning.choose("", text).action == "send_opening_hours"
    assert by_meaning.choose("", "Quantum zebras juggle.").action == "escalate"


def test_a_decision_names_its_guesses_and_points_to_the_nearest_example(snapshot):
    mail = "Does the drawbridge come down before noon?"
    decider = LocalDecider(snapshot, [Taught(f"{mail} Quokka", "send_opening_hours", "abc")])
    how = decider.judge("", mail).deliberation("")
    assert (how.nearest.case, how.guesses[0]) == ("abc", "send_opening_hours")
    assert "uokka" not in how.model_dump_json()
    how = decider.judge("", "Where is my order?").deliberation("")
    assert "send_order_status" in snapshot.files["examples.csv"].splitlines()[how.nearest.line - 1]
    assert not how.unsure
    assert decider.judge("", "Quantum zebras juggle.").unsure


ROUTINE = "What are your opening hours, please?"


@pytest.mark.parametrize(
    ("text", "bases", "action"),
    [
        (ROUTINE, ["unused"] * 3, "send_opening_hours"),
        (ROUTINE, ["denied"], "send_opening_hours"),
        (ROUTINE, ["denied"] * 2, "escalate"),
        ("What are your opening hours?", ["denied"] * 3, "send_opening_hours"),
    ],
)
def test_only_repeated_denials_unlearn_a_routine_mail_and_none_an_example(snapshot, text, bases, action):
    decider = LocalDecider(snapshot, [Taught(text, "escalate", "abc", basis) for basis in bases])
    assert decider.choose("", text).action == action
