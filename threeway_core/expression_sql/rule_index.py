"""Finds the first true one of many conditions without trying each: a bit-vector classifier.

A condition is a union of boxes, and a box allows some stretches of some axes. Each box has a bit.
For each axis, an item looks up the mask of the boxes that allow its stretch. The AND of those
masks has the boxes that are not false, and of these, one that tests a null is unknown.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import prod

from threeway_core import sql
from threeway_core.expression_sql.axes import Axes, AxisTest, IndexAxis, named
from threeway_core.expression_sql.comparisons import (
    Formula,
    Junction,
    Scale,
    formula_of,
    runs_of,
    tests_in,
)
from threeway_core.expression_sql.terms import Term
from threeway_core.model.expressions import Node
from threeway_core.sql.pipeline import Query

FEWEST_CONDITIONS = 100  # fewer are as quick to try one by one, and easier to read
FEWEST_USES = 20  # of a subject, for its search to pay
MOST_BOXES = 32  # of one condition
MOST_CUTS = 10_000  # in one index, whose masks grow with its cuts times its boxes
WORD = 127  # the bits of a HUGEINT, less the sign
_FULL = (1 << WORD) - 1

_Tests = AxisTest | Junction[AxisTest]
_Box = dict[IndexAxis, int]  # the stretches that it allows


@dataclass(frozen=True)
class _Condition:
    number: int
    subjects: list[Node]
    tests: _Tests


class RuleIndex:
    """Some of a list's conditions, as masks. `first_true` is the number of one, or null."""

    def __init__(self, query: Query, conditions: Sequence[_Condition]) -> None:
        self._query = query
        self.numbers = [condition.number for condition in conditions]
        self.readers: dict[Node, list[int]] = defaultdict(list)  # the numbers, by subject
        for condition in conditions:
            for subject in condition.subjects:
                self.readers[subject].append(condition.number)
        cuts: dict[IndexAxis, list[object]] = defaultdict(list)
        for test in (test for one in conditions for test in tests_in(one.tests)):
            cuts[test.axis] += test.cuts
        self._scales = {axis: Scale(found) for axis, found in cuts.items()}
        boxes = [(one, box) for one in conditions for box in self._boxes(one.tests)]
        self._owners = [condition.number for condition, _ in boxes]  # by bit
        words = [[box for _, box in boxes[n : n + WORD]] for n in range(0, len(boxes), WORD)]
        self._stretches = {axis: axis.stretch(query, scale) for axis, scale in self._scales.items()}
        self._possible = self._not_false(words)
        self._blind = list(map(self._testing_nulls, words))
        pairs = zip(self._possible, self._blind, strict=True)
        self.first_true = self._first("true", [(f"{p} & ~{b}", [p, b]) for p, b in pairs])

    @cached_property
    def first_unknown(self) -> Term:
        """The number of the first unknown condition, if that is less than `first_true`."""
        pairs = zip(self._possible, self._blind, strict=True)
        return self._first("unknown", [(f"{p} & {b}", [p, b]) for p, b in pairs])

    def unknown_before(self, winner: Term, groups: Sequence[int]) -> Callable[[Iterable[int]], str]:
        """A function from some numbers to the condition that one of them stands in `winner`'s way.

        One does if it is unknown, comes before it and is of another group. `groups` has the group
        of each number, from 1, and `winner` is at most `first_true`, or one past the last.
        """
        bits: dict[int, int] = defaultdict(int)
        for bit, number in enumerate(self._owners):
            bits[number] |= 1 << bit
        starts = list(accumulate(bits[number].bit_count() for number in range(len(groups) + 1)))
        none = max(groups) + 1
        start = named(self._query, "boxes before", sql.lookup(starts, winner.sql), [winner])
        group = named(self._query, "group", sql.lookup([*groups, none], winner.sql), [winner])
        words = []
        for word, (possible, blind) in enumerate(zip(self._possible, self._blind, strict=True)):
            own = [groups[number - 1] for number in self._owners[word * WORD : (word + 1) * WORD]]
            others = [_mask(one != each for one in own) for each in range(1, none + 1)]
            later = f"least(greatest({(word + 1) * WORD} - {start}, 0), {WORD})"
            found = f"{possible} & {blind} & {sql.lookup(others, group.sql)} & ({_FULL} >> {later})"
            value = sql.case([(f"{possible} & {blind} != 0", found)], "0")
            words.append(named(self._query, "in the way", value, [possible, blind, start]))
        is_any = named(self._query, "is held", f"{' | '.join(map(str, words))} != 0", words)

        def condition(numbers: Iterable[int]) -> str:
            mask = sum(bits[number] for number in numbers)
            masks = ((word, mask >> n * WORD & _FULL) for n, word in enumerate(words))
            found = " | ".join(f"({word} & {own})" for word, own in masks if own)
            return sql.case([(is_any.sql, f"{found} != 0")], "false")

        return condition

    def _boxes(self, tests: _Tests) -> list[_Box]:
        if isinstance(tests, AxisTest):
            return [{tests.axis: self._scales[tests.axis].where(tests.operator, tests.cuts)}]
        sides = list(map(self._boxes, tests.parts))
        if tests.is_or:
            return _united([box for side in sides for box in side])
        boxes, *rest = sides
        for side in rest:
            # An empty box stays, as it is unknown where its axis is.
            boxes = [a | {x: a.get(x, -1) & b[x] for x in b} for a in boxes for b in side]
        return boxes

    def _not_false(self, words: list[list[_Box]]) -> list[Term]:
        """The words of the boxes that allow the item's stretch on each axis where it has one."""
        runs: list[str] = []
        lookups, offset = [], 1
        for boxes in words:
            starts = {}
            for axis in dict.fromkeys(axis for box in boxes for axis in box):
                scale = self._scales[axis]
                sets = (box.get(axis, scale.whole) | 1 << scale.size for box in boxes)  # and null
                runs += (f"{mask:032x}{count}" for mask, count in runs_of(sets, scale.size + 1))
                starts[axis], offset = offset, offset + scale.size + 1
            lookups.append(starts)
        # As a constant, this list would be copied value by value each time that DuckDB plans.
        each = "repeat([unhex(run[:32])::BIT::HUGEINT], run[33:]::INTEGER)"
        table = f"""(SELECT flatten([{each} FOR run IN runs])
      FROM unnest([string_split('{" ".join(runs)}', ' ')]) masks(runs))"""
        masks = named(self._query, "masks", table, self._stretches.values())
        return [
            named(
                self._query,
                "possible",
                " & ".join(f"{masks}[{self._stretches[x]} + {n}]" for x, n in starts.items()),
                [masks],
            )
            for starts in lookups
        ]

    def _testing_nulls(self, boxes: list[_Box]) -> Term:
        """The word of the boxes that test a value which the item lacks."""
        axes = dict.fromkeys(axis for box in boxes for axis in box)
        masks = (
            sql.case([(f"{axis.term} IS NULL", str(_mask(axis in box for box in boxes)))], "0")
            for axis in axes
        )
        value = sql.case([(self._has_null.sql, " | ".join(masks))], "0")
        return named(self._query, "blind", f"({value})::HUGEINT", [self._has_null])

    @cached_property
    def _has_null(self) -> Term:
        condition = sql.any_of(f"{axis.term} IS NULL" for axis in self._scales)
        return named(self._query, "has null", condition, self._stretches.values())

    def _first(self, hint: str, words: list[tuple[str, list[Term]]]) -> Term:
        """The number of the condition that has the lowest set bit."""
        terms = [named(self._query, hint, value, reads) for value, reads in words]
        bit = sql.case(
            (f"{word} != 0", f"{n * WORD + 1} + log2(({word} & -{word})::DOUBLE)::BIGINT")
            for n, word in enumerate(terms)
        )
        return named(self._query, f"first {hint}", sql.lookup(self._owners, bit), terms)


def rule_indexes(
    query: Query,
    conditions: Mapping[int, Node],
    lets: Mapping[str, Node],
    axes_of: Callable[[Node], Axes],
) -> list[RuleIndex]:
    """Indexes of those among the numbered conditions that are worth it, which may be none."""
    formulas = {number: formula_of(expr, lets) for number, expr in conditions.items()}
    subjects = {n: list({test.subject: None for test in tests_in(f)}) for n, f in formulas.items()}
    uses = Counter(subject for found in subjects.values() for subject in found)
    common = [n for n, found in subjects.items() if all(uses[s] >= FEWEST_USES for s in found)]
    if len(common) < FEWEST_CONDITIONS:
        return []
    axes = {subject: axes_of(subject) for subject, count in uses.items() if count >= FEWEST_USES}
    groups: dict[int, list[_Condition]] = defaultdict(list)
    cuts = 0
    for number in common:
        tests = _on_axes(formulas[number], axes)
        if tests and _most_boxes(tests) <= MOST_BOXES:
            cuts += sum(len(test.cuts) for test in tests_in(tests))
            groups[cuts // MOST_CUTS].append(_Condition(number, subjects[number], tests))
    return [RuleIndex(query, group) for group in groups.values()]


def first_true(indexes: Sequence[RuleIndex], others: Mapping[int, str], count: int) -> str:
    """SQL for the number of the first true one of `count` conditions, or else `count + 1`."""
    first = sql.case(((truth, str(number)) for number, truth in others.items()), str(count + 1))
    found = [first, *(index.first_true.sql for index in indexes)]
    return f"least({', '.join(found)})" if indexes else first


def _on_axes(formula: Formula, axes: Mapping[Node, Axes]) -> _Tests | None:
    if not isinstance(formula, Junction):
        return axes[formula.subject].test(formula)
    parts = tuple(filter(None, (_on_axes(part, axes) for part in formula.parts)))
    return Junction(formula.is_or, parts) if len(parts) == len(formula.parts) else None


def _most_boxes(tests: _Tests) -> int:
    if isinstance(tests, AxisTest):
        return 1
    return (sum if tests.is_or else prod)(map(_most_boxes, tests.parts))


def _united(boxes: list[_Box]) -> list[_Box]:
    """The boxes, with one for all those that test only the same axis."""
    alone: dict[IndexAxis, int] = defaultdict(int)
    for [(axis, stretches)] in (box.items() for box in boxes if len(box) == 1):
        alone[axis] |= stretches
    return [{axis: one} for axis, one in alone.items()] + [box for box in boxes if len(box) > 1]


def _mask(flags: Iterable[bool]) -> int:
    return sum(flag << bit for bit, flag in enumerate(flags))
