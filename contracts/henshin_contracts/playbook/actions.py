"""What may be sent, the data that fills it, and the mail that only a person answers."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from henshin_contracts.message import Scalar
from henshin_contracts.playbook.team import Hours
from henshin_contracts.playbook.values import (
    Address,
    AddressOrDomain,
    Language,
    Name,
    Pattern,
    Priority,
    Section,
    Tag,
)

VALID_DAYS = 14


class Source(Section):
    """Rows that a lookup can read. Each belongs to the address in its `owner` column."""

    description: str = ""
    csv: str = Field(default="", description="A CSV or Excel file inside the playbook folder")
    encoding: str = "utf-8"
    url: str = Field(default="", description="Answers a GET with JSON rows")
    token_from: str = Field(default="", description="The environment variable that holds a bearer token")
    key: str
    owner: str = "email"

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if bool(self.csv) == bool(self.url):
            raise ValueError("give either csv or url")
        if self.csv.startswith("/") or ".." in self.csv.split("/"):
            raise ValueError("csv: write a path inside the playbook folder, such as data/orders.csv")
        if self.url and not re.fullmatch(r"https?://[^/?#@\s{]+(?:[/?][^\s{]*)?", self.url):
            raise ValueError(
                "url: write a plain http(s) address. The key and owner are added to its query, "
                "and credentials come by token_from"
            )
        # A playbook must not be able to send one of Henshin's own secrets somewhere.
        if self.token_from and not re.fullmatch(r"HENSHIN_SOURCE_[A-Z0-9_]+", self.token_from):
            raise ValueError("token_from: name an environment variable that starts with HENSHIN_SOURCE_")
        return self


class Examples(Section):
    encoding: str = Field(default="utf-8", description="Of examples.csv")


class Knowledge(Section):
    documents: bool = Field(default=False, description="Also read text, Word and PDF files, not only .md")


class Attachments(Section):
    """What of a mail's attachments a model may be given."""

    text_to_model: bool = Field(default=False, description="Their text, masked")
    images_to_model: bool = Field(default=False, description="Images and scans, which cannot be masked")


class Argument(Section):
    description: str = ""
    type: Literal["string", "integer", "number", "boolean"] = "string"
    pattern: Pattern | None = Field(
        default=None, description="The whole value must match; `local` searches by it"
    )
    choices: tuple[str, ...] = ()
    required: bool = True

    def accepts(self, value: Scalar) -> bool:
        types = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}
        return (
            type(value) in types[self.type]
            and (not self.choices or value in self.choices)
            and (self.pattern is None or re.fullmatch(self.pattern, str(value)) is not None)
        )


class Lookup(Section):
    source: Name
    by: Name | None = Field(
        default=None, description="The argument that holds the key; else the recipient's own row"
    )


class Action(Section):
    description: str = Field(min_length=1, description="When to choose it. Models read this.")
    version: int = Field(default=1, ge=1)
    languages: tuple[Language, ...] = Field(
        default=(), description="Those that it has templates in, if not all of the mailbox's"
    )
    ask: Literal["always", "earned", "never"] = "always"
    scopes: tuple[Literal["sender", "customers", "segment"], ...] = Field(default=("sender",), min_length=1)
    arguments: dict[Name, Argument] = {}
    lookups: dict[Name, Lookup] = {}
    valid_days: float = Field(
        default=VALID_DAYS, gt=0, le=366, description="A decision older than this is never sent"
    )
    hours: Hours | None = Field(default=None, description="When it may be sent; any time if absent")
    promotional: bool = False
    link: str = Field(default="", description="Where its call to action leads")
    quote: bool | None = Field(
        default=None, description="Quote the mail below the reply. By default only where `ask` is `always`"
    )
    bring_back_days: int | None = Field(
        default=None, ge=1, le=90, description="Business days until an unanswered reply comes back"
    )
    follow_up: Name | None = Field(default=None, description="The action to propose then")


class Rule(Section):
    """What happens to mail that meets every condition given. `words` and `pattern` count as one."""

    reason: str
    words: tuple[str, ...] = ()
    pattern: Pattern | None = None
    senders: tuple[Address, ...] = ()
    domains: tuple[AddressOrDomain, ...] = Field(default=(), description="The sender's, with subdomains")
    recipients: tuple[AddressOrDomain, ...] = Field(default=(), description="In To, Cc or Delivered-To")
    headers: dict[str, Pattern] = Field(default={}, description="By header: a pattern to find in it")
    then: Literal["escalate", "no_reply", "decide"] = Field(
        default="escalate", description="Ask a person, propose no reply, or leave it to the decider"
    )
    automatic: bool = Field(default=False, description="Also show matching automatic mail to a person")
    owner: Name | None = None
    tags: tuple[Tag, ...] = ()
    priority: Priority | None = None
