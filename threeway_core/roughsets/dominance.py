"""Dominance-based rough sets (DRSA), and their variable-consistency form (VC-DRSA)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from threeway_core.roughsets.approximations import Approximations, Concept
from threeway_core.roughsets.bounds import BoundRules
from threeway_core.roughsets.cones import cone_counts
from threeway_core.roughsets.criteria import Axis, OrderedTable, heights
from threeway_core.roughsets.rule import Condition, Rule, require_support
from threeway_core.roughsets.table import Flags, Integers
from threeway_core.roughsets.target import Consistency


class _Union(NamedTuple):
    """The classes from one class up, or from one class down."""

    name: Condition
    axes: list[Axis]
    members: Flags
    lower: Flags
    support: Integers  # How many members each case's cone has.


def approximate_dominance(
    table: OrderedTable, consistency: float = 1, epsilon: float | None = None
) -> Approximations:
    """The unions of classes, under keys such as `(">=", "good")` and `("<=", "bad")`.

    The positive region is the cases that are in no union's boundary.
    """
    concepts = {}
    positive = np.ones(len(table), np.bool_)
    for upward, downward in _unions(table, Consistency(consistency, epsilon)):
        for union, rest in (upward, downward), (downward, upward):
            key = union.name.relation, union.name.value
            concepts[key] = Concept(union.members, union.lower, ~rest.lower)
        positive &= upward.lower | downward.lower
    return Approximations(concepts, positive)


def dominance_rules(
    table: OrderedTable, min_support: int = 1, consistency: float = 1, epsilon: float | None = None
) -> list[Rule]:
    """The "at least" and "at most" rules that cover each union's lower approximation."""
    require_support(min_support)
    allowed = Consistency(consistency, epsilon)
    rules = []
    for pair in _unions(table, allowed):
        for union in pair:
            seeds = np.flatnonzero(union.lower)
            widest_first = seeds[np.argsort(-union.support[seeds], kind="stable")]
            search = BoundRules(union.axes, union.members, allowed)
            rules += search.covering(widest_first, union.name, min_support)
    return rules


def _unions(table: OrderedTable, consistency: Consistency) -> Iterator[tuple[_Union, _Union]]:
    """For each step between two classes, the union above it and the union below it."""
    points = heights(table.axes, len(table))
    better = cone_counts(points, table.labels, points)
    worse = cone_counts(-points, table.labels, -points)
    mirrored = [axis.mirrored() for axis in table.axes]

    def union(name: Condition, axes: list[Axis], cones: Integers, classes: Flags) -> _Union:
        members = classes[table.labels]
        right, wrong = cones[:, classes].sum(axis=1), cones[:, ~classes].sum(axis=1)
        lower = members & consistency.allows(right, wrong, int((~members).sum()))
        return _Union(name, axes, members, lower, right)

    for step in range(1, len(table.classes)):
        above = np.arange(len(table.classes)) >= step
        yield (
            union(Condition(table.decision, ">=", table.classes[step]), table.axes, better, above),
            union(
                Condition(table.decision, "<=", table.classes[step - 1]), mirrored, worse, ~above
            ),
        )
