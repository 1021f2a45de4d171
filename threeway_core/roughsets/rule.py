"""Rules as people read them."""

from dataclasses import dataclass
from typing import Any, Literal

from threeway_core.errors import ThreewayError

Relation = Literal["=", ">=", "<=", "between", "includes", "excludes"]


@dataclass(frozen=True)
class Condition:
    """A test of one attribute. The value of `between` is a pair, and both ends count.

    `part` is the end of an interval ("low" or "high") or the label in a fuzzy set that is tested.
    """

    attribute: str
    relation: Relation
    value: Any
    part: str | None = None

    @property
    def subject(self) -> str:
        """What is tested, such as `age` or `price[low]`."""
        return self.attribute if self.part is None else f"{self.attribute}[{self.part}]"

    @property
    def test(self) -> str:
        """The relation and the value in words, such as `between 1 and 3`."""
        if self.value is None:
            return "is missing"
        values = self.value if self.relation == "between" else [self.value]
        return f"{self.relation} {' and '.join(map(shown, values))}"

    def __str__(self) -> str:
        return f"{self.subject} {self.test}"


@dataclass(frozen=True)
class Rule:
    """A decision rule: `matched` cases meet its conditions, and `support` its conclusion too."""

    conditions: tuple[Condition, ...]
    conclusion: Condition
    support: int
    matched: int

    @property
    def confidence(self) -> float:
        """The share of the matched cases that meet the conclusion."""
        return self.support / self.matched

    @property
    def premise(self) -> str:
        """The conditions in words, joined by `and`."""
        return " and ".join(map(str, self.conditions)) or "true"

    def __str__(self) -> str:
        return f"if {self.premise} then {self.conclusion}"


def shown(value: Any) -> str:
    """A value as a rule prints it: `true` for True, and `3` for 3.0."""
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def require_support(min_support: int) -> None:
    """Raise `ThreewayError` unless `min_support` is at least 1."""
    if min_support < 1:
        raise ThreewayError(f"min_support must be at least 1; got {min_support}")
