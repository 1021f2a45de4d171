"""Finds the inputs that no row of a decision table fits, and the rows that earlier ones hide.

Each input is cut into stretches by the constants in its cells. A search picks a stretch for one
input after another, until no earlier row is left that would take the item. A cell that compares
with anything else may or may not fit, so it opens no gap and hides no row.
"""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from threeway_core.bits import bits_of
from threeway_core.expression_sql.comparisons import (
    Formula,
    Junction,
    Scale,
    formula_of,
    runs_of,
    tests_in,
)
from threeway_core.model.decision_tables import TableDefinition
from threeway_core.model.expressions import Apply, Column, Constant, Node, resolved
from threeway_core.policy import Policy
from threeway_core.sql.zones import local
from threeway_core.values import BOOLEAN, TEXT, ValueType, utc
from threeway_dsl.formatting.unparse import unparse, unparse_value

_MOST_GAPS = 3
_MOST_STEPS = 200_000  # of the search for gaps. That for one row has a hundredth of them.
_BOUNDED = {"month": range(1, 13), "day": range(1, 32), "weekday": range(1, 8), "hour": range(24)}
_WHOLE = {*_BOUNDED, "band", "year", "floor", "ceil", "length"}
_WHOLE |= {f"{unit}s_between" for unit in ("day", "month", "year")}


class _TooLongError(Exception):
    """The search was given up."""


class _Input:
    """One input of a table: its stretches, then one for null, and the rows that each allows."""

    def __init__(self, policy: Policy, expr: Node, kind: ValueType, cells: list[Formula]) -> None:
        self._label, self._zone = unparse(expr, policy.items.name), policy.dialect.timezone
        self._kind = policy.types.get(expr, kind) if isinstance(expr, Column) else kind
        self._expr, self._is_null = expr, Apply(function="is null", operands=(expr,))
        tests = [test for cell in cells for test in tests_in(cell) if test.subject == expr]
        self._is_named = kind == TEXT and all(test.operator in ("=", "!=") for test in tests)
        meant = resolved(expr, policy.lets)
        self._function = meant if isinstance(meant, Apply) else None
        self._all = self._all_values()
        cuts = [self._cut(value) for test in tests for value in test.values]
        self._scale = Scale([*cuts, *self._all])
        self.known = sum(1 << n for n in range(self._scale.size) if self._has_values(n))
        self._null = 1 << self._scale.size
        self.fits = [self._where(cell, unknown=0) & (self.known | self._null) for cell in cells]
        takes = [self._where(cell, unknown=self._null) for cell in cells]
        self.rows = [
            mask for mask, length in runs_of(takes, self._scale.size + 1) for _ in range(length)
        ]

    def _all_values(self) -> list[Any]:
        """Every value that it can have, where those are few."""
        if self._kind == BOOLEAN:
            return [False, True]
        if self._function and self._function.function == "band":
            return list(range(len(self._function.operands)))
        bounds = _BOUNDED.get(self._function.function, ()) if self._function else ()
        return list(bounds or range(len(self._kind.levels)))

    def _cut(self, value: Any) -> Any:
        if self._kind.levels:
            return self._kind.levels.index(value)
        return utc(value, self._zone) if self._kind.is_time else value

    def _has_values(self, stretch: int) -> bool:
        cuts, index = self._scale.cuts, stretch // 2
        if self._all:
            return stretch % 2 == 1 and cuts[index] in self._all
        if self._is_named:
            return stretch % 2 == 1 or index == len(cuts)  # the last is every other text
        if stretch % 2 or not 0 < index < len(cuts):
            return True
        low, high = cuts[index - 1 : index + 1]
        if self._kind.name == "date":
            return bool(high - low > timedelta(hours=25))
        return not (self._function and self._function.function in _WHOLE) or low // 1 + 1 < high

    def _where(self, cell: Formula, unknown: int) -> int:
        """The stretches where a cell is true, with `unknown` if it is so for a null."""
        if isinstance(cell, Junction):
            found = 0 if cell.is_or else self._scale.whole | self._null
            for part in (self._where(part, unknown) for part in cell.parts):
                found = found | part if cell.is_or else found & part
            return found
        if cell.subject == self._is_null:
            return self._null if cell.operator == "=" else self._scale.whole
        return self._scale.where(cell.operator, list(map(self._cut, cell.values))) | unknown

    def describe(self, stretch: int, among: int) -> str:
        """A stretch in words, with its neighbours that the same of the rows `among` allow."""
        cuts, allowed = self._scale.cuts, self.rows[stretch] & among
        if all(self.rows[other] & among == allowed for other in bits_of(self.known)):
            return ""
        if self._is_named or self._all:
            if stretch % 2 == 0:
                return f"any other {self._label}"
            return f"{self._label} = {self._text(cuts[stretch // 2])}"
        low = high = stretch
        while low > 0 and self.rows[low - 1] & among == allowed:
            low -= 1
        while high < self._scale.size - 1 and self.rows[high + 1] & among == allowed:
            high += 1
        if low == high and low % 2:
            return f"{self._label} = {self._text(cuts[low // 2])}"
        ends = [(">=" if low % 2 else ">", (low - 1) // 2), ("<=" if high % 2 else "<", high // 2)]
        words = (f"{self._label} {s} {self._text(cuts[n])}" for s, n in ends if 0 <= n < len(cuts))
        return " and ".join(words)

    def _text(self, cut: Any) -> str:
        if isinstance(cut, datetime):
            cut = f"{local(cut, self._zone):%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")
        return unparse_value(self._kind.levels[cut] if self._kind.levels else cut)


class _Coverage:
    """The searches in one table."""

    def __init__(self, policy: Policy, table: TableDefinition) -> None:
        kinds = dict(table.inputs)
        owners: dict[Node, Node] = {
            Apply(function="is null", operands=(expr,)): expr for expr in kinds
        }
        owners |= {expr: expr for expr in kinds}
        cells: dict[Node, list[list[Formula]]] = {e: [[] for _ in table.rows] for e in kinds}
        self._sure = (1 << len(table.rows)) - 1  # the rows whose cells are all understood
        for number, row in enumerate(table.rows):
            for test in row.operands if isinstance(row, Apply) and row.function == "and" else [row]:
                formula = formula_of(test, policy.lets)
                if (subject := next(tests_in(formula)).subject) in owners:
                    cells[owners[subject]][number].append(formula)
                elif test != Constant(value=True):
                    self._sure &= ~(1 << number)
        self._count, self._steps = len(table.rows), 0
        self._inputs = [
            _Input(policy, expr, kind, [Junction(False, tuple(cell)) for cell in cells[expr]])
            for expr, kind in kinds.items()
        ]

    def gaps(self) -> list[str]:
        """Some conditions under which no row fits."""
        found: dict[str, None] = {}
        self._steps, known = _MOST_STEPS, [one.known for one in self._inputs]
        with suppress(_TooLongError):
            for way in self._ways(known, (1 << self._count) - 1, set()):
                words = (one.describe(*step) for one, step in zip(self._inputs, way, strict=False))
                found[" and ".join(filter(None, words)) or "known values"] = None
                self._steps -= _MOST_STEPS // 100  # as the words take long to find
                if len(found) == _MOST_GAPS:
                    break
        return list(found)

    def dead_rows(self) -> Iterator[tuple[int, bool]]:
        """The number of each row that gives no item its value, and whether it fits none at all."""
        for row in range(self._count):
            self._steps, fits = _MOST_STEPS // 100, [one.fits[row] for one in self._inputs]
            earlier = self._sure & (1 << row) - 1
            with suppress(_TooLongError):
                if not all(fits) or next(self._ways(fits, earlier, set()), None) is None:
                    yield row + 1, not all(fits)

    def _ways(
        self, within: list[int], rows: int, tried: set[tuple[int, int]]
    ) -> Iterator[list[tuple[int, int]]]:
        """The ways past all of `rows`: for the next inputs, a stretch and the rows left before."""
        if not rows:
            yield []
        elif within and (len(within), rows) not in tried:
            tried.add((len(within), rows))
            masks = self._inputs[-len(within)].rows
            for stretch in bits_of(within[0]):
                self._steps -= 1
                if self._steps < 0:
                    raise _TooLongError
                for rest in self._ways(within[1:], rows & masks[stretch], tried):
                    yield [(stretch, rows), *rest]


def table_warnings(policy: Policy) -> Iterator[tuple[Hashable, str, str]]:
    """The place, message and hint of each gap and each dead row in the decision tables."""
    for name, table in policy.tables.items():
        coverage = _Coverage(policy, table)
        for gap in coverage.gaps():
            message = f"`{name}` has a gap: no row fits {gap}"
            yield ("let", name), message, "it is null there; add a row, or a last one of `any`s"
        for number, fits_nothing in coverage.dead_rows():
            if fits_nothing:
                yield (
                    ("row", name, number),
                    "this row never fits",
                    "no value meets one of its cells",
                )
            else:
                message = "this row is hidden: the rows before it take every item that it fits"
                yield ("row", name, number), message, "the first row wins: move it up, or remove it"
