import pytest

from henshin_contracts.playbook import Argument
from henshin_runtime.playbook.arguments import read_argument


@pytest.mark.parametrize(
    ("argument", "typed", "value"),
    [
        (Argument(pattern=r"A-\d{4}", type="string"), " A-1002 ", "A-1002"),
        (Argument(pattern="A-[0-9]{4}"), "Ａ-１００２", "A-1002"),
        (Argument(), "㈱青空", "㈱青空"),
        (Argument(type="integer"), "１２", 12),
        (Argument(type="number"), "1.5", 1.5),
        (Argument(type="boolean"), "No", False),
        (Argument(type="integer"), "twelve", None),
        (Argument(choices=("red",)), "blue", None),
    ],
)
def test_typed_text_becomes_the_value_that_the_argument_takes(argument, typed, value):
    found = read_argument(argument, typed)
    assert (found, type(found)) == (value, type(value))
