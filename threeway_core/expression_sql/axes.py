"""Places an item's value among all the constants that it is compared with, by a binary search."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from threeway_core import sql
from threeway_core.expression_sql.comparisons import Comparison, Junction, Scale
from threeway_core.expression_sql.terms import Term, compare, rank
from threeway_core.sql.pipeline import Query
from threeway_core.values import NUMBER, utc


@dataclass(frozen=True, eq=False)
class IndexAxis:
    """A value, and the comparison by which it passes a cut.

    A computed number is equal to every cut that is near enough, so it has two places: past the
    cuts that it has reached (`>=`), and past those that it has left behind (`>`).
    """

    term: Term
    passes: Literal["exactly", ">=", ">"] = "exactly"

    def stretch(self, query: Query, scale: Scale) -> Term:
        """The stretch of `scale` that the value is in, or `scale.size` where it is null."""
        cuts, value = scale.cuts, self.term
        place = Term("1", NUMBER, value.layer)  # among the stretches told apart so far, from 1
        for depth in reversed(range(len(cuts).bit_length())):
            middles = range((1 << depth) - 1, 1 << len(cuts).bit_length(), 2 << depth)
            probes = [cuts[min(middle, len(cuts) - 1)] for middle in middles]
            cut = replace(place, sql=sql.lookup(probes, place.sql), type=value.type)
            if self.passes == "exactly":
                stays = f"({cut} > {value})"
            else:
                cut = named(query, "cut", cut.sql, [cut])
                stays = compare(cut, ">" if self.passes == ">=" else ">=", value)
            place = named(query, "place", f"2 * {place} - {stays}::BIGINT", [cut])
        passed = f"least({place} - 1, {len(cuts)})"
        stretch = f"2 * {passed}"
        if self.passes == "exactly":
            stretch += f" - ({value} = {sql.lookup(cuts, f'greatest({passed}, 1)')})::BIGINT"
        is_null = [(f"{value} IS NULL", str(scale.size))]
        return named(query, "stretch", sql.case(is_null, stretch), [place])


@dataclass(frozen=True)
class AxisTest:
    """A comparison of an axis with some of its cuts."""

    axis: IndexAxis
    operator: str
    cuts: tuple[Any, ...]


class Axes:
    """The axes of one compiled expression."""

    def __init__(self, term: Term, timezone: str) -> None:
        self._term, self._timezone = term, timezone
        self._exact, self._reached, self._left = (
            IndexAxis(term),
            IndexAxis(term, ">="),
            IndexAxis(term, ">"),
        )
        self._rank = IndexAxis(replace(term, sql=rank(term), type=NUMBER))

    def test(self, comparison: Comparison) -> AxisTest | Junction[AxisTest] | None:
        """The same comparison on these axes, or None where they cannot make it."""
        kind, operator, values = self._term.type, comparison.operator, comparison.values
        if kind is None:
            return None
        if self._term.is_number and self._term.computed:
            return self._tolerant(operator, values)
        if kind.levels and operator not in ("=", "!="):
            return AxisTest(self._rank, operator, (kind.levels.index(values[0]) + 1,))
        if kind.is_time:
            # Only DuckDB says what a time on the zone's clocks is.
            if self._timezone != "UTC" and not all(
                datetime.fromisoformat(v).tzinfo for v in values
            ):
                return None
            values = tuple(map(utc, values))
        return AxisTest(self._exact, operator, values)

    def _tolerant(self, operator: str, values: tuple[Any, ...]) -> AxisTest | Junction[AxisTest]:
        if operator not in ("=", "!="):
            return AxisTest(
                self._reached if operator in (">=", "<") else self._left, operator, values
            )
        sides, is_equal = (">=", "<=") if operator == "=" else ("<", ">"), operator == "="
        each = (
            Junction(not is_equal, tuple(self._tolerant(side, (value,)) for side in sides))
            for value in values
        )
        return Junction(is_equal, tuple(each))


def named(query: Query, hint: str, value: str, reads: Iterable[Term]) -> Term:
    """A new column of whole numbers, in the first layer after the terms that it reads."""
    name, layer = query.name(hint, value, after=max(term.layer for term in reads))
    return Term(name, NUMBER, layer, cheap=True)
