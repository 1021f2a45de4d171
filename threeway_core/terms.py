"""Compiled expressions, and the rule by which they are compared."""

from dataclasses import dataclass

from threeway_core import sql
from threeway_core.rounding import ABSOLUTE_SLACK, RELATIVE_SLACK, slack
from threeway_core.values import ValueType


@dataclass(frozen=True)
class Term:
    sql: str
    type: ValueType | None  # None is the type of a bare `null`
    layer: int = 0  # the last layer of the query that `sql` reads
    computed: bool = True  # as opposed to a literal or a value as read
    cheap: bool = False  # short enough to write more than once
    finite: bool = True  # false while it may still be NaN or an infinity
    is_sum: bool = False  # so rounding may have left a trace where there should be zero
    constant: object = None  # the value of a literal

    def __str__(self) -> str:
        return self.sql

    @property
    def is_number(self) -> bool:
        return self.type is not None and self.type.name == "number"


def rank(term: Term) -> str:
    """What to order by: an ordered value's place among its levels, or else the value."""
    if term.type and term.type.levels:
        return f"list_position({sql.literal(term.type.levels)}, {term})"
    return term.sql


def tolerance(*terms: Term) -> str:
    """How far apart two computed numbers may be and still be equal."""
    for term in terms:
        # Where the answer matters both sides have the same size, so a literal gives it.
        if isinstance(term.constant, float):
            return sql.literal(slack(term.constant))
    floor, share = sql.literal(ABSOLUTE_SLACK), sql.literal(RELATIVE_SLACK)
    return f"greatest({floor}, {share} * abs({terms[0]}))"


def is_about_zero(term: Term) -> str:
    return f"abs({term}) <= {sql.literal(ABSOLUTE_SLACK)}"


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
