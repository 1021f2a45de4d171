"""Lower and upper approximations of each class, and how much each attribute matters to them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from threeway_core.errors import ThreewayError
from threeway_core.roughsets.partitions import DistinctRows, Partition, indiscernible
from threeway_core.roughsets.table import DecisionTable, Flags, Numbers


@dataclass(frozen=True, eq=False)
class Concept:
    """A set of cases and its approximations. Each is a flag a case, in the table's order."""

    members: Flags
    lower: Flags
    upper: Flags

    @property
    def boundary(self) -> Flags:
        """The cases in the upper approximation but not in the lower."""
        return self.upper & ~self.lower

    @property
    def negative(self) -> Flags:
        """The cases outside the upper approximation."""
        return ~self.upper

    @property
    def accuracy(self) -> float:
        """The lower approximation's size over the upper's: 1 for a set with no boundary."""
        return float(self.lower.sum() / self.upper.sum()) if self.upper.any() else 1.0


@dataclass(frozen=True, eq=False)
class Approximations:
    """The approximated concepts, and the cases that the attributes classify."""

    concepts: Mapping[Any, Concept]
    positive: Flags

    @classmethod
    def of_classes(cls, concepts: Mapping[Any, Concept]) -> "Approximations":
        """Approximations whose positive region is the union of the lower ones."""
        return cls(concepts, np.logical_or.reduce([each.lower for each in concepts.values()]))

    @property
    def dependency(self) -> float:
        """The positive region's share of the cases, also called the quality of approximation."""
        return float(self.positive.mean())


def approximate(table: DecisionTable, alpha: float = 1, beta: float = 0) -> Approximations:
    """Each class approximated by the blocks of equal cases. The defaults are Pawlak's."""
    equal = indiscernible(table)
    sizes = equal.totals()
    return by_share(table, lambda label: equal.totals(table.labels == label) / sizes, alpha, beta)


def by_share(
    table: DecisionTable, share: Callable[[int], Numbers], alpha: float, beta: float
) -> Approximations:
    """Approximations from the share that a class, given by its label, has of each granule."""
    if not 0 <= beta < alpha <= 1:
        raise ThreewayError(f"thresholds need 0 ≤ beta < alpha ≤ 1; got alpha {alpha}, beta {beta}")
    concepts = {}
    for label, value in enumerate(table.classes):
        shares = share(label)
        concepts[value] = Concept(table.labels == label, shares >= alpha, shares > beta)
    return Approximations.of_classes(concepts)


def significance(table: DecisionTable) -> dict[str, float]:
    """For each attribute, how far the dependency drops without it."""
    drops = cases_lost_without(DistinctRows.of(table))
    return {name: drop / len(table) for name, drop in zip(table.attributes, drops, strict=True)}


def core(table: DecisionTable) -> tuple[str, ...]:
    """The attributes that every reduct has."""
    return tuple(name for name, drop in significance(table).items() if drop)


def cases_lost_without(rows: DistinctRows) -> list[int]:
    """For each attribute, how many cases leave the positive region without it."""
    # Joining the attributes before with those after takes 3 splits an attribute, not all of them.
    before = Partition.whole(len(rows))
    after = list(accumulate(reversed(rows.attributes[1:]), Partition.split, initial=before))
    certain = rows.labels != rows.boundary
    lost = []
    for attribute in rows.attributes:
        pure = before.split(after.pop()).pure(rows.labels)
        lost.append(int(rows.weights[certain & ~pure].sum()))
        before = before.split(attribute)
    return lost
