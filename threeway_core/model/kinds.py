"""What every kind shares: the call `kind(argument, name: value)`, checked by a pydantic model.

A field's annotation tells the language how to read its argument. A field without one of the
marks below takes a constant.
"""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from threeway_core.model.expressions import Attribute
from threeway_core.values import NUMBER, Frozen, ValueType

# What a learned kind's `fit` returns. It is stored as JSON, and a replay never fits again.
Model = dict[str, Any]


@dataclass(frozen=True)
class Reads:
    """The mark of a field of expressions: an `Attribute`, a list, or `{attribute: constant}`."""

    type: ValueType | None = None  # None leaves the type to the attribute's other uses
    sortable: bool = False


@dataclass(frozen=True)
class Names:
    """The mark of a field that names another part of the spec."""

    what: Literal["history", "losses", "stage"]
    also: tuple[str, ...] = ()  # words that the field takes as they are


@dataclass(frozen=True)
class ReadsHistory:
    """The mark of a `PastOnly` field: a number whose bare names are the history's columns."""


@dataclass(frozen=True)
class ByAttribute:
    """The mark of `{name: constant}`, where each name is one of the kind's own attributes."""


@dataclass(frozen=True)
class Secret:
    """The mark of a field that takes `env("NAME")` as well as a constant."""


@dataclass(frozen=True)
class Derived:
    """The mark of a field that is no argument: the language fills it in."""


@dataclass(frozen=True)
class Added:
    """The mark of a field that a released kind gained. Unused, it changes no fingerprint."""


@dataclass(frozen=True)
class PastOnly:
    """An expression that only past cases have. No search for what a decision reads looks in it."""

    attribute: Attribute


Attributes = Annotated[tuple[Attribute, ...], Reads()]
Numbers = Annotated[tuple[Attribute, ...], Reads(NUMBER)]
HistoryName = Annotated[str, Names("history")]
LossesName = Annotated[str, Names("losses")]
StageName = Annotated[str, Names("stage")]


class Kind(Frozen):
    """A source, evaluator, threshold method or strategy, which a spec calls by `keyword`.

    Its fields are the call's arguments, and those in `positional` may be given without a name.
    """

    keyword: ClassVar[str]
    positional: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def options(cls) -> list[str]:
        """The names of the arguments that a call may have."""
        return [name for name, one in cls.model_fields.items() if Derived() not in one.metadata]


def table_of(*kinds: type[Kind]) -> dict[str, Any]:
    """A registry of kinds, by keyword."""
    return {kind.keyword: kind for kind in kinds}
