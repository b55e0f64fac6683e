import tomllib

from hypothesis import given
from hypothesis import strategies as st

from henshin_cli.playbook.merge import merged_lines, merged_toml

TEXTS = st.lists(st.sampled_from("abcde")).map(lambda lines: "".join(f"{line}\n" for line in lines))
BASE = '[actions.a]\ndescription = "A"\n\n# About b.\n[actions.b]\ndescription = "B"\n'


@given(TEXTS, TEXTS)
def test_a_change_on_one_side_is_the_result(base, changed):
    assert merged_lines(base, changed, base) == merged_lines(base, base, changed) == changed


@given(TEXTS, TEXTS, TEXTS, TEXTS)
def test_no_new_line_of_either_side_is_lost(base, start, end, theirs):
    lines = merged_lines(base, f"{start}ours\n{end}", f"{theirs}theirs\n").splitlines()
    assert {"ours", "theirs"} <= set(lines)


def test_changes_to_different_lines_join():
    assert merged_lines("a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n") == "A\nb\nC\n"


def test_keys_merge_and_comments_stay_where_they_were():
    ours = BASE.replace('"B"', '"Mine"  # Why.')
    theirs = '[actions.b]\ndescription = "B"\nversion = 2\n[actions.c]\ndescription = "C"\n'
    merged = merged_toml(BASE, ours, theirs)
    assert tomllib.loads(merged) == tomllib.loads(theirs.replace('"B"', '"Mine"'))
    assert '# About b.\n[actions.b]\ndescription = "Mine"  # Why.\nversion = 2\n' in merged


def test_one_key_changed_on_both_sides_keeps_both_values():
    merged = merged_toml(BASE, BASE.replace('"A"', '"Mine"'), BASE.replace('"A"', '"Theirs"'))
    assert (
        '<<<<<<< folder\ndescription = "Mine"\n=======\ndescription = "Theirs"\n>>>>>>> console\n' in merged
    )
