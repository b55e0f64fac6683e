"""The pairs of question and reply that the finder takes, and the answers that it gives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from numpy.typing import NDArray

Embed = Callable[[Sequence[str]], NDArray[Any]]
"""A row of length one for each text."""

HeldBack = Literal["needs_source", "just_changed"]

ENOUGH_CUSTOMERS = 3
"""An answer recurs once this many different customers got it."""


@dataclass(frozen=True, slots=True)
class Pair:
    """A customer's mail and a person's reply to it, both without quoted history."""

    question: str
    reply: str
    customer: str
    """The address that got the reply."""
    at: datetime
    language: str
    """Of the reply."""
    name: str = ""
    """The customer's display name."""
    author: str = ""
    """The name of the colleague who replied."""
    interim: bool = False
    """Whether the team replied again before the matter was closed."""


@dataclass(frozen=True)
class Answer:
    name: str
    """Valid as an action's name, and unlike the other answers'."""
    description: str
    texts: dict[str, str]
    """By language, the newest wording as plain text, without greeting and signature.

    It is empty where `held_back` is set.
    """
    pairs: tuple[int, ...]
    """The positions of the pairs that got this answer, oldest first."""
    customers: int
    held_back: HeldBack | None = None
    """Why it cannot be a template: it differs by customer, or only its last use has a new figure."""
    outline: str = ""
    """Of an answer that is held back: its words, with a gap for each that differs."""


@dataclass(frozen=True)
class Findings:
    answers: tuple[Answer, ...]
    """The most used first."""
    holding: frozenset[int]
    """Pairs whose reply answers nothing, such as "let me check". Those in neither got a one-off answer."""


def count_customers(pairs: Iterable[Pair]) -> int:
    return len({customer_of(pair) for pair in pairs})


def customer_of(pair: Pair) -> str:
    """Tells who a customer is: by a full name if there is one, since a person may have several addresses."""
    words = sorted(pair.name.casefold().replace(",", " ").split())
    full = len(words) > 1 or (not pair.name.isascii() and len(pair.name) > 3)
    return "".join(sorted("".join(words))) if full else pair.customer
