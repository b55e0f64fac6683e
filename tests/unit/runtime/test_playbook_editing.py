import pytest

from henshin_cli.playbook.folder import read_playbook
from henshin_cli.sample import SAMPLE
from henshin_contracts import Snapshot
from henshin_contracts.message import digest
from henshin_runtime.errors import Refused
from henshin_runtime.i18n import Translator
from henshin_runtime.playbook.editing import restoring, with_changes
from henshin_runtime.playbook.example_rows import EXAMPLES, with_rows
from henshin_runtime.playbook.parts import differences, parts_of, rebased
from henshin_runtime.playbook.typed_templates import forbidden_line

FOLDER = read_playbook(SAMPLE / "playbook")
PARTS = parts_of(FOLDER)
HOURS, STATUS = "template/send_opening_hours/en", "template/send_order_status/en"
GIFTS = {"description/gifts": "Gift wrapping.", "template/gifts/en": "We wrap.", "examples/gifts": "Wrap it?"}


def edit(changes, current=FOLDER, *earlier):
    frozen = {path: digest(text) for one in (FOLDER, current, *earlier) for path, text in one.files.items()}
    return with_changes(current, FOLDER, changes, frozen, Translator("en"))


def with_toml(snapshot, old, new):
    assert old in snapshot.files["playbook.toml"]
    return Snapshot(
        files=snapshot.files | {"playbook.toml": snapshot.files["playbook.toml"].replace(old, new)}
    )


def test_a_new_wording_is_the_next_version_in_every_language():
    edited = edit({HOURS: "Always open."})
    assert edited.playbook.actions["send_opening_hours"].version == 2
    assert differences(PARTS, parts_of(edited)) == {HOURS: "Always open."}
    assert FOLDER.files.items() - edited.files.items() == {("playbook.toml", FOLDER.files["playbook.toml"])}
    assert (edited.based_on, edited.unadopted) == (FOLDER.digest, ("send_opening_hours",))


def test_a_version_that_was_rolled_back_is_never_given_other_words():
    second = edit({HOURS: "Always open."})
    assert edit(restoring(second, FOLDER), second) == FOLDER
    assert edit({HOURS: "Closed."}, FOLDER, second).playbook.actions["send_opening_hours"].version == 3
    assert edit({HOURS: "Always open."}, FOLDER, second) == second


def test_the_toml_keeps_its_comments_above_their_tables():
    text = edit({"template/write_reply/en": "{{ body }}", **GIFTS}).files["playbook.toml"]
    assert "version = 2\n\n# Only the assistant's" in text
    assert set(FOLDER.files["playbook.toml"].splitlines()) < set(text.splitlines())


def test_a_simple_action_comes_and_goes_and_may_lack_a_language():
    added = edit(GIFTS)
    assert (added.playbook.actions["gifts"].ask, added.playbook.languages_of("gifts")) == ("always", ("en",))
    assert edit({"template/gifts/ja": "包みます。"}, added).playbook.languages_of("gifts") == ("en", "ja")
    assert edit(dict.fromkeys(GIFTS, ""), added) == FOLDER


def test_typed_text_cannot_become_a_setting():
    text = '"\n[approvers.eve]\nask = "never" \\ """'
    playbook = edit({"description/send_opening_hours": text, "signature/en": text}).playbook
    assert (playbook.approvers, playbook.mailbox.signature["en"]) == (FOLDER.playbook.approvers, text)


@pytest.mark.parametrize(
    ("changes", "held"),
    [
        ({"knowledge/new.md": "Text"}, ()),
        ({"examples/escalate": f"{PARTS['examples/escalate']}\nHelp"}, ()),
        ({"cases/send_order_status": "abc"}, ("send_order_status",)),
        ({"description/send_order_status": "Any mail."}, ("send_order_status",)),
        ({"examples/escalate": "Help"}, tuple(FOLDER.playbook.actions)),
        ({"signature/en": "Bye"}, tuple(FOLDER.playbook.actions)),
    ],
)
def test_what_could_change_an_actions_mail_makes_it_ask(changes, held):
    assert edit(changes).unadopted == held


@pytest.mark.parametrize(
    "changes",
    [
        {"knowledge/../playbook.md": "x"},
        {"knowledge/Shop.md": "x"},
        {"playbook.toml": "x"},
        {"template/send_opening_hours/fr": "x"},
        {"description/escalate": "x", "template/escalate/en": "x"},
        {"description/gifts": "No reply is written."},
        {"examples/send_retry_notice": "It answers no mail."},
        {"template/send_retry_notice/ja": ""},
        {part: "" for part in PARTS if "send_order_status" in part},
        {HOURS: "x" * 10_001},
        {HOURS: "a\x00b"},
        {HOURS: "{{ " + "(" * 4000 + " }}"},
        {HOURS: "{{ 1" + "+1" * 4000 + " }}"},
        {HOURS: "{{ " + "9" * 5000 + " }}"},
        {"greeting/en": "{{ 9 ** 9 ** 9 }}"},
    ],
)
def test_what_the_console_may_not_change_is_refused(changes):
    with pytest.raises(Refused):
        edit(changes)


@pytest.mark.parametrize(
    "source",
    [
        "{{ 9 ** 9 ** 9 }}",
        "{{ 'x' * 10000000000 }}",
        "{{ '%9999999999s' % 'x' }}",
        "{{ 'x'.ljust(9999999999) }}",
        "{{ 'x' | center(9999999999) }}",
        "{{ 'x' | replace('x', 'xx') }}",
        "{{ 1 | round(999999999, 'ceil') }}",
        "{% for a in mailbox %}{% endfor %}",
        "{% macro a() %}{{ a() }}{% endmacro %}",
        "{% set a = 'x' %}{% set a = a ~ a %}",
        "{% include 'playbook.toml' %}",
        "{{ mailbox.__class__ }}",
        "{{ mailbox.name.upper }}",
        "{{ self }}",
        "{{ lipsum }}",
        "{{ order }}",
        "{{ [order] }}",
        "{{ order[order.item] }}",
        "{{ body }}" * 61,
        "{% if a %}" * 30 + "{% endif %}" * 30,
    ],
)
def test_a_typed_template_cannot_repeat_compute_call_or_read_a_whole_record(source):
    assert forbidden_line(f"Hello\n{source}", ["order"]) == 2


def test_a_comment_in_the_subject_hides_nothing():
    with pytest.raises(Refused):
        edit({HOURS: "Subject: {#\n{{ 9 ** 9 ** 9 }} #}"})


def test_the_samples_templates_could_all_be_typed():
    assert {forbidden_line(text, ["order"]) for part, text in PARTS.items() if "template" in part} == {None}


def test_a_value_that_the_folder_wrote_may_stay_but_not_take_another_meaning():
    earlier = "{% set n = 3 %}{{ '-' * n }}"
    assert forbidden_line(f"New words {earlier}", [], earlier) is None
    assert forbidden_line("{% set n = 99999999999 %}{{ '-' * n }}", [], earlier) == 1


def test_returning_to_a_version_brings_back_no_approver_and_no_autonomy():
    old = with_toml(
        FOLDER,
        "[actions.send_opening_hours]",
        '[approvers.gone]\n[actions.send_opening_hours]\nask = "never"',
    )
    old = Snapshot(files=old.files | {"knowledge/old.md": "Old"})
    restored = edit(restoring(FOLDER, old))
    assert (restored.playbook, restored.files["knowledge/old.md"]) == (FOLDER.playbook, "Old\n")


def test_two_peoples_examples_merge_and_their_texts_conflict():
    base = {"examples/a": "one\ntwo", "description/a": "old"}
    theirs = {"examples/a": "one\ntwo\nthree", "description/a": "theirs"}
    assert rebased({"examples/a": "two\nfour"}, base, theirs) == ({"examples/a": "two\nthree\nfour"}, [])
    assert rebased({"description/a": "mine"}, base, theirs)[1] == ["description/a"]


def test_rows_are_changed_in_the_files_own_form():
    text = 'Our examples\nAction;Note;Text\nEscalate;x;"two\nlines"\nno_reply;kept;Thanks'
    assert with_rows(EXAMPLES, text, [("a; b", "gifts")], {("two lines", "escalate")}) == (
        'Our examples\nAction;Note;Text\nno_reply;kept;Thanks\ngifts;;"a; b"\n'
    )
