"""What starts a case without a mail, and who it reaches."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from henshin_contracts.message import Scalar
from henshin_contracts.playbook.actions import Action
from henshin_contracts.playbook.values import Name, Section, Zone


def _by_path(table: object) -> object:
    """Flattens TOML's nested tables to dotted paths. One value is short for a list of one."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, object] = {}
    for key, value in table.items():
        if isinstance(inner := _by_path(value), dict):
            flat |= {f"{key}.{path}": values for path, values in inner.items()}
        else:
            flat[key] = value if isinstance(value, list | tuple) else [value]
    return flat


def _ticks(cron: str) -> str:
    if cron:
        from cronsim import CronSim, CronSimError

        try:
            if len(cron.split()) != 5:
                raise CronSimError("Not five fields")
            CronSim(cron, datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f'{error}. Write minute, hour, day, month and weekday: "0 9 * * mon"') from None
    return cron


Values = Annotated[dict[str, Annotated[tuple[Scalar, ...], Field(min_length=1)]], BeforeValidator(_by_path)]


class TriggerField(Section):
    path: str = Field(
        default="", description="Dotted path in the request's body; defaults to the field's name"
    )
    type: Literal["string", "integer", "number", "boolean"] = "string"
    required: bool = True


class Trigger(Section):
    """A webhook or, with `cron`, a schedule. Its fields become the action's arguments by name."""

    description: str = ""
    actions: tuple[Name, ...] = Field(min_length=1)
    fields: dict[Name, TriggerField] = {}
    when: Values = Field(default={}, description="Each of these paths must hold one of its values")
    unless: Values = Field(default={}, description="None of these paths may hold one of its values")
    event_id: tuple[str, ...] = Field(
        default=(), description="Paths that together name an event, for a sender that sets no id header"
    )
    customer: Name | None = Field(
        default=None, description="The field that holds the recipient's customer id"
    )
    customers: str = Field(default="", description="Dotted path of a list of the recipients' customer ids")
    segment: Name | None = None
    once_per: tuple[Name, ...] = Field(default=(), description="One case, for good, for each of their values")
    cron: Annotated[str, AfterValidator(_ticks)] = ""
    timezone: Zone | None = Field(default=None, description="Of `cron`; defaults to the mailbox's")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.cron and (self.fields or self.when or self.unless or self.event_id or not self.segment):
            raise ValueError("a schedule has no request to read: give it a segment, and no fields or paths")
        if sum(map(bool, (self.customer, self.customers, self.segment))) != 1:
            raise ValueError("say who gets the mail: give one of customer, customers and segment")
        for key, name in (("customer", self.customer), *(("once_per", name) for name in self.once_per)):
            if name and not (name in self.fields and self.fields[name].required):
                raise ValueError(f"{key}: there is no required field called {name}")
        return self

    def misfit(self, action: Action) -> str | None:
        """Why this trigger could never lead to the action."""
        scope = "segment" if self.segment else "customers"
        if scope not in action.scopes:
            return f'needs "{scope}" among its scopes'
        for name, argument in action.arguments.items():
            field = self.fields.get(name)
            if field and field.type != argument.type and (field.type, argument.type) != ("integer", "number"):
                return f"takes {name} as {argument.type}, but the field is {field.type}"
            # A segment's column can fill it.
            if field is None and argument.required and len(self.actions) == 1 and not self.segment:
                return f"needs {name}, and the trigger has no such field"
        return None


class Comparison(Section):
    """What a column must satisfy. All that are given must hold, and bounds are inclusive."""

    one_of: tuple[Scalar, ...] | None = None
    none_of: tuple[Scalar, ...] = ()
    min: float | None = None
    max: float | None = None
    min_days_ago: int | None = None
    max_days_ago: int | None = None

    @model_validator(mode="after")
    def _compares(self) -> Self:
        if not self.model_dump(exclude_defaults=True):
            raise ValueError(f"give one of {', '.join(Comparison.model_fields)}")
        return self


class Segment(Section):
    """The owners of a source's rows that match."""

    description: str = ""
    source: Name
    where: dict[str, Comparison | Scalar] = Field(
        default={}, description="By column; a plain value must equal"
    )
