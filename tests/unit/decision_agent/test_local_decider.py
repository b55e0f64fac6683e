import pytest

from henshin_cli.playbook.folder import read_playbook
from henshin_cli.sample import SAMPLE
from henshin_contracts import Snapshot
from henshin_contracts.playbook import Action
from henshin_decision_agent.local.arguments import arguments_for
from henshin_decision_agent.local.decider import LocalDecider
from henshin_decision_agent.local.sentences import plain, sentences
from tests.bench.intents import measure, read, with_strangers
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


def test_strangers_are_escalated():
    train, test = (read(shared(f"intents/banking77-{name}.csv")) for name in ("train", "test"))
    found, *_ = measure(*with_strangers(train, test, actions=20, seed=0))
    assert found.precision >= 0.90
    assert found.coverage >= 0.60
