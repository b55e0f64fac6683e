"""The tool that does exact arithmetic. Python parses the expression, and nothing executes it."""

import ast
import operator
import re
import unicodedata
from collections.abc import Callable
from decimal import Context, Decimal, Inexact
from fractions import Fraction

from pydantic_ai import RunContext

from henshin_contracts.chat import ToolEnded
from henshin_decision_agent.assistant.context import AssistantContext
from henshin_decision_agent.assistant.toolbox import Toolbox
from henshin_runtime.errors import Refused

LONGEST_EXPRESSION = 500
MOST_DIGITS = 300
_BEYOND = 10**MOST_DIGITS
_SHOWN_DIGITS = 20

_SIGNS = str.maketrans({"×": "*", "÷": "/", "−": "-", "^": "**"})
_NUMBER = re.compile(r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+")


def _unreadable() -> Refused:
    return Refused(
        "bad_expression", "Write only numbers, brackets and + - * / // % **, such as (3 + 4.5) * 2."
    )


def _too_large() -> Refused:
    return Refused("too_large", f"A number can have {MOST_DIGITS} digits, above and below the fraction bar.")


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent.denominator != 1:
        raise Refused("not_exact", "An exponent must be a whole number, or the result would not be exact.")
    bits = max(abs(base.numerator), base.denominator).bit_length() - 1
    if bits * abs(exponent) > _BEYOND.bit_length():
        raise _too_large()
    return base**exponent.numerator


_OPERATIONS: dict[type[ast.operator], Callable[[Fraction, Fraction], Fraction | int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}


def evaluate(expression: str) -> Fraction:
    if len(expression) > LONGEST_EXPRESSION:
        raise Refused("too_large", f"An expression can have {LONGEST_EXPRESSION} characters.")
    # Compatibility forms would turn 2² into 22, so only full-width ones are read.
    narrow = (unicodedata.normalize("NFKC", c) if "！" <= c <= "～" else c for c in expression)
    text = " ".join("".join(narrow).translate(_SIGNS).split())
    if not re.fullmatch(r"[0-9.,+*/%() -]+", text):
        raise _unreadable()
    # Quoted, a number reaches us as it was written and not as a float.
    quoted = _NUMBER.sub(lambda number: f"('{number[0].replace(',', '')}')", text)
    try:
        return _value(ast.parse(quoted, mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise _unreadable() from None
    except ZeroDivisionError:
        raise Refused("division_by_zero", "The expression divides by zero.") from None


def _value(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(value=str(number)):
            value = Fraction(number)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
            value = _value(node.operand) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp() if type(node.op) in _OPERATIONS:
            value = Fraction(_OPERATIONS[type(node.op)](_value(node.left), _value(node.right)))
        case _:
            raise _unreadable()
    if max(abs(value.numerator), value.denominator) >= _BEYOND:
        raise _too_large()
    return value


def written(value: Fraction) -> dict[str, str]:
    """A decimal where one is exact; otherwise the fraction, with a rounded decimal beside it."""
    above, below = Decimal(value.numerator), Decimal(value.denominator)
    try:
        return {"exact": f"{Context(5 * MOST_DIGITS, traps=[Inexact]).divide(above, below):f}"}
    except Inexact:
        return {"exact": str(value), "about": f"{Context(_SHOWN_DIGITS).divide(above, below):f}"}


def add_to(toolbox: Toolbox) -> None:
    @toolbox.tool
    async def calculator(context: RunContext[AssistantContext], expression: str) -> dict[str, str]:
        """Exact arithmetic with numbers, brackets and + - * / // % **. Write 8 percent as 0.08."""
        deps = context.deps
        # The result of [CARD_1] + 1 would tell the model the card. A long amount can be masked too, though.
        results = (one for one in deps.parts if isinstance(one, ToolEnded) and one.tool == "calculator")
        amounts = " ".join([deps.text, *(str(one.result) for one in results)])
        if any(value not in amounts for value in deps.mask.hidden_in(expression)):
            raise Refused("masked", "A masked number counts only if the person typed it in this request.")
        return written(evaluate(expression))
