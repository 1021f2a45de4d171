"""Interval granules: the cases between two corners. They need no attribute to be monotone."""

from typing import Any

import numpy as np

from threeway_core.errors import ThreewayError
from threeway_core.roughsets.approximations import Approximations, Concept
from threeway_core.roughsets.bounds import BoundRules, between
from threeway_core.roughsets.cones import both_ways, cone_counts
from threeway_core.roughsets.criteria import OrderedTable, heights
from threeway_core.roughsets.rule import Rule, require_support
from threeway_core.roughsets.table import Flags


def interval_granule(table: OrderedTable, low: int, high: int) -> list[int]:
    """The cases, counted from 0, that dominate case `low` and are dominated by case `high`."""
    points = heights(table.axes, len(table))
    outside = (points < points[:, [low]]) | (points > points[:, [high]])
    return np.flatnonzero(~outside.any(axis=0)).tolist()


def approximate_intervals(
    table: OrderedTable, classes: tuple[Any, Any] | None = None
) -> Approximations:
    """Each class, or the range of `classes` from one to another, approximated by intervals."""
    present = _classes_at_each_case(table)

    def concept(first: int, last: int) -> Concept:
        wanted = _range(table, first, last)
        return Concept(wanted[table.labels], ~(present @ ~wanted), present @ wanted)

    if classes is not None:
        return Approximations.of_classes({classes: concept(*_labels(table, classes))})
    return Approximations.of_classes(
        {value: concept(label, label) for label, value in enumerate(table.classes)}
    )


def interval_rules(
    table: OrderedTable, min_support: int = 1, classes: tuple[Any, Any] | None = None
) -> list[Rule]:
    """Certain "between" rules, in which no bound can be dropped or moved out to another case.

    Each case gets a rule for the narrowest range of classes that is certain for it, unless that
    is all of them. With `classes`, the rules cover that range's lower approximation instead.
    """
    require_support(min_support)
    present = _classes_at_each_case(table)
    top = len(table.classes) - 1
    firsts, lasts = present.argmax(axis=1), top - present[:, ::-1].argmax(axis=1)
    if classes is None:
        ranges = sorted(set(zip(firsts.tolist(), lasts.tolist(), strict=True)))
        seeds = {(first, last): (firsts == first) & (lasts == last) for first, last in ranges}
        if top:
            seeds.pop((0, top), None)
    else:
        first, last = _labels(table, classes)
        seeds = {(first, last): (firsts >= first) & (lasts <= last)}
    axes = [side for axis in table.axes for side in (axis, axis.mirrored())]
    rules = []
    for (first, last), cases in seeds.items():
        conclusion = between(table.decision, table.classes[first], table.classes[last])
        search = BoundRules(axes, _range(table, first, last)[table.labels])
        rules += search.covering(np.flatnonzero(cases), conclusion, min_support)
    return rules


def _classes_at_each_case(table: OrderedTable) -> Flags:
    """The classes in [x, x]. Every interval that holds x holds these, so they bound the others."""
    points = both_ways(heights(table.axes, len(table)))
    return cone_counts(points, table.labels, points) > 0


def _range(table: OrderedTable, first: int, last: int) -> Flags:
    labels = np.arange(len(table.classes))
    return (labels >= first) & (labels <= last)


def _labels(table: OrderedTable, classes: tuple[Any, Any]) -> tuple[int, int]:
    for value in classes:
        if value not in table.classes:
            raise ThreewayError(f"`{table.decision}` has no class {value!r}")
    first, last = sorted(map(table.classes.index, classes))
    return first, last
