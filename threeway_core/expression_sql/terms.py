"""Compiled expressions, and the rule by which they are compared."""

from collections.abc import Sequence
from dataclasses import dataclass

from threeway_core import sql
from threeway_core.rounding import ABSOLUTE_SLACK, RELATIVE_SLACK, slack
from threeway_core.values import ValueType

LARGEST_NOISE = 0.25  # floats hold whole numbers exactly, so noise never makes two of them equal


@dataclass(frozen=True)
class Term:
    """A compiled expression: its SQL, its type, and what is known of its value."""

    sql: str
    type: ValueType | None  # None is the type of a bare `null`
    layer: int = 0  # the last layer of the query that `sql` reads
    computed: bool = True  # as opposed to a literal or a value as read
    cheap: bool = False  # short enough to write more than once
    finite: bool = True  # false while it may still be NaN or an infinity
    is_sum: bool = False  # so rounding may have left a trace where there should be zero
    constant: object = None  # the value of a literal
    noise: "Term | None" = None  # how far sums that cancel may have moved it; cheap if it is

    def __str__(self) -> str:
        return self.sql

    @property
    def is_number(self) -> bool:
        """Whether its type is `number`."""
        return self.type is not None and self.type.name == "number"


def rank(term: Term) -> str:
    """SQL to order by: an ordered value's position among its levels, or else the value."""
    if term.type and term.type.levels:
        return f"list_position({sql.literal(term.type.levels)}, {term})"
    return term.sql


def tolerance(*terms: Term) -> str:
    """SQL for how far apart two computed numbers may be and still be equal."""
    # Where the answer matters both sides have the same size, so a literal gives it.
    sizes = [term.constant for term in terms if isinstance(term.constant, float)]
    if sizes:
        return _or_noise([sql.literal(slack(sizes[0]))], terms)
    floor, share = sql.literal(ABSOLUTE_SLACK), sql.literal(RELATIVE_SLACK)
    return _or_noise([floor, f"{share} * abs({terms[0]})"], terms)


def is_about_zero(term: Term) -> str:
    """The condition that a sum, or a number that was made from one, is zero on paper."""
    floors = [sql.literal(ABSOLUTE_SLACK)] if term.is_sum else []
    return f"abs({term}) <= {_or_noise(floors, [term])}"


def _or_noise(bounds: list[str], terms: Sequence[Term]) -> str:
    if noise := " + ".join(term.noise.sql for term in terms if term.noise):
        bounds = [*bounds, f"least({noise}, {sql.literal(LARGEST_NOISE)})"]
    return f"greatest({', '.join(bounds)})" if len(bounds) > 1 else bounds[0]


def compare(left: Term, operator: str, right: Term) -> str:
    """A comparison that agrees with arithmetic on paper. Both terms must be cheap."""
    if not (left.is_number and right.is_number and (left.computed or right.computed)):
        if operator in ("=", "!="):
            return f"({left} {operator} {right})"
        return f"({rank(left)} {operator} {rank(right)})"
    room = tolerance(left, right)
    if operator in ("=", "!="):
        return f"(abs({left} - {right}) {'<=' if operator == '=' else '>'} {room})"
    sign = "-" if operator in (">=", "<") else ""
    return f"({left} - {right} {operator} {sign}{room})"
